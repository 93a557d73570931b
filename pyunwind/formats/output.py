"""Writing a file so that it is either whole or untouched."""

import os
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pyunwind.errors import Error, UsageError

STDOUT = "-"
GZIP_WINDOW = 16 + zlib.MAX_WBITS


def gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(level=1, wbits=GZIP_WINDOW)
    yield from map(compressor.compress, chunks)
    yield compressor.flush()


def is_stream(path: str) -> bool:
    """Pipes and devices are written in place: a rename would replace them."""
    return path == STDOUT or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path))


def cannot_write(path: str, error: OSError) -> Error:
    remedy = "create its directory" if isinstance(error, FileNotFoundError) else "choose another path"
    return Error(f"cannot write {path}: {error.strerror}; {remedy}")


def scratch_beside(target: str) -> str:
    return os.path.join(os.path.dirname(target), f".pyunwind-{os.urandom(6).hex()}.tmp")


def check_writable(path: str) -> None:
    if os.path.isdir(path) or path.endswith("/"):
        raise Error(f"cannot write {path}: it is a directory; name a file in it")
    if is_stream(path):
        return
    scratch = scratch_beside(os.path.realpath(path))
    try:
        open(scratch, "xb").close()
        os.unlink(scratch)
    except OSError as error:
        raise cannot_write(path, error) from None


def check_spares(path: str, inputs: Iterable[str]) -> None:
    """A transformed profile has lost what the transforms took out, so it must not replace its source."""
    if os.path.isfile(path) and any(os.path.isfile(source) and os.path.samefile(path, source) for source in inputs):
        raise UsageError(f"{path} is also being read, and would be lost: write to another file")


def replace_file(target: str, chunks: Iterable[bytes], private: bool) -> None:
    scratch = scratch_beside(target)
    try:
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)) as file:
            if os.path.exists(target) and not private:
                os.chmod(scratch, stat.S_IMODE(os.stat(target).st_mode))
            file.writelines(chunks)
        os.replace(scratch, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(scratch)


def write_atomically(path: str, chunks: Iterable[bytes], private: bool = False) -> None:
    """A `private` file is readable by its owner alone, from its first byte on."""
    if path == STDOUT:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(chunks)
    elif is_stream(path):
        with open(path, "wb") as file:
            file.writelines(chunks)
    else:
        try:
            replace_file(os.path.realpath(path), chunks, private)
        except OSError as error:
            raise cannot_write(path, error) from None
