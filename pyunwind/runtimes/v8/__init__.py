"""V8, the JavaScript engine of Node."""

from typing import Any

from pyunwind._core import ffi, lib
from pyunwind._core.walker import Walker
from pyunwind.frames import Category
from pyunwind.runtimes.base import Runtime
from pyunwind.runtimes.v8.builtins import Builtins, find_builtins
from pyunwind.runtimes.v8.categories import PREFIXES
from pyunwind.runtimes.v8.layout import describe
from pyunwind.target.base import Target
from pyunwind.target.modules import Module

COMPARED_BYTES = 256
LARGEST_PAGE = 65536


class V8(Runtime):
    moves_functions = True

    def __init__(self, target: Target, module: Module, walker: Walker) -> None:
        super().__init__(target, module, walker)
        self._layout = describe(target, module)
        module.set_categories(Category.NATIVE, PREFIXES)
        self._resolver: Any = None
        self._copies: list[int] = []
        self.refresh()

    def refresh(self) -> None:
        if self._resolver is not None:
            # Reading the mappings takes long in a large heap, so new copies wait until the walker meets one.
            self._set_copies(self._copies)
        else:
            self._start()

    def _start(self) -> None:
        found = self.target.recall(f"V8 builtins {self.module.start:x}", lambda it: find_builtins(it, self.module))
        if found is not None:
            self._builtins = Builtins(*found)
            self._add_resolvers()
            self._find_copies()

    def _add_resolvers(self) -> None:
        builtins = self._builtins
        layout = ffi.new("pu_v8_layout *", {**self._layout, "bytecode_sizes": builtins.bytecode_sizes})
        starts, name = ffi.new("uint32_t[]", builtins.starts), ffi.new("char[]", self.module.name.encode())
        described = {
            "code": builtins.code,
            "starts": starts,
            "count": len(starts) - 1,
            "records": builtins.records,
            "record_size": builtins.record_size,
            "first_handler": builtins.first_handler,
            "module_name": name,
        }
        self._resolver = lib.pu_v8_create(layout, ffi.new("pu_v8_builtins *", described))
        self.walker.add_resolver(self._resolver, self._find_collector)
        self.walker.add_resolver(lib.pu_v8_create_heap_half(self._resolver), self._find_copies)

    def _find_collector(self, *_request: int) -> None:
        from pyunwind.runtimes.v8.collector import describe_collector

        layout = describe_collector(self.target, self.module)
        lib.pu_v8_set_collector(self._resolver, ffi.new("pu_v8_collector_layout *", layout) if layout else ffi.NULL)

    def _find_copies(self, *_request: int) -> None:
        """An isolate may map the builtins again beside its own code, so that short calls reach them."""
        size = self._builtins.starts[-1]
        executable = [mapping for mapping in self.target.mappings() if "x" in mapping.permissions]
        candidates = [it.start for it in executable if 0 <= it.end - it.start - size <= LARGEST_PAGE]
        self._set_copies(sorted({self._builtins.code, *self._copies, *candidates}))

    def _set_copies(self, candidates: list[int]) -> None:
        read = self.target.memory.read_some
        original = read(self._builtins.code, COMPARED_BYTES)
        copies = [start for start in candidates if read(start, COMPARED_BYTES) == original]
        if copies != self._copies:
            self._copies = copies
            lib.pu_v8_set_builtin_copies(self._resolver, copies, len(copies))
