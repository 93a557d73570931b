"""Reshaping a profile. Each transform is a few passes over the stack table, and reads no sample.

`functions` is a mask over the function table.
"""

import math
import os
from dataclasses import replace

import numpy as np

from pyunwind.errors import UsageError
from pyunwind.frames import Kind
from pyunwind.tables import summaries, trees
from pyunwind.tables.arrays import Column, distinct_values, texts
from pyunwind.tables.assembly import INCOMPLETE_PREFIX, NO_FRAMES
from pyunwind.tables.columns import Functions
from pyunwind.tables.selection import Selection


def calls_of(selection: Selection, functions: Column) -> Column:
    marked: Column = functions[selection.calls.stack_functions()]
    return marked


def detach(selection: Selection, functions: Column) -> Selection:
    stacks = selection.calls.stacks
    return selection.rewired(np.where(calls_of(selection, functions), -1, stacks.parent), stacks.frame)


def focus(selection: Selection, functions: Column) -> Selection:
    stacks = selection.calls.stacks
    is_inside = trees.nearest(stacks.parent, calls_of(selection, functions)) >= 0
    return selection.rewired(stacks.parent, np.where(is_inside, stacks.frame, -1))


def drop(selection: Selection, functions: Column) -> Selection:
    return selection.keeping(trees.nearest(selection.calls.stacks.parent, calls_of(selection, functions)) < 0)


def merge(selection: Selection, functions: Column, label: str = NO_FRAMES) -> Selection:
    """A stack of nothing but these functions keeps its weight, under `label`."""
    stacks = selection.calls.stacks
    calls, moved = selection.calls.rewired(stacks.parent, np.where(calls_of(selection, functions), -1, stacks.frame))
    if (emptied := moved < 0).any():
        calls, moved[emptied] = calls.under_label(label, moved[emptied])
        return selection.reshaped(calls, moved).reshaped(*calls.deduplicated())
    return selection.reshaped(calls, moved)


def keep_language(selection: Selection, functions: Column, language: str) -> Selection:
    is_marker = np.array([name.startswith(INCOMPLETE_PREFIX) for name in selection.calls.functions.name], bool)
    return merge(selection, ~(functions | is_marker), f"[no {language} frames]")


def collapse_recursion(selection: Selection, functions: Column) -> Selection:
    """The youngest call takes the place of the oldest, and whatever lay between them goes."""
    stacks, marked = selection.calls.stacks, calls_of(selection, functions)
    oldest = trees.outermost(stacks.parent, marked)
    return selection.rewired(np.where(marked, stacks.parent[oldest], stacks.parent), stacks.frame)


def collapse_direct_recursion(selection: Selection) -> Selection:
    stacks = selection.calls.stacks
    return selection.rewired(trees.parents_past_runs(stacks.parent, selection.calls.stack_functions()), stacks.frame)


def collapse_library(selection: Selection, functions: Column) -> Selection:
    """Each run of frames in a library becomes one frame, named after it."""
    members = selection.calls.functions.take(functions)
    library, modules = distinct_values(members.module)
    first = members.take(np.unique(library, return_index=True)[1])
    names = texts(map(os.path.basename, modules))
    libraries = Functions.of(names, first.module, language=first.language, category=first.category)
    calls, library_frames = selection.calls.with_frames(libraries, Kind.NATIVE)
    frame_of = np.full(len(functions), -1, np.int32)
    frame_of[functions] = library_frames[library]
    frame = frame_of[calls.stack_functions()]
    parent = trees.parents_past_runs(calls.stacks.parent, frame)
    return selection.reshaped(*calls.rewired(parent, np.where(frame < 0, calls.stacks.frame, frame)))


def invert(selection: Selection) -> Selection:
    stacks = selection.calls.stacks
    # Only sampled stacks are reversed: doing all of them would be quadratic in the depth.
    is_sampled = np.zeros(len(stacks) + 1, bool)
    is_sampled[selection.stack_map[selection.recording.sampled_stacks]] = True
    tree = trees.invert(stacks.parent, stacks.frame, np.flatnonzero(is_sampled[:-1]))
    return selection.reshaped(*selection.calls.rebuilt(tree))


def choose_threads(selection: Selection, threads: Column) -> Selection:
    return replace(selection, shown_threads=selection.shown_threads & threads)


def choose_range(selection: Selection, start: float | None, end: float | None) -> Selection:
    if not selection.recording.metadata.timed:
        raise UsageError("this profile has no times, so it has no ranges: use the .json.gz file of the recording")
    start, end = -math.inf if start is None else start, math.inf if end is None else end
    if not start < end:
        raise UsageError(f"the range must end after it starts, but it runs from {start:g} s to {end:g} s")
    bounds_ns = [round(min(max(seconds * 1e9, -(2**62)), 2**62)) for seconds in (start, end)]
    window = selection.window
    first, last = np.searchsorted(selection.recording.samples.time_ns[window], bounds_ns).tolist()
    return replace(selection, window=slice(window.start + first, window.start + last))


def choose_summary(selection: Selection, name: str) -> Selection:
    if name not in summaries.SUMMARIES:
        raise UsageError(f"there is no summary called {name}: choose from {', '.join(summaries.SUMMARIES)}")
    if not selection.is_allocations:
        raise UsageError("this profile has no allocations to summarise: record one with `-e alloc -o FILE.json.gz`")
    return replace(selection, summary=name)
