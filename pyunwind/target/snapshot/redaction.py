"""Keeps a process's environment and command line, where secrets live, out of its snapshot."""

from collections.abc import Iterable, Iterator
from itertools import compress
from operator import mul

from pyunwind._core import ffi, lib
from pyunwind.frames import Frame
from pyunwind.target.base import Target

MIN_VALUE_BYTES = 8
"""Shorter text could be part of an address that a walk needs. In UTF-16 this much is still PU_SIEVE_BYTES."""
MAX_BLOCK_BYTES = 8 << 20


def occurrences(text: bytes, data: bytes) -> Iterator[slice]:
    at = data.find(text)
    while at >= 0:
        yield slice(at, at + len(text))
        at = data.find(text, at + len(text))


class Redactor:
    def __init__(self, target: Target) -> None:
        self._block = target.environment()
        block = target.memory.read_some(self._block.start, min(self._block.stop - self._block.start, MAX_BLOCK_BYTES))
        entries = [entry for entry in block.split(b"\0") if b"=" in entry]
        texts = {
            text for entry in entries for text in (entry, entry.partition(b"=")[2]) if len(text) >= MIN_VALUE_BYTES
        }
        # A runtime's own copy of a value may be in UTF-16.
        texts |= {text.decode(errors="replace").encode("utf-16-le") for text in texts}
        self._texts = list(texts)
        starts = b"".join(text[: lib.PU_SIEVE_BYTES] for text in self._texts)
        self._sieve = ffi.gc(lib.pu_sieve_create(starts, len(self._texts)), lib.pu_sieve_destroy)

    def _likely_texts(self, data: bytes) -> Iterator[bytes]:
        """One pass rules out most of them, where a search for each would take a hundred."""
        seen = bytearray(len(self._texts))
        lib.pu_sieve_scan(self._sieve, data, len(data), ffi.from_buffer("bool[]", seen))
        return compress(self._texts, seen)

    def redact(self, address: int, data: bytes, asked: bytes = b"") -> bytes:
        """Zero the block that the kernel set up, and each copy of a value but for the bytes that were `asked` for."""
        result = bytearray(data)
        low, high = max(self._block.start - address, 0), min(self._block.stop - address, len(data))
        if low < high:
            result[low:high] = bytes(high - low)
        for text in self._likely_texts(data):
            for place in occurrences(text, data):
                result[place] = bytes(map(mul, result[place], asked[place])) if asked else bytes(len(text))
        return bytes(result)

    def redact_copies(self, copies: bytes, frames: Iterable[Frame]) -> bytes:
        """Zero each value in a sample's copies, which have no record of what was asked for, unless a frame shows it."""
        result = bytearray(copies)
        if texts := list(self._likely_texts(copies)):
            names = "\0".join({f"{frame.name}\0{frame.file or ''}" for frame in frames})
            shown = names.encode(errors="replace") + names.encode("utf-16-le", "replace")
            for text in texts:
                for place in () if text in shown else occurrences(text, copies):
                    result[place] = bytes(len(text))
        return bytes(result)
