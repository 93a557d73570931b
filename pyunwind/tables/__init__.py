"""A profile's columns, and the transforms and summaries over them."""

from pyunwind.tables.calls import Calls
from pyunwind.tables.columns import KINDS, REASONS, Frames, Functions, Metadata, Samples, Stacks, Thread

__all__ = ["KINDS", "REASONS", "Calls", "Frames", "Functions", "Metadata", "Samples", "Stacks", "Thread"]
