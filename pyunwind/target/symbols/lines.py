"""Source lines, from .debug_line."""

from pyunwind._core import ffi, lib
from pyunwind.target.elf import Elf

MAX_UNPACKED_BYTES = 512 << 10
"""Unpacking is the slow part, and a C library's debug file would add a fifth to the time of every dump."""


class Lines:
    def __init__(self, elf: Elf | None) -> None:
        programs = elf.section(".debug_line", MAX_UNPACKED_BYTES) if elf else None
        self.pointer = None
        if not elf or not programs:
            return
        self._strings = [elf.section(name, MAX_UNPACKED_BYTES) for name in (".debug_line_str", ".debug_str")]
        extents = [section.extent if section else (ffi.NULL, 0, 0) for section in self._strings]
        if pointer := lib.pu_lines_create(programs.extent, *extents):
            self.pointer = ffi.gc(pointer, lib.pu_lines_destroy)
            self._found = ffi.new("pu_line *")

    def __bool__(self) -> bool:
        return self.pointer is not None

    def find(self, start: int, address: int) -> tuple[str, int, bool] | None:
        """File, line and whether that is approximate, for an address in the function that begins at `start`."""
        if not self or not lib.pu_lines_find(self.pointer, start, address, self._found):
            return None
        return ffi.string(self._found.file).decode(errors="replace"), self._found.line, self._found.approximate
