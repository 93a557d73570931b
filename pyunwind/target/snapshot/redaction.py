"""Keeps a process's environment and command line, where secrets live, out of its snapshot."""

from collections.abc import Iterator
from itertools import compress

from pyunwind._core import ffi, lib
from pyunwind.target.base import Target

MIN_VALUE_BYTES = 8
"""Shorter text could be part of an address that a walk needs. In UTF-16 this much is still PU_SIEVE_BYTES."""
MAX_BLOCK_BYTES = 8 << 20


def occurrences(text: bytes, data: bytearray) -> Iterator[slice]:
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
        self._texts = sorted(texts, key=len, reverse=True)
        starts = b"".join(text[: lib.PU_SIEVE_BYTES] for text in self._texts)
        self._sieve = ffi.gc(lib.pu_sieve_create(starts, len(self._texts)), lib.pu_sieve_destroy)

    def _likely_texts(self, data: bytes) -> Iterator[bytes]:
        """One pass rules out most of them, where a search for each would take a hundred."""
        seen = bytearray(len(self._texts))
        lib.pu_sieve_scan(self._sieve, data, len(data), ffi.from_buffer("bool[]", seen))
        return compress(self._texts, seen)

    def redact(self, address: int, data: bytes, asked: bytes = b"") -> bytes:
        """Zero the block that the kernel set up, and each copy of a value that no reader has `asked` for."""
        result = bytearray(data)
        low, high = max(self._block.start - address, 0), min(self._block.stop - address, len(data))
        if low < high:
            result[low:high] = bytes(high - low)
        for text in self._likely_texts(data):
            for place in occurrences(text, result):
                if b"\1" not in asked[place]:
                    result[place] = bytes(len(text))
        return bytes(result)
