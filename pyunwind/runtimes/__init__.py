"""Finds the runtimes in a target and ties them to one walker."""

import warnings
import weakref
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

from pyunwind._core.memory import ReadError
from pyunwind._core.names import Names
from pyunwind._core.walker import Walker
from pyunwind.errors import AccessError, NoSuchProcessError, RuntimeNotUnderstoodWarning, UnsupportedError
from pyunwind.runtimes.base import Runtime, ThreadDetails
from pyunwind.target.base import Target
from pyunwind.target.modules import Module, Modules


class Known(NamedTuple):
    marker: str | Callable[[Module], bool]
    """A symbol that the runtime's module exports, or else a quick test for that module."""
    package: str
    """Imported only when the marker is found."""
    class_name: str


RUNTIMES = [
    Known("gHotSpotVMStructs", "hotspot", "HotSpot"),
    Known("v8dbg_SmiTag", "v8", "V8"),
    Known("_PyEval_EvalFrameDefault", "cpython", "CPython"),
    Known("XRE_GetBootstrap", "gecko", "Gecko"),
    Known(lambda module: module.elf.summary.has_labels, "labels", "Labels"),
]


def _warn(error: UnsupportedError) -> None:
    warnings.warn(str(error), RuntimeNotUnderstoodWarning, stacklevel=3)


def _while_alive(method: Callable[[], None]) -> Callable[[], None]:
    """For what an object owns to call it back without keeping it."""
    reference = weakref.WeakMethod(method)
    return lambda: alive() if (alive := reference()) else None


class Unwinder:
    """One address space: its modules, its runtimes and their walker."""

    def __init__(self, target: Target, names: Names | None = None) -> None:
        self.target = target
        self.walker = Walker(target.arch, target.memory, target.code_mask, names)
        self.runtimes: list[Runtime] = []
        self._unseen = list(RUNTIMES)
        self.modules = Modules(target, self.walker, on_change=_while_alive(self.refresh))
        self.refresh()

    def refresh(self) -> None:
        """Look for new runtimes in the known modules, and let the others look again."""
        for runtime in list(self.runtimes):
            try:
                runtime.see_modules(self.modules)
                runtime.refresh()
            except UnsupportedError as error:
                self.runtimes.remove(runtime)
                _warn(error)
        for known in list(self._unseen):
            module = self._find(known.marker)
            if module is None:
                continue
            self._unseen.remove(known)
            runtime_class = getattr(import_module(f"{__name__}.{known.package}"), known.class_name)
            try:
                runtime = runtime_class(self.target, module, self.walker)
                runtime.see_modules(self.modules)
                self.runtimes.append(runtime)
            except UnsupportedError as error:
                _warn(error)

    def _find(self, marker: str | Callable[[Module], bool]) -> Module | None:
        return self.modules.exporting(marker) if isinstance(marker, str) else next(filter(marker, self.modules), None)

    def thread_details(self) -> dict[int, ThreadDetails]:
        """By thread id as we see it. Call `refresh` first."""
        inner = {tid: details for runtime in self.runtimes for tid, details in runtime.thread_details().items()}
        return {tid: inner[inner_tid] for tid, inner_tid in self.target.thread_ids().items() if inner_tid in inner}

    def thread_names(self) -> dict[int, str]:
        """What the runtimes call their threads just now. Empty while the process exits or starts another program."""
        if self.runtimes:
            with suppress(ReadError, AccessError, NoSuchProcessError):
                self.refresh()
                return {tid: details.name for tid, details in self.thread_details().items()}
        return {}
