"""Keeps a process's environment and command line, where secrets live, out of its snapshot.

A copy of a value is often incomplete: the end of a page or of a read cuts it, or it is stale and partly overwritten.
So values are sought in pieces of a word. Their two ends count wherever they lie, and any other piece where it fills an
aligned word, where it cannot be part text and part address.
"""

from collections.abc import Iterable, Iterator
from itertools import compress
from operator import mul

from pyunwind._core import ffi, lib
from pyunwind.frames import Frame
from pyunwind.target.base import Target

PIECE_BYTES: int = lib.PU_SIEVE_WORD_BYTES
"""Shorter text could be part of an address that a walk needs."""
MAX_BLOCK_BYTES = 8 << 20
LATIN_LAYOUTS = [(1, 0), (2, 0), (2, 1), (4, 0)]
"""The width and the alignment of the characters in a runtime's own copy of Latin-1 text."""


def occurrences(text: bytes, data: bytes) -> Iterator[int]:
    at = data.find(text)
    while at >= 0:
        yield at
        at = data.find(text, at + 1)


def low_halves(utf32: bytes) -> bytes:
    """UTF-32 is sought in this form. A piece of it as it is would be two small numbers, which any stack may hold."""
    return memoryview(utf32)[: len(utf32) - len(utf32) % 4].cast("H")[::2].tobytes()


def wide_encodings(text: str) -> list[bytes]:
    return [text.encode("utf-16-le", "replace"), low_halves(text.encode("utf-32-le", "replace"))]


def encodings_of(value: bytes) -> set[bytes]:
    """As it is, and as runtimes store it: in the narrowest characters that fit."""
    text = value.decode(errors="replace")
    return {value, *([text.encode("latin-1")] if ord(max(text)) <= 0xFF else wide_encodings(text))}


class Redactor:
    def __init__(self, target: Target) -> None:
        self._block = target.environment()
        block = target.memory.read_some(self._block.start, min(self._block.stop - self._block.start, MAX_BLOCK_BYTES))
        entries = [entry for entry in block.split(b"\0") if b"=" in entry]
        values = {text for entry in entries for text in (entry, entry.partition(b"=")[2]) if len(text) >= PIECE_BYTES}
        texts = {text for value in values for text in encodings_of(value)}
        self._ends = list({end for text in texts for end in (text[:PIECE_BYTES], text[-PIECE_BYTES:])})
        # Even the shortest encoding of a value has PU_SIEVE_BYTES.
        starts = b"".join(end[: lib.PU_SIEVE_BYTES] for end in self._ends)
        self._sieve = ffi.gc(lib.pu_sieve_create(starts, len(self._ends)), lib.pu_sieve_destroy)
        for text in texts:
            lib.pu_sieve_add_words(self._sieve, text, len(text))

    def _likely_ends(self, data: bytes) -> Iterator[bytes]:
        """One pass rules out most of them, where a search for each would take hundreds."""
        seen = bytearray(len(self._ends))
        lib.pu_sieve_scan(self._sieve, data, len(data), ffi.from_buffer("bool[]", seen))
        return compress(self._ends, seen)

    def _narrow_pieces(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        for end in self._likely_ends(data):
            yield from ((at, end) for at in occurrences(end, data))
        at = -PIECE_BYTES
        while (at := lib.pu_sieve_next_word(self._sieve, data, len(data), at + PIECE_BYTES)) < len(data):
            yield at, data[at : at + PIECE_BYTES]

    def _pieces(self, data: bytes) -> Iterator[tuple[slice, bytes]]:
        """Each piece of a value, and where it lies. Wide characters are sought by their low bytes."""
        for width, first in LATIN_LAYOUTS:
            for at, piece in self._narrow_pieces(data[first::width]):
                place = slice(first + at * width, first + (at + len(piece)) * width, width)
                if not any(any(data[place.start + high : place.stop : width]) for high in range(1, width)):
                    yield place, piece
        for at, piece in self._narrow_pieces(low_halves(data)):
            if at % 2 == 0:
                yield slice(2 * at, 2 * (at + len(piece))), piece

    def redact(self, data: bytes, asked: bytes) -> bytes:
        """Zero each copy of a value, but for the bytes that were `asked` for."""
        result = bytearray(data)
        for place, _ in self._pieces(data):
            result[place] = bytes(map(mul, result[place], asked[place]))
        return bytes(result)

    def redact_copy(self, data: bytes, frames: Iterable[Frame]) -> bytes:
        """The same for a sample's stack or copies. They have no record of what was asked for, so text is spared if one
        of the frames shows it."""
        result = bytearray(data)
        if pieces := list(self._pieces(data)):
            names = "\0".join({f"{frame.name}\0{frame.file or ''}" for frame in frames})
            shown = b"".join(
                [*(names.encode(codec, "replace") for codec in ("utf-8", "latin-1")), *wide_encodings(names)]
            )
            hidden = {piece for piece in {piece for _, piece in pieces} if piece not in shown}
            for place, piece in pieces:
                if piece in hidden:
                    result[place] = bytes(len(result[place]))
        return bytes(result)

    def without_block(self, address: int, data: bytes) -> bytes:
        """Zero the block that the kernel set up."""
        low, high = max(self._block.start - address, 0), min(self._block.stop - address, len(data))
        return data[:low] + bytes(high - low) + data[high:] if low < high else data
