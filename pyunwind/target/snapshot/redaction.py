"""Keeps a process's environment and command line, where secrets live, out of its snapshot."""

from collections.abc import Iterator

from pyunwind.target.base import Target

MIN_VALUE_BYTES = 8
"""Shorter text could be part of an address that a walk needs."""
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

    def redact(self, address: int, data: bytes, asked: bytes = b"") -> bytes:
        """Zero the block that the kernel set up, and each copy of a value that no reader has `asked` for."""
        result = bytearray(data)
        low, high = max(self._block.start - address, 0), min(self._block.stop - address, len(data))
        if low < high:
            result[low:high] = bytes(high - low)
        for text in self._texts:
            for place in occurrences(text, result):
                if b"\1" not in asked[place]:
                    result[place] = bytes(len(text))
        return bytes(result)
