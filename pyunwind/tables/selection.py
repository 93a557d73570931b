"""A recording, and the part and shape of it that is being looked at.

The raw samples never change. A transform rewrites the tree and the map from raw stacks into it, and a filter sets a
mask or a window, so neither touches a sample, and a row keeps its index and its category through all of them.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyunwind._core import lib
from pyunwind.tables import summaries
from pyunwind.tables.arrays import Column, distinct_rows, lookup, pointer, sums
from pyunwind.tables.calls import Calls
from pyunwind.tables.columns import Metadata, Samples, Table, Thread

ROWS_AT_ONCE = 1 << 15
"""So many stay in the processor's cache, and need no fresh memory."""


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
    def sampled_stacks(self) -> Column:
        """A mask over the raw stacks."""
        mask = np.zeros(len(self.stack_category), bool)
        mask[self.samples.stack] = True
        return mask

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

    def totals_by(self, *keys: Column) -> "Rows":
        """The first row of each distinct key, with the weight of all of them."""
        group, first = distinct_rows(*keys)
        return replace(self.take(first), weight=sums(group, self.weight, len(first)))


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

    def rewired(self, parent: Column, frame: Column) -> "Selection":
        return self.reshaped(*self.calls.rewired(parent, frame))

    def keeping(self, stacks: Column) -> "Selection":
        """Drop the samples of every stack outside the mask."""
        return replace(self, stack_map=np.where(lookup(stacks, self.stack_map, False), self.stack_map, -1))

    def rows(self) -> Rows:
        return self._rows_in(self.window)

    def _rows_in(self, part: slice) -> Rows:
        samples = self.recording.samples.take(part)
        stack = self.stack_map[samples.stack]
        counts = (stack >= 0) & self.shown_threads[samples.thread]
        weight = samples.weight
        if self.is_allocations:
            counts &= summaries.choose(self.summary, weight, self.recording.partners[part], self.window)
            weight = np.abs(weight)
        index = np.arange(part.start, part.stop, dtype=np.int32)
        rows = Rows(index, samples.time_ns, samples.thread, stack, self.recording.stack_category[samples.stack], weight)
        return rows if counts.all() else rows.take(counts)

    def compacted(self) -> tuple[Calls, Rows]:
        """The rows, with only the stacks, frames and functions that they use."""
        rows = self.rows()
        calls, stack = self.calls.pruned(rows.stack)
        return calls, replace(rows, stack=stack)

    def weights_by(self, key: str, count: int) -> Column:
        """The weight of the rows for each of the `count` values of their column `key`."""
        weights = np.zeros(count)
        for start in range(self.window.start, self.window.stop, ROWS_AT_ONCE):
            rows = self._rows_in(slice(start, min(start + ROWS_AT_ONCE, self.window.stop)))
            columns = pointer(getattr(rows, key)), pointer(rows.weight, "float64"), pointer(weights, "float64")
            lib.pu_add_by_group(len(rows), *columns)
        return weights

    def stack_weights(self) -> Column:
        return self.weights_by("stack", len(self.calls.stacks))

    def describe_weight(self) -> str:
        """What a weight measures, such as "cpu samples" or "bytes retained"."""
        if self.is_allocations:
            return f"bytes {summaries.SUMMARIES[self.summary]}"
        return f"{self.recording.metadata.event} samples".lstrip()

    def warnings(self) -> list[str]:
        lost = self.recording.metadata.lost
        if lost and self.is_allocations:
            return [f"{lost:,} allocation events were lost, and a lost free looks like a leak"]
        return [f"{lost:,} samples were lost"] if lost else []
