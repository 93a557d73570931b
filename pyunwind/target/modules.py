"""The code in a target: keeps the native resolver in step with the mappings, and answers its questions."""

import weakref
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import Any

from pyunwind._core import ffi, lib
from pyunwind._core.walker import Walker
from pyunwind.frames import Category
from pyunwind.target.base import Mapping, Target
from pyunwind.target.elf import is_elf
from pyunwind.target.module import Description, Module, open_elf
from pyunwind.target.symbols.perf_map import PerfMap

__all__ = ["Module", "Modules"]

Spans = list[tuple[int, int]]
Key = tuple[int, int, int, str]
"""What the pieces of one executable segment share, however mprotect has split it."""


def _key(mapping: Mapping) -> Key:
    return mapping.start - mapping.offset, mapping.device, mapping.inode, "" if mapping.inode else mapping.path


def _may_be_elf(mapping: Mapping) -> bool:
    return mapping.path == "[vdso]" or (mapping.path.startswith("/") and not mapping.path.startswith("//"))


def _joined(spans: Spans) -> Spans:
    """A code cache grows by thousands of small mappings."""
    joined: Spans = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def _without(spans: Spans, start: int, end: int) -> Spans:
    pieces = [piece for low, high in spans for piece in ((low, min(high, start)), (max(low, end), high))]
    return [(low, high) for low, high in pieces if low < high]


