"""Opens files that a target names. The target chose the path, so it may lead to anything."""

import os
import stat

from pyunwind._core import lib
from pyunwind._core.memory import Memory

MAX_LINKS = 40
_LOOK_ONLY = os.O_PATH | os.O_CLOEXEC


def open_regular(path: str, inode: int | None = None) -> Memory | None:
    """A regular file that is not empty, and has this inode if one is given."""
    try:
        return _reopen(os.open(path, _LOOK_ONLY), inode)
    except (OSError, ValueError):
        return None


def open_inside(root: int, path: str, inode: int | None = None) -> Memory | None:
    """The same, as seen from a root folder that neither `..` nor a link can leave."""
    try:
        return _reopen(_resolve(root, path), inode)
    except (OSError, ValueError):
        return None


def _reopen(handle: int, inode: int | None) -> Memory | None:
    # Merely opening a FIFO or a device can block or have effects. The files of procfs that block look empty.
    try:
        status = os.fstat(handle)
        if not stat.S_ISREG(status.st_mode) or not status.st_size or inode not in (None, status.st_ino):
            return None
        descriptor = os.open(f"/proc/self/fd/{handle}", os.O_RDONLY | os.O_NONBLOCK | os.O_CLOEXEC)
        return Memory(lib.pu_memory_create_file(descriptor))
    finally:
        os.close(handle)


def _resolve(root: int, path: str) -> int:
    pending = path.split("/")[::-1]
    trail = [os.dup(root)]
    links = 0
    try:
        while pending:
            name = pending.pop()
            if name == "..":
                _cut(trail, max(1, len(trail) - 1))
            elif name not in ("", "."):
                trail.append(os.open(name, _LOOK_ONLY | os.O_NOFOLLOW, dir_fd=trail[-1]))
                if stat.S_ISLNK(os.fstat(trail[-1]).st_mode):
                    if (links := links + 1) > MAX_LINKS:
                        raise OSError(f"{path} has too many links")
                    destination = os.readlink("", dir_fd=trail[-1])
                    _cut(trail, 1 if destination.startswith("/") else len(trail) - 1)
                    pending += destination.split("/")[::-1]
        return trail.pop()
    finally:
        _cut(trail, 0)


def _cut(trail: list[int], length: int) -> None:
    while len(trail) > length:
        os.close(trail.pop())
