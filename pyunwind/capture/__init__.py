"""Takes samples of a live process: once for a dump, or for as long as a recording runs."""

from pyunwind.capture.stacks import capture_stacks

__all__ = ["capture_stacks"]
