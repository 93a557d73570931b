"""A recording, and the part and shape of it that is being looked at.

The raw samples never change. A transform rewrites the tree and the map from raw stacks into it, and a filter sets a
mask or a window, so neither touches a sample, and a row keeps its index and its category through all of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyunwind.frames import Reason
from pyunwind.tables import summaries
from pyunwind.tables.arrays import Column, lookup, sums
from pyunwind.tables.calls import Calls
from pyunwind.tables.columns import REASONS, Metadata, Samples, Table, Thread

NO_FRAMES = "[no frames]"
INCOMPLETE_PREFIX = "[incomplete: "


@dataclass(frozen=True, eq=False)
class Recording:
    threads: list[Thread]
    samples: Samples
    """In order of time."""
    metadata: Metadata
    categories: list[str]
    stack_category: Column
    """For each raw stack, an index into `categories`."""

    @cached_property
    def partners(self) -> Column:
        return summaries.match_frees(self.samples, self.threads)


@dataclass(frozen=True, eq=False)
class Rows(Table):
    """The samples that count, with positive weights."""

    index: Column
    """In the raw table."""
    time_ns: Column
    thread: Column
    stack: Column
    category: Column
    weight: Column


@dataclass(frozen=True, eq=False)
class Selection:
    recording: Recording
    calls: Calls
    stack_map: Column
    """For each raw stack, its row in `calls.stacks`, or -1 if its samples were dropped."""
    shown_threads: Column
    window: slice
    """The raw rows in the range."""
    summary: str = summaries.DEFAULT

    @property
    def is_allocations(self) -> bool:
        return self.recording.metadata.event == "alloc"

    @property
    def unit(self) -> str:
        return "bytes" if self.is_allocations else "samples"

    def reshaped(self, calls: Calls, moved: Column) -> "Selection":
        return replace(self, calls=calls, stack_map=lookup(moved, self.stack_map))

    def rows(self) -> Rows:
        raw = self.recording.samples
        samples = raw.take(self.window)
        stack = self.stack_map[samples.stack]
        counts = (stack >= 0) & self.shown_threads[samples.thread]
        weight = samples.weight
        if self.is_allocations:
            counts &= summaries.choose(self.summary, weight, self.recording.partners[self.window], self.window)
            weight = np.abs(weight)
        index = np.arange(self.window.start, self.window.stop, dtype=np.int32)
        rows = Rows(index, samples.time_ns, samples.thread, stack, self.recording.stack_category[samples.stack], weight)
        return rows if counts.all() else rows.take(counts)

    def compacted(self) -> tuple[Calls, Rows]:
        """The rows, with only the stacks, frames and functions that they use."""
        rows = self.rows()
        calls, moved = self.calls.pruned(rows.stack)
        return calls, replace(rows, stack=moved[rows.stack])

    def stack_weights(self) -> Column:
        rows = self.rows()
        return sums(rows.stack, rows.weight, len(self.calls.stacks))


def mark_incomplete(calls: Calls, stack: Column, reasons: Column | None) -> tuple[Calls, Column]:
    """Move each stack that did not reach its root, and each empty one, under a label that says so."""
    stack = stack.copy()
    if reasons is not None:
        for code in np.flatnonzero(np.bincount(reasons)):
            if REASONS[code] is not Reason.ROOT:
                rows = reasons == code
                calls, stack[rows] = calls.under_label(f"{INCOMPLETE_PREFIX}{REASONS[code]}]", stack[rows])
    if (empty := stack < 0).any():
        calls, stack[empty] = calls.under_label(NO_FRAMES, stack[empty])
    return calls, stack


def assemble(
    calls: Calls, threads: Sequence[Thread], samples: Samples, metadata: Metadata, reasons: Column | None = None
) -> Selection:
    """All of a recording. Samples may come in any order, and the other tables may repeat rows."""
    calls, stack = mark_incomplete(calls, samples.stack, reasons)
    samples = replace(samples, stack=stack)
    if np.any(samples.time_ns[1:] < samples.time_ns[:-1]):
        samples = samples.take(np.argsort(samples.time_ns, kind="stable"))
    stack_category, categories = calls.stack_categories()
    recording = Recording(list(threads), samples, metadata, categories, stack_category)
    return Selection(recording, *calls.deduplicated(), np.ones(len(threads), bool), slice(0, len(samples)))
