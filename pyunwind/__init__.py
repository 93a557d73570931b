"""Stack dumps and profiles of a live Linux process, from outside."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyunwind.errors import Error
from pyunwind.frames import Frame, Kind, Reason, Stack

if TYPE_CHECKING:
    from pyunwind.labels import get_include
    from pyunwind.loading import load
    from pyunwind.merge import merge_stacks
    from pyunwind.process import Process, Thread, attach
    from pyunwind.profile import Profile

__version__ = "0.1.0"
__all__ = [
    "Error",
    "Frame",
    "Kind",
    "Process",
    "Profile",
    "Reason",
    "Stack",
    "Thread",
    "attach",
    "get_include",
    "load",
    "merge_stacks",
]

# Imported on first use, since NumPy alone takes longer to load than a dump takes to run.
_LAZY = {
    "merge_stacks": "pyunwind.merge",
    "Process": "pyunwind.process",
    "Profile": "pyunwind.profile",
    "Thread": "pyunwind.process",
    "attach": "pyunwind.process",
    "get_include": "pyunwind.labels",
    "load": "pyunwind.loading",
}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
