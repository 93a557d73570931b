"""CPython 3.10 to 3.14, in an executable or in libpython."""

from typing import Any

from pyunwind._core import lib
from pyunwind._core.walker import Walker
from pyunwind.runtimes.base import Runtime, ThreadDetails
from pyunwind.runtimes.cpython.layouts import layout_of, unsupported
from pyunwind.runtimes.cpython.thread_names import thread_names
from pyunwind.target.base import Target
from pyunwind.target.modules import Module

PYTHON_3_10 = 0x030A00F0


class CPython(Runtime):
    keeps_frames_on_heap = True

    def __init__(self, target: Target, module: Module, walker: Walker) -> None:
        super().__init__(target, module, walker)
        self._resolver: Any = None
        self._in_other_namespace = any(tid != inner for tid, inner in target.thread_ids().items())
        self.refresh()

    def refresh(self) -> None:
        if not self._resolver:
            self._start()
        self._find_threads()

    def thread_details(self) -> dict[int, ThreadDetails]:
        def read(source: Target) -> list[tuple[int, str]]:
            return list(thread_names(source.memory, *self._description).items())

        names = self._resolver and self.target.recall("python thread names", read)
        return {tid: ThreadDetails(name) for tid, name in names or ()}

    def _start(self) -> None:
        target, module = self.target, self.module
        version, runtime = self._version(), module.exported("_PyRuntime") or 0
        if layout := version and layout_of(version, target, runtime):
            self._description = (version >> 16 & 0xFF, layout, runtime)
            symbols = [module.exported(name) or 0 for name in ("PyCode_Type", "_PyEval_EvalFrameDefault")]
            addresses = [module.start, module.end, runtime, *symbols]
            self._resolver = lib.pu_cpython_create(self.walker.pointer, [layout], [addresses], self._in_other_namespace)
            self.walker.add_resolver(self._resolver, self._serve)

    def _version(self) -> int:
        """As in `sys.hexversion`, or 0 until it is mapped. Before 3.11 only its functions give a version away."""
        if address := self.module.exported("Py_Version"):
            return int.from_bytes(self.target.memory.read_some(address, 4), "little")
        if self.module.exported("Py_NewRef"):
            return PYTHON_3_10
        raise unsupported("3.9 or older")

    def _find_threads(self) -> None:
        if not self._resolver:
            return
        lib.pu_cpython_list_threads(self._resolver)
        if self._in_other_namespace:
            for tid, inner_tid in self.target.thread_ids().items():
                lib.pu_cpython_set_thread_id(self._resolver, tid, inner_tid)

    def _serve(self, _: int, tid: int) -> None:
        lib.pu_cpython_set_thread_id(self._resolver, tid, -1)
        self._find_threads()