class Modules:
    def __init__(self, target: Target, walker: Walker, on_change: Callable[[], None] = lambda: None) -> None:
        self._target = target
        self._on_change: Callable[[], None] = lambda: None
        self._by_id: dict[int, Module] = {}
        self._ids: dict[Key, int] = {}
        self._generated: Spans = []
        self._exporters: dict[str, Module | None] = {}
        self.namer_error: BaseException | None = None
        self._handle = ffi.new_handle(weakref.proxy(self))
        self._resolver = lib.pu_native_create(lib.pu_python_namer, self._handle)
        self._perf_map = PerfMap()
        walker.add_resolver(self._resolver, self._serve)
        walker.add_resolver(lib.pu_generated_create(self._resolver))
        self.reload()
        self._on_change = on_change

    def __iter__(self) -> Iterator[Module]:
        return iter(sorted(self._by_id.values(), key=lambda module: module.start))

    def exporting(self, symbol: str) -> Module | None:
        """The first module that has the symbol in its dynamic table."""
        if symbol not in self._exporters:
            self._exporters[symbol] = next((module for module in self if module.exported(symbol)), None)
        return self._exporters[symbol]

    def reload(self) -> None:
        """Read the mappings again. Those of a process that has exited stay, for its last samples."""
        mappings = self._target.mappings()
        if not mappings:
            return
        before = (list(self._by_id), self._generated)
        present = {_key(mapping) for mapping in mappings if "x" in mapping.permissions}
        kept = {module_id for key, module_id in self._ids.items() if key in present}
        for module_id in list(self._by_id):
            if module_id not in kept or not lib.pu_native_check_module(self._resolver, module_id):
                self._remove(module_id)
        generated = []
        headers: dict[str, int] = {}
        for mapping in mappings:
            if not mapping.offset:
                headers[mapping.path] = mapping.start
            if "x" in mapping.permissions and not self._add(mapping, headers.get(mapping.path, 0)):
                generated.append((mapping.start, mapping.end))
        self._generated = _joined(generated)
        self._announce(before)

    def follow(self, following: bool = True) -> None:
        """Rely on `mapped` for every change from now on, so that an old sample never meets a newer library."""
        if following:
            self.reload()
        lib.pu_native_follow(self._resolver, following)

    def mapped(self, mapping: Mapping) -> None:
        """Executable memory was mapped. Call this once all older samples are walked."""
        before = (list(self._by_id), self._generated)
        own_id = self._ids.get(_key(mapping))
        for module_id, module in list(self._by_id.items()):
            code_start, code_end = module.elf.summary.code_start, module.elf.summary.code_end
            overlaps = code_start < mapping.end - module.bias and mapping.start - module.bias < code_end
            # Some programs move their own code onto anonymous huge pages.
            may_stay = module_id == own_id or not _may_be_elf(mapping)
            if overlaps and not (may_stay and lib.pu_native_check_module(self._resolver, module_id)):
                self._remove(module_id)
        is_module = self._add(mapping, 0 if mapping.offset else mapping.start)
        if not is_module and mapping.inode and mapping.offset:
            # A library that was unpacked to a temporary file is often deleted as soon as it is loaded.
            is_module = self._add(mapping, self._find_header(mapping))
        span = (mapping.start, mapping.end)
        self._generated = _without(self._generated, *span) if is_module else _joined([*self._generated, span])
        self._announce(before)

    def _find_header(self, code: Mapping) -> int:
        same_file = [other for other in self._target.mappings() if other.inode == code.inode]
        return max((other.start for other in same_file if not other.offset and other.start < code.start), default=0)

    def _announce(self, before: tuple[list[int], Spans]) -> None:
        lib.pu_native_set_generated(self._resolver, self._generated, len(self._generated))
        if before != (list(self._by_id), self._generated):
            self._on_change()

    def _add(self, mapping: Mapping, header_address: int) -> bool:
        """Whether the mapping is a module's code."""
        if _key(mapping) in self._ids:
            return True
        elf = open_elf(self._target, mapping, header_address) if _may_be_elf(mapping) else None
        bias = ffi.new("uint64_t *")
        size = mapping.end - mapping.start
        is_code = elf and lib.pu_elf_bias(elf.pointer, mapping.start, mapping.offset, size, bias)
        if not elf or not is_code or self._is_a_copy(mapping, elf.summary.start + bias[0]):
            return False
        twins = (
            known for known, module in self._by_id.items() if (module.path, module.bias) == (mapping.path, bias[0])
        )
        module_id = next(twins, None)
        if module_id is None:
            module_id = lib.pu_native_add_module(self._resolver, elf.pointer, bias[0])
            self._by_id[module_id] = Module(self._target, mapping, header_address, elf, bias[0])
            self._exporters.clear()
        self._ids[_key(mapping)] = module_id
        return True

    def _is_a_copy(self, mapping: Mapping, header_address: int) -> bool:
        """Whether it is a piece of a file that was mapped again on its own, as V8 does with its builtins."""
        memory = self._target.memory
        # A library that is loaded between the two reads looks the same, but only once.
        return all(not is_elf(memory, header_address) and memory.read_some(mapping.start, 1) for _ in range(3))

    def _remove(self, module_id: int) -> None:
        lib.pu_native_remove_module(self._resolver, module_id)
        del self._by_id[module_id]
        self._ids = {key: other for key, other in self._ids.items() if other != module_id}
        self._exporters.clear()

    def _serve(self, what: int, subject: int) -> None:
        if what == lib.PU_NATIVE_WANTS_MAPPINGS:
            self.reload()
        elif what == lib.PU_NATIVE_WANTS_TABLES and subject in self._by_id:
            for section, is_debug in self._by_id[subject].unwind_sections():
                lib.pu_native_add_table(self._resolver, subject, (section.extent, section.address), is_debug)
        elif what == lib.PU_NATIVE_WANTS_WAYS_IN:
            for module_id, module in self._by_id.items():
                if module.start <= subject < module.end and module.is_only_called(subject):
                    lib.pu_native_set_only_called(self._resolver, module_id, subject)
        elif self.namer_error:
            error, self.namer_error = self.namer_error, None
            raise error

    def name(self, query: Any) -> None:
        """Answer a `pu_name_query`."""
        if query.module:
            kind, found = lib.PU_KIND_NATIVE, self._by_id[query.module].describe(self._resolver, query)
        else:
            kind, found = lib.PU_KIND_GENERATED, self._describe_generated(query.address)
        texts = [text.encode() for text in (found.name, found.signature, found.module, found.file, found.category)]
        frame = {"kind": kind, "line": found.line, "approximate": found.approximate, "address": found.address}
        query.run = lib.pu_native_run(self._resolver, *texts, frame)

    def _describe_generated(self, address: int) -> Description:
        name = self._target.recall(f"generated {address:x}", lambda source: self._perf_map.name_at(source, address))
        return Description(name or "(generated code)", Category.GENERATED, address=0 if name else address)


def _keep_error(_: type, error: BaseException, traceback: TracebackType | None) -> None:
    """An exception cannot pass through C, so it is raised again when the resolver's next request is served."""
    if traceback:
        ffi.from_handle(traceback.tb_frame.f_locals["handle"]).namer_error = error


def _python_namer(handle: Any, query: Any) -> bool:
    ffi.from_handle(handle).name(query)
    return True


ffi.def_extern("pu_python_namer", onerror=_keep_error)(_python_namer)
