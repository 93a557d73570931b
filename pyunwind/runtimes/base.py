"""The Python half of a runtime: it describes the target's layout to a C resolver."""

import weakref
from typing import NamedTuple

from pyunwind._core.walker import Walker
from pyunwind.target.base import Target
from pyunwind.target.modules import Module, Modules


class ThreadDetails(NamedTuple):
    name: str
    state: str | None = None


class Runtime:
    """Made once the runtime's marker symbol is found in a module.

    The constructor adds the resolver to the walker. It raises UnsupportedError, naming what is missing, for a layout
    that it does not understand; the user is told once and still gets native frames.
    """

    moves_functions = False
    """Whether its collector moves what its frames are named by."""
    keeps_frames_on_heap = False
    """Whether its frames can only ever be read from a thread that is held still."""

    def __init__(self, target: Target, module: Module, walker: Walker) -> None:
        self.target = target
        self.module = module
        self.walker: Walker = weakref.proxy(walker)
        """It owns the runtime, and a cycle would keep its large C tables until the next garbage collection."""

    def see_modules(self, modules: Modules) -> None:
        """For a runtime that needs more than its own module. Called once it is made, and before each `refresh`."""

    def refresh(self) -> None:
        """The target's mappings or threads have changed. A runtime that was still starting may be ready now.

        It may then raise UnsupportedError, as the constructor does, and is not asked again.
        """

    def thread_details(self) -> dict[int, ThreadDetails]:
        """What the runtime knows about threads, by their id in the target's own PID namespace."""
        return {}
