"""All the symbols of one module: its own tables, its debug file's, and MiniDebugInfo."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from pyunwind._core import ffi, lib
from pyunwind.target.base import Target
from pyunwind.target.elf import Elf, Section
from pyunwind.target.symbols.lines import Lines

DEBUG_FOLDER = "/usr/lib/debug"
MAX_FUNCTIONS_IN_RANGE = 4096

Function = tuple[int, int, str] | tuple[int, int, str, bool]
"""Start, end and mangled name. True follows if the symbol has no size, so that the end is only the next one's start."""


def open_debug_file(target: Target, elf: Elf, path: str) -> Elf | None:
    """The separate debug file. Only an equal build id shows that it belongs to this very build."""
    if not elf.build_id:
        return None
    candidates = [f"{DEBUG_FOLDER}/.build-id/{elf.build_id[:2]}/{elf.build_id[2:]}.debug"]
    if link := elf.section(".gnu_debuglink"):
        name, folder = os.fsdecode(link.read(256).partition(b"\0")[0]), os.path.dirname(path)
        candidates += [f"{folder}/{name}", f"{folder}/.debug/{name}", f"{DEBUG_FOLDER}{folder}/{name}"]
    found = (Elf.open(target.open_path(candidate)) for candidate in candidates)
    return next((debug for debug in found if debug and debug.build_id == elf.build_id), None)


def _name(symbol: Any) -> str:
    return str(ffi.buffer(symbol.name, symbol.name_size), "utf-8", "replace") if symbol.name_size else ""


class Table:
    def __init__(self, pointer: Any, *sections: Section) -> None:
        self._pointer = ffi.gc(pointer, lib.pu_symbols_destroy)
        self._sections = sections
        self._found = ffi.new("pu_symbol *")

    @classmethod
    def open(cls, symbols: Section | None, strings: Section | None) -> "Table | None":
        pointer = symbols and strings and lib.pu_symbols_create(symbols.extent, strings.extent)
        return cls(pointer, symbols, strings) if symbols and strings and pointer else None

    def functions(self, start: int, end: int) -> list[Function]:
        found = self._found
        functions: list[Function] = []
        while start < end and lib.pu_symbols_from(self._pointer, start, found) and found.start < end:
            function = (found.start, found.end, _name(found))
            functions.append((*function, True) if found.is_unsized else function)
            start = found.end if found.end > start and len(functions) < MAX_FUNCTIONS_IN_RANGE else end
        return functions

    def search(self, names: Iterable[str]) -> Iterator[tuple[str, int]]:
        listed = "".join(f"{name}\0" for name in names if name).encode()
        for number in range(lib.pu_symbols_search(self._pointer, listed)):
            if lib.pu_symbols_match(self._pointer, number, self._found):
                yield _name(self._found), self._found.start


def _full_table(elf: Elf | None) -> Table | None:
    return Table.open(elf.section(".symtab"), elf.section(".strtab")) if elf else None


class Symbols:
    """Addresses are the file's own."""

    def __init__(self, target: Target, elf: Elf, path: str) -> None:
        self.target = target
        self._elf = elf
        self._path = path
        self._addresses: dict[str, int | None] = {}

    @cached_property
    def _debug_file(self) -> Elf | None:
        return open_debug_file(self.target, self._elf, self._path)

    @cached_property
    def _tables(self) -> list[Table]:
        full = _full_table(self._elf) or _full_table(self._debug_file) or _full_table(self._elf.mini_debug_info())
        # A full table may have been stripped in part, and MiniDebugInfo leaves out what is exported.
        return [table for table in (full, Table.open(*self._elf.dynamic_symbols())) if table]

    @cached_property
    def lines(self) -> Lines:
        return Lines(self._elf) or Lines(self._debug_file)

    def functions(self, start: int, end: int) -> list[Function]:
        """Those that overlap the range."""
        return next((found for table in self._tables if (found := table.functions(start, end))), [])

    def lookup(self, name: str, others: Iterable[str] = ()) -> int | None:
        """A search reads whole tables, so it also finds the `others`, which are to be looked up later."""
        if name not in self._addresses:
            wanted = {name, *others} - self._addresses.keys()
            found: dict[str, int] = {}
            for table in self._tables:
                for symbol, address in table.search(wanted - found.keys()):
                    found.setdefault(symbol, address)
            self._addresses |= {symbol: found.get(symbol) for symbol in wanted}
        return self._addresses[name]

    def is_only_called(self, function: int) -> bool:
        return bool(lib.pu_elf_is_only_called(self._elf.pointer, function))
