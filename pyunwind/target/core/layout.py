"""The segments and notes of an ELF core file. Every count in it is checked before anything is read."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from pyunwind._core.memory import Memory
from pyunwind.errors import FormatError, UnsupportedError
from pyunwind.target.elf import ELF_MAGIC

HEADER = struct.Struct("<4sBB10xHH12xQQ6xHH6x")
PROGRAM_HEADER = struct.Struct("<IIQQ8xQQ8x")
NOTE_HEADER = struct.Struct("<III")
MACHINES = {62: "x86_64", 183: "aarch64"}
ET_CORE, PT_LOAD, PT_NOTE, PF_X = 4, 1, 4, 1
PN_XNUM = 0xFFFF
"""Says that the number of segments is in the first section header's sh_info."""

MAX_SEGMENTS = 1 << 20
MAX_NOTE_BYTES = 512 << 20
MAX_NOTES = 1 << 19
MAX_KEPT_NOTE_BYTES = 64 << 20


class Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    file_size: int
    size: int

    @property
    def permissions(self) -> str:
        return "".join(letter if self.flags & bit else "-" for letter, bit in zip("rwx", (4, 2, 1), strict=True)) + "p"


def read_segments(file: Memory) -> list[Segment]:
    """The program headers of any 64-bit ELF file. Raises ValueError with the cause."""
    try:
        magic, _, _, _, _, table, sections, entry_size, count = HEADER.unpack(file.read_some(0, HEADER.size))
    except struct.error:
        raise ValueError("truncated") from None
    if magic != ELF_MAGIC or entry_size != PROGRAM_HEADER.size:
        raise ValueError("damaged (its header is malformed)")
    if count == PN_XNUM:
        count = int.from_bytes(file.read_some(sections + 44, 4), "little") or PN_XNUM
    if count > MAX_SEGMENTS:
        raise ValueError(f"oversized ({count} segments, where the limit is {MAX_SEGMENTS})")
    data = file.read_some(table, count * entry_size)
    if len(data) < count * entry_size:
        raise ValueError("truncated")
    return [Segment(*row) for row in PROGRAM_HEADER.iter_unpack(data)]


class CoreFile:
    def __init__(self, path: str, file: Memory, size: int) -> None:
        self.path = path
        self.file = file
        self.arch = self._check_header()
        try:
            self.segments = read_segments(file)
        except ValueError as cause:
            raise self.damaged(str(cause)) from None
        needed = max((segment.offset + segment.file_size for segment in self.segments if segment.file_size), default=0)
        if needed > size:
            raise FormatError(
                f"the core file {path} is truncated ({size} bytes of {needed}); "
                "copy it again, or raise `ulimit -c`, free some disk space and make a new one"
            )

    def damaged(self, cause: str) -> FormatError:
        return FormatError(f"the core file {self.path} is {cause}; copy it again or make a new one")

    def _check_header(self) -> str:
        header = self.file.read_some(0, HEADER.size)
        if len(header) < HEADER.size:
            raise self.damaged("truncated")
        _, word_class, byte_order, kind, machine, *_ = HEADER.unpack(header)
        if (word_class, byte_order) != (2, 1) or machine not in MACHINES:
            raise UnsupportedError(f"{self.path} is for another architecture; pyunwind reads x86_64 and aarch64")
        if kind != ET_CORE:
            raise FormatError(f"{self.path} is a program or library, not a core file; give a pid, a core or a snapshot")
        return MACHINES[machine]

    def notes(self, kinds: set[int]) -> Iterator[tuple[int, bytes]]:
        """The kernel's notes of those kinds, in order."""
        segments = [segment for segment in self.segments if segment.kind == PT_NOTE]
        if sum(segment.file_size for segment in segments) > MAX_NOTE_BYTES:
            raise self.damaged(f"oversized (its notes pass the limit of {MAX_NOTE_BYTES >> 20} MB)")
        kept = 0
        for count, (owner, kind, offset, size) in enumerate(self._note_headers(segments)):
            wanted = kind in kinds and owner in (b"CORE", b"LINUX")
            kept += size * wanted
            if count > MAX_NOTES or kept > MAX_KEPT_NOTE_BYTES:
                raise self.damaged(f"oversized (the limits are {MAX_NOTES} notes and {MAX_KEPT_NOTE_BYTES >> 20} MB)")
            if wanted:
                yield kind, self.file.read_some(offset, size)

    def _note_headers(self, segments: list[Segment]) -> Iterator[tuple[bytes, int, int, int]]:
        for segment in segments:
            at, end = segment.offset, segment.offset + segment.file_size
            while at + NOTE_HEADER.size <= end:
                head = self.file.read_some(at, NOTE_HEADER.size + 8)
                owner_size, size, kind = NOTE_HEADER.unpack_from(head)
                body = at + NOTE_HEADER.size + (owner_size + 3 & ~3)
                if not owner_size or body + size > end:
                    raise self.damaged("damaged (a note is malformed)")
                yield head[NOTE_HEADER.size :].partition(b"\0")[0], kind, body, size
                at = body + (size + 3 & ~3)
