"""A core file, from the kernel or from gcore, as a target."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from pyunwind._core import lib
from pyunwind._core.arch import arch_named
from pyunwind._core.memory import Memory
from pyunwind.errors import Error
from pyunwind.target.base import FrozenTarget, Mapping
from pyunwind.target.core.binaries import Binaries
from pyunwind.target.core.layout import PF_X, PT_LOAD, CoreFile, Segment, read_segments
from pyunwind.target.core.notes import AT_EXECFN, AT_RANDOM, AT_SYSINFO_EHDR, Notes
from pyunwind.target.elf import is_elf
from pyunwind.target.files import open_regular


class Piece(NamedTuple):
    address: int
    size: int
    source: Memory
    offset: int


def pieced_together(pieces: Iterable[Piece]) -> Memory:
    kept = sorted((piece for piece in pieces if piece.size > 0), key=lambda piece: piece.address)
    rows = [(address, size, source.pointer, offset % 2**64) for address, size, source, offset in kept]
    return Memory(lib.pu_segments_create(rows, len(rows)), keep_alive=kept)


def holds_code(file: Memory, mapping: Mapping) -> bool:
    try:
        code = [segment for segment in read_segments(file) if segment.kind == PT_LOAD and segment.flags & PF_X]
    except ValueError:
        return False
    end = mapping.offset + mapping.end - mapping.start
    return any(mapping.offset <= segment.offset and segment.offset + segment.file_size <= end for segment in code)


def without_overlaps(mappings: Iterable[Mapping]) -> list[Mapping]:
    result: list[Mapping] = []
    for mapping in sorted(mappings):
        if mapping.start < mapping.end < 2**64 and (not result or result[-1].end <= mapping.start):
            result.append(mapping)
    return result


class CoreTarget(FrozenTarget):
    def __init__(self, path: str, places: list[str]) -> None:
        """`places` are files and folders in which to look for the binaries, before their own paths."""
        file = open_regular(path)
        if file is None:
            raise Error(f"cannot open {path}; check that it is a regular file that you may read")
        core = CoreFile(path, file, os.path.getsize(path))
        self._notes = notes = Notes(core)
        self.arch, self.code_mask, self.registers = arch_named(core.arch), notes.code_mask, notes.registers
        self.pid = notes.pid or min(notes.registers)
        self._loads = {segment.address: segment for segment in core.segments if segment.kind == PT_LOAD}
        self._binaries = Binaries(places)
        self._files = self._find_files(file)
        self._mappings = self._list_mappings()
        dumped = [Piece(load.address, load.file_size, file, load.offset) for load in self._loads.values()]
        self.memory = pieced_together(dumped + self._pieces_left_out())

    def _find_files(self, core: Memory) -> dict[str, Memory]:
        found: dict[str, Memory | None] = {}
        for mapping in self._notes.files:
            load = self._loads.get(mapping.start)
            if load and mapping.offset == 0 and mapping.path not in found:
                first_page = pieced_together([Piece(0, load.file_size, core, load.offset)])
                if is_elf(first_page):
                    found[mapping.path] = self._binaries.find_binary(mapping.path, first_page)
        self._binaries.warn()
        others = {mapping.path for mapping in self._notes.files} - found.keys()
        found.update({path: self._binaries.find_data(path) for path in others})
        return {path: file for path, file in found.items() if file}

    def _list_mappings(self) -> list[Mapping]:
        mappings = {address: self._anonymous(load) for address, load in self._loads.items()}
        inodes: dict[str, int] = {}
        for mapping in self._notes.files:
            inode = inodes.setdefault(mapping.path, len(inodes) + 1)
            mappings[mapping.start] = mapping._replace(permissions=self._permissions(mapping), inode=inode)
        return without_overlaps(mappings.values())

    def _anonymous(self, load: Segment) -> Mapping:
        auxiliary, end = self._notes.auxiliary, load.address + load.size
        name = "[vdso]" if load.address == auxiliary.get(AT_SYSINFO_EHDR) else ""
        if load.address <= auxiliary.get(AT_EXECFN, -1) < end:
            name = "[stack]"
        return Mapping(load.address, end, 0, load.permissions, name)

    def _permissions(self, mapping: Mapping) -> str:
        if mapping.start in self._loads:
            return self._loads[mapping.start].permissions
        # gcore writes no segment for a mapping that it leaves out.
        return "r-xp" if mapping.path in self._files and holds_code(self._files[mapping.path], mapping) else "r--p"

    def _pieces_left_out(self) -> list[Piece]:
        """What the core leaves to the files. A writable mapping may have differed from its file."""
        pieces = []
        for start, end, offset, permissions, path, *_ in self._mappings:
            if path in self._files and "w" not in permissions:
                dumped = self._loads[start].file_size if start in self._loads else 0
                pieces.append(Piece(start + dumped, end - start - dumped, self._files[path], offset + dumped))
        return pieces

    def mappings(self) -> list[Mapping]:
        return self._mappings

    def open_mapped(self, mapping: Mapping) -> Memory | None:
        return self._files.get(mapping.path)

    def open_path(self, path: str) -> Memory | None:
        return self._binaries.find_debug_file(path)

    def thread_ids(self) -> dict[int, int]:
        return {tid: tid for tid in self.registers}

    def thread_name(self, tid: int) -> str:
        return self._notes.name if tid == self.pid else ""

    def environment(self) -> range:
        """The kernel puts the strings between the random bytes and the program's path."""
        auxiliary = self._notes.auxiliary
        return range(auxiliary[AT_RANDOM], auxiliary.get(AT_EXECFN, 0)) if AT_RANDOM in auxiliary else range(0)
