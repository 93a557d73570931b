"""The label stack that Firefox keeps for its own profiler, whether or not that is on."""

import contextlib
import warnings

from pyunwind._core import lib
from pyunwind._core.memory import ReadError
from pyunwind._core.walker import Walker
from pyunwind.errors import RuntimeNotUnderstoodWarning
from pyunwind.runtimes.base import Runtime
from pyunwind.runtimes.gecko.discovery import find_categories, find_layout
from pyunwind.runtimes.gecko.thread_locals import ThreadLocals
from pyunwind.target.base import Target
from pyunwind.target.modules import Module, Modules

CATEGORY_LIST = "_ZN7mozilla12baseprofiler24GetProfilingCategoryListEv"
THREADS_ONCE_STARTED = 12
"""Gecko pushes its first label long before it has this many threads."""


class Gecko(Runtime):
    keeps_frames_on_heap = True

    def __init__(self, target: Target, module: Module, walker: Walker) -> None:
        super().__init__(target, module, walker)
        self._locals: ThreadLocals | None = None
        self._mozglue: Module | None = None
        self._slot_offset: int | None = None
        self._gave_up = False
        self._settled_threads: dict[int, int] = {}

    def see_modules(self, modules: Modules) -> None:
        if self._locals is None:
            self._locals = ThreadLocals(self.target, modules, self.module)
            self._mozglue = modules.exporting(CATEGORY_LIST)
            self._resolver = lib.pu_gecko_create(self.module.start, self.module.end)
            self.walker.add_resolver(self._resolver, self._find_thread)
        # The JIT changes the mappings many times a second.
        if self.target.thread_ids() != self._settled_threads:
            self._find_slots()

    def _find_thread(self, _: int, tid: int) -> None:
        lib.pu_gecko_set_slot(self._resolver, tid, lib.PU_GECKO_NO_SLOT)
        self._find_slots()
        self._settled_threads = {}

    def _find_slots(self) -> None:
        if self._locals is None or self._gave_up:
            return
        # A thread may exit while the list is read. Those that are missed are asked for.
        with contextlib.suppress(ReadError):
            blocks = self._locals.blocks()
            if self._slot_offset is None:
                self._discover(blocks, self._locals.block_size())
            if self._slot_offset is None:
                return
            self._settled_threads = self.target.thread_ids()
            for tid, inner_tid in self._settled_threads.items():
                if inner_tid in blocks:
                    lib.pu_gecko_set_slot(self._resolver, tid, blocks[inner_tid] + self._slot_offset)

    def _discover(self, blocks: dict[int, int], block_size: int) -> None:
        def search(source: Target) -> list[int] | None:
            return next(
                filter(None, (find_layout(source.memory, block, block_size) for block in blocks.values())), None
            )

        if found := self.target.recall("gecko layout", search):
            self._slot_offset, *layout = found
            lib.pu_gecko_set_layout(self._resolver, [layout])
            if mozglue := self._mozglue:
                pairs = self.target.recall("gecko categories", lambda source: find_categories(source.memory, mozglue))
                for category, subcategory in pairs or []:
                    lib.pu_gecko_add_category(self._resolver, category.encode(), subcategory.encode())
        elif len(blocks) >= THREADS_ONCE_STARTED:
            self._gave_up = True
            message = "this Firefox's label stack is not understood, so only native frames show"
            warnings.warn(message, RuntimeNotUnderstoodWarning, stacklevel=2)
