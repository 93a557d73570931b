"""One loaded ELF file: a program, a library or the vDSO."""

import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from pyunwind._core import lib
from pyunwind.frames import Category
from pyunwind.target.base import Mapping, Target
from pyunwind.target.elf import Elf, Section
from pyunwind.target.symbols.demangling import demangle
from pyunwind.target.symbols.tables import Function, Symbols, open_debug_file

T = TypeVar("T")


class Description(NamedTuple):
    name: str
    category: str
    signature: str = ""
    module: str = ""
    file: str = ""
    line: int = 0
    approximate: bool = False
    address: int = 0
    """Of generated code that has no name."""


def open_elf(target: Target, code: Mapping, header_address: int) -> Elf | None:
    """The file behind a mapping, or else what is left of it in memory: all but its sections."""
    file = target.open_mapped(code) if code.path.startswith("/") else None
    if file or not header_address:
        return Elf.open(file)
    return Elf.open(target.memory, header_address)


def _holds(function: Function, resolver: Any, query: Any) -> bool:
    """What follows a symbol without a size may be another function, which has no symbol at all."""
    start, end, name, *is_unsized = function
    if not name or not start <= query.address < end:
        return False
    if not is_unsized or query.is_bounded:
        return not is_unsized or bool(start >= query.function.start)
    return bool(lib.pu_native_leads_to(resolver, query.module, start, query.address))


class Module:
    def __init__(self, target: Target, code: Mapping, header_address: int, elf: Elf, bias: int) -> None:
        self.path = code.path
        self.name = os.fsencode(os.path.basename(code.path)).decode(errors="replace")
        self.bias = bias
        self.start: int = (elf.summary.start + bias) % 2**64
        self.end: int = (elf.summary.end + bias) % 2**64
        self.build_id = elf.build_id
        self.elf = elf
        self._target = target
        self._origin = (code, header_address)
        self._key = f"{self.name} {self.build_id or self.start}"
        self._symbols: Symbols | None = None
        self._has_lines: bool | None = None
        self._functions: dict[tuple[int, int], list[Function]] = {}
        self._described: dict[str, Description] = {}
        self._default_category: str = Category.NATIVE
        self._categories: list[tuple[str, str]] = []
        self._unwind_sections: list[tuple[Section, bool]] = []

    def exported(self, name: str) -> int | None:
        address = lib.pu_elf_export(self.elf.pointer, name.encode())
        return address + self.bias if address else None

    def lookup(self, name: str, others: Iterable[str] = ()) -> int | None:
        """The address of a symbol, exported or not. Name the `others` that may be asked for, to search only once."""
        if exported := self.exported(name):
            return exported
        address = self._recall(f"symbol {name}", lambda symbols: symbols.lookup(name, others))
        return None if address is None else address + self.bias

    def is_only_called(self, address: int) -> bool:
        """Whether direct calls are the only way into the function that starts there."""
        start = (address - self.bias) % 2**64
        return bool(self._recall(f"only called {start:x}", lambda symbols: symbols.is_only_called(start)))

    def set_categories(self, default: Category, prefixes: Iterable[tuple[str, Category]]) -> None:
        """File this module's functions under the first prefix that their demangled name has."""
        self._default_category = default
        self._categories = list(prefixes)
        self._described.clear()

    def _recall(self, key: str, compute: Callable[[Symbols], T]) -> T | None:
        def from_target(source: Target) -> T:
            if self._symbols is None:
                elf = self.elf if source is self._target else open_elf(source, *self._origin) or self.elf
                self._symbols = Symbols(source, elf, self.path)
            return compute(self._symbols)

        return self._target.recall(f"{self._key} {key}", from_target)

    def unwind_sections(self) -> list[tuple[Section, bool]]:
        """The tables that no program header points to, each with whether it is a .debug_frame."""
        debug_frame = self.elf.section(".debug_frame")
        if not debug_frame and (debug_file := open_debug_file(self._target, self.elf, self.path)):
            debug_frame = debug_file.section(".debug_frame")
        candidates = [(self.elf.section(".eh_frame"), False), (debug_frame, True)]
        self._unwind_sections = [(section, is_debug) for section, is_debug in candidates if section]
        return self._unwind_sections

    def describe(self, resolver: Any, query: Any) -> Description:
        """The answer to a `pu_name_query`, whose `is_uniform` and `lines` this sets."""
        address, start, end = query.address, query.function.start, query.function.end
        functions = self._functions_in(start, end)
        holder = next((function for function in functions if _holds(function, resolver, query)), None)
        if not holder and not query.is_bounded:
            start = lib.pu_native_prologue_before(resolver, query.module, address)
        first, last, symbol, *_ = holder or (start, 0 if functions else end, f"{self.name}+{start:#x}")
        described = self._describe_symbol(symbol)
        if self._has_lines is None:
            self._has_lines = bool(self._recall("has lines", lambda symbols: bool(symbols.lines)))
        is_whole = first <= start and end <= last
        query.is_uniform = is_whole and not self._has_lines
        if not self._has_lines:
            return described
        # C finds a line far sooner than it can ask us, but a snapshot has to hear of each.
        direct = self._symbols if self._symbols and self._symbols.target is self._target else None
        if direct and is_whole and query.is_bounded and first == start:
            query.lines = direct.lines.pointer
            return described
        place = self._recall(f"line {address:x}", lambda symbols: symbols.lines.find(first, address))
        return described._replace(file=place[0], line=place[1], approximate=place[2]) if place else described

    def _functions_in(self, start: int, end: int) -> list[Function]:
        if (start, end) not in self._functions:
            found = self._recall(f"functions {start:x}-{end:x}", lambda symbols: symbols.functions(start, end))
            self._functions[start, end] = found or []
        return self._functions[start, end]

    def _describe_symbol(self, symbol: str) -> Description:
        if symbol not in self._described:
            name, signature = demangle(symbol)
            matches = (category for prefix, category in self._categories if name.startswith(prefix))
            self._described[symbol] = Description(name, next(matches, self._default_category), signature, self.name)
        return self._described[symbol]

    def __repr__(self) -> str:
        return f"Module({self.path!r}, start={self.start:#x})"
