"""Stack dumps and profiles of a live Linux process, from outside."""

from pyunwind.errors import Error
from pyunwind.frames import Frame, Kind, Reason, Stack

__all__ = ["Error", "Frame", "Kind", "Reason", "Stack"]
