"""HotSpot, the JVM of OpenJDK and the builds made from it."""

import warnings
from contextlib import suppress
from functools import cached_property
from typing import Any

from pyunwind._core import ffi, lib
from pyunwind._core.memory import ReadError
from pyunwind._core.walker import Walker
from pyunwind.errors import RuntimeNotUnderstoodWarning, UnsupportedError
from pyunwind.frames import Category
from pyunwind.runtimes.base import Runtime, ThreadDetails
from pyunwind.runtimes.hotspot.categories import PREFIXES
from pyunwind.runtimes.hotspot.continuations import describe_continuations
from pyunwind.runtimes.hotspot.layout import describe
from pyunwind.runtimes.hotspot.objects import Objects
from pyunwind.runtimes.hotspot.stub_list import find_stub_list
from pyunwind.runtimes.hotspot.threads import thread_details
from pyunwind.runtimes.hotspot.vmstructs import NotStartedError, VMStructs
from pyunwind.target.base import Target
from pyunwind.target.modules import Module


class HotSpot(Runtime):
    def __init__(self, target: Target, module: Module, walker: Walker) -> None:
        super().__init__(target, module, walker)
        module.set_categories(Category.JVM, PREFIXES)
        self._resolver: Any = None
        self.refresh()

    def refresh(self) -> None:
        if self._resolver is not None:
            return
        # The data of a library that is still being loaded may not be mapped yet.
        with suppress(NotStartedError, ReadError):
            self._vm = VMStructs(self.target.memory, self.module)
            self._layout = describe(self._vm, self.module, self.target.arch.name)
            self._resolver = lib.pu_hotspot_create(ffi.new("pu_hotspot_layout *", self._layout))
            self.walker.add_resolver(self._resolver, self._serve)

    @cached_property
    def _objects(self) -> Objects:
        return Objects(self._vm, self.target.arch.name)

    def _serve(self, what: int, _address: int) -> None:
        if what == lib.PU_HOTSPOT_FIND_STUB_LIST:
            lib.pu_hotspot_set_stub_list(self._resolver, find_stub_list(self.target, self.module, self._layout))
            return
        try:
            layout = describe_continuations(self._objects)
        except (UnsupportedError, ReadError) as error:
            warnings.warn(f"virtual threads cannot be followed: {error}", RuntimeNotUnderstoodWarning, stacklevel=2)
            layout = {}
        lib.pu_hotspot_set_continuations(self._resolver, ffi.new("pu_hotspot_continuation_layout *", layout))

    def thread_details(self) -> dict[int, ThreadDetails]:
        if self._resolver is not None:
            with suppress(UnsupportedError, ReadError):
                return thread_details(self._objects)
        return {}
