"""What a snapshot holds."""

from typing import Any, NamedTuple

from pyunwind._core.samples import Sample
from pyunwind.frames import Stack
from pyunwind.target.base import Mapping

PAGE_SIZE = 4096


class Run(NamedTuple):
    """Bytes from the start of a page on. No bytes mean that the page can no longer be read."""

    address: int
    data: bytes | memoryview


class FileKey(NamedTuple):
    """A mapped file, or with no device and inode one that was opened by its path."""

    path: str
    device: int | None = None
    inode: int | None = None


class SavedThread(NamedTuple):
    name: str
    state: str | None
    sample: Sample
    """It has no registers if the thread could not be captured."""
    expected: Stack
    """What the walk gave when the snapshot was made."""


class Moment(NamedTuple):
    """Threads at one time, and what has changed since the moment before."""

    threads: list[SavedThread]
    held: bool
    """Whether the threads' stacks are in `memory`, not in their samples."""
    memory: list[Run]
    mappings: list[Mapping] | None
    thread_ids: dict[int, int] | None
    recalled: dict[str, Any]
    """The answers of `Target.recall`: mostly names, which would otherwise need whole symbol tables."""


class Snapshot(NamedTuple):
    pid: int
    arch: str
    code_mask: int
    files: dict[FileKey, list[Run]]
    moments: list[Moment]
