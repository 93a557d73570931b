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

    def _chosen_in(self, part: slice) -> tuple[Samples, Column]:
        """The raw samples with positive weights, and a mask of those that count unless their stack was dropped."""
        samples = self.recording.samples.take(part)
        is_chosen = self.shown_threads[samples.thread]
        if not self.is_allocations:
            return samples, is_chosen
        is_chosen &= summaries.choose(self.summary, samples.weight, self.recording.partners[part], self.window)
        return replace(samples, weight=np.abs(samples.weight)), is_chosen

    def rows(self) -> Rows:
        samples, is_chosen = self._chosen_in(self.window)
        stack, category = self.stack_map[samples.stack], self.recording.stack_category[samples.stack]
        index = np.arange(self.window.start, self.window.stop, dtype=np.int32)
        rows = Rows(index, samples.time_ns, samples.thread, stack, category, samples.weight)
        counts = is_chosen & (stack >= 0)
        return rows if counts.all() else rows.take(counts)

    def compacted(self) -> tuple[Calls, Rows]:
        """The rows, with only the stacks, frames and functions that they use."""
        rows = self.rows()
        calls, stack = self.calls.pruned(rows.stack)
        return calls, replace(rows, stack=stack)

    def _weights_by(self, column: str, count: int) -> Column:
        """The weight of the rows for each of the `count` values of a raw column."""
        weights, is_kept = np.zeros(count), self.stack_map >= 0
        for start in range(self.window.start, self.window.stop, ROWS_AT_ONCE):
            samples, is_chosen = self._chosen_in(slice(start, min(start + ROWS_AT_ONCE, self.window.stop)))
            weight = pointer(samples.weight * (is_chosen & is_kept.take(samples.stack)), "float64")
            lib.pu_add_by_group(len(samples), pointer(getattr(samples, column)), weight, pointer(weights, "float64"))
        return weights

    def _weights_by_stack(self, group_of_raw_stack: Column, count: int) -> Column:
        """Looking up each sample's group would wait for memory, once the stacks outgrow the processor's cache."""
        return sums(group_of_raw_stack + 1, self._weights_by("stack", len(self.stack_map)), count + 1)[1:]

    def stack_weights(self) -> Column:
        return self._weights_by_stack(self.stack_map, len(self.calls.stacks))

    def category_weights(self) -> Column:
        return self._weights_by_stack(self.recording.stack_category, len(self.recording.categories))

    def thread_weights(self) -> Column:
        return self._weights_by("thread", len(self.recording.threads))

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
