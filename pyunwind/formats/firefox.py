"""Writing the Firefox Profiler's processed format, which is also our lossless file.

What the format has no place for goes under a "pyunwind" key in the table that it extends. The Firefox Profiler ignores
those keys.
"""

import os
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pyunwind.formats.large_json import dump_in_pieces, dumps
from pyunwind.formats.strings import Strings, distinct_known
from pyunwind.frames import Category, Kind, Language
from pyunwind.tables import KINDS, Calls, Samples, Thread, generated, trees
from pyunwind.tables.arrays import Column, distinct_rows, distinct_values, indices, lookup, plain, split_by
from pyunwind.tables.columns import UNCATEGORISED
from pyunwind.tables.selection import Selection

PROCESSED_VERSION = 70
GECKO_VERSION = 36
EXTENSION = "pyunwind"
EXTENSION_VERSION = 1
LIBRARY_RESOURCE = 1
MAX_INLINE_DEPTH = 255

COLOURS = {
    UNCATEGORISED: "grey",
    Category.JAVA: "green",
    Category.JS: "yellow",
    Category.PYTHON: "blue",
    Category.NATIVE: "lightblue",
    Category.JVM: "purple",
    Category.GC: "orange",
    Category.JIT_COMPILER: "magenta",
    Category.KERNEL: "red",
    Category.GENERATED: "brown",
    "Idle": "transparent",
    "JavaScript": "yellow",
    "GC / CC": "orange",
}
LABEL_COLOURS = ["purple", "green", "blue", "lightblue", "brown", "magenta", "lightred"]


def table(length: int, extension: dict[str, Any] | None = None, **columns: Any) -> dict[str, Any]:
    """A column given as one value has it in every row."""
    full = {key: c if isinstance(c, list | np.ndarray) else [c] * length for key, c in columns.items()}
    return {"length": length, **full, **({EXTENSION: extension} if extension else {})}


def nullable(column: Column, missing: int = -1) -> Any:
    return np.where(column == missing, np.array(None), column).tolist() if np.any(column == missing) else column


def function_tables(calls: Calls, strings: Strings) -> dict[str, Any]:
    functions = calls.functions
    resource, modules = distinct_known(functions.module)
    source, files = distinct_known(functions.file)
    is_managed = (functions.language != Language.NATIVE.value) & (functions.language != "")
    return {
        "funcTable": table(
            len(functions),
            {key: strings.number(getattr(functions, key)) for key in ("module", "signature", "language")},
            name=strings.number(functions.name),
            isJS=is_managed,
            relevantForJS=False,
            resource=resource,
            source=nullable(source),
            lineNumber=nullable(functions.start_line, 0),
            columnNumber=None,
            originalLocation=None,
        ),
        "resourceTable": table(
            len(modules), name=strings.number(map(os.path.basename, modules)), host=None, type=LIBRARY_RESOURCE
        ),
        "sources": table(
            len(files),
            filename=strings.number(files),
            id=None,
            startLine=1,
            startColumn=1,
            sourceMapURL=None,
            content=None,
        ),
        "nativeSymbols": table(0, libIndex=[], address=[], name=[], functionSize=[]),
        "sourceLocationTable": table(0, source=[], line=[], column=[]),
    }


def inline_depths(calls: Calls) -> Column:
    parent, is_inlined = calls.stacks.parent, calls.frames.kind[calls.stacks.frame] == KINDS.index(Kind.INLINED)
    depth_in_run = trees.depths(np.where(is_inlined & lookup(is_inlined, parent, False), parent, -1))
    inline_depth: Column = depth_in_run.clip(max=MAX_INLINE_DEPTH).astype(np.uint8) * is_inlined
    return inline_depth


def offsets(parent: Column) -> Column:
    offset = indices(len(parent))
    offset -= parent
    offset[parent < 0] = 0
    return offset


def stack_tables(calls: Calls, categories: list[str], stack: Column, category: Column) -> tuple[dict[str, Any], Column]:
    """The frame and stack tables, and the row for each of the (stack, category) pairs.

    The format derives a sample's category from its stack. Where a transform has made that differ from the category of
    the original stack, the sample gets a twin of its youngest frame that has the original one.
    """
    number = {name: index for index, name in enumerate(categories)}
    own = np.array([number.get(name, -1) for name in calls.functions.category], np.int32)[calls.stack_functions()]
    shown_parent = generated.shown_parents(calls)
    twins = np.flatnonzero(trees.inherit(shown_parent, own).clip(min=0)[stack] != category)

    def with_twins(column: Column) -> Column:
        return np.append(column, column[stack[twins]]) if len(twins) else column

    own, depth, frame = (
        np.append(own, category[twins]),
        with_twins(inline_depths(calls)),
        with_twins(calls.stacks.frame),
    )
    variant, first = distinct_rows(frame, own, depth)
    frames = calls.frames.take(frame[first])
    frame_table = table(
        len(frames),
        {"kind": frames.kind, "approximate": frames.approximate, "address": frames.address},
        func=frames.function,
        line=nullable(frames.line, 0),
        category=nullable(own[first]),
        subcategory=nullable(np.where(own[first] < 0, -1, frames.kind + np.int32(1))),
        inlineDepth=depth[first],
        address=-1,
        lib=-1,
        **dict.fromkeys(("nativeSymbol", "innerWindowID", "column", "originalLocation")),
    )
    parent = calls.stacks.parent
    true_parents = None if np.array_equal(parent, shown_parent) else {"prefixOffset": offsets(with_twins(parent))}
    stack_table = table(len(variant), true_parents, frame=variant, prefixOffset=offsets(with_twins(shown_parent)))
    rows = stack.copy()
    rows[twins] = len(parent) + indices(len(twins))
    return {"frameTable": frame_table, "stackTable": stack_table}, rows


def shared_tables(selection: Selection, categories: list[str]) -> tuple[dict[str, Any], Column]:
    """The tables that threads share, and each raw stack's row in them or -1."""
    recording = selection.recording
    is_used = np.zeros(len(selection.stack_map), bool)
    samples = recording.samples.take(selection.window)
    is_used[samples.stack[selection.shown_threads[samples.thread]]] = True
    used = np.flatnonzero(is_used & (selection.stack_map >= 0))
    calls, stack = selection.calls.pruned(selection.stack_map[used])
    category = recording.stack_category[used]
    pair, first = distinct_rows(stack, category)
    tables, rows = stack_tables(calls, categories, stack[first], category[first])
    row_of = np.full(len(is_used), -1, np.int32)
    row_of[used] = rows[pair]
    strings = Strings()
    return {**tables, **function_tables(calls, strings), "stringArray": list(strings)}, row_of


def sample_columns(samples: Samples) -> dict[str, Any]:
    return {"stack": nullable(samples.stack), "time": samples.time_ns / 1e6, "weight": plain(samples.weight)}


def allocation_tables(selection: Selection, row_of: Column) -> Iterator[dict[str, Any]]:
    """For each thread, the blocks that it allocated and their frees: the Firefox Profiler matches within one table."""
    recording, window = selection.recording, selection.window
    samples, partner = recording.samples.take(window), recording.partners[window]
    owner = np.where((samples.weight < 0) & (partner >= 0), recording.samples.thread[partner], samples.thread)
    samples = replace(samples, stack=np.where(selection.shown_threads[samples.thread], row_of[samples.stack], -1))
    tids = np.array([thread.tid for thread in recording.threads], np.int64)
    for rows in split_by(owner, len(tids)):
        part = samples.take(rows)
        extension = {"rawRow": rows, "rawThread": part.thread}
        columns = {**sample_columns(part), "memoryAddress": part.address, "threadId": tids[part.thread]}
        yield {**table(len(part), extension, **columns), "weightType": "bytes"}


def thread_entry(thread: Thread, samples: Samples, selection: Selection) -> dict[str, Any]:
    columns = table(len(samples), **sample_columns(samples))
    return {
        "name": thread.name,
        "pid": str(thread.pid),
        "tid": thread.tid,
        "isMainThread": thread.pid == thread.tid,
        "processType": "default",
        **dict.fromkeys(("processStartupTime", "registerTime"), 0),
        **dict.fromkeys(("processShutdownTime", "unregisterTime")),
        "pausedRanges": [],
        "markers": table(0, data=[], name=[], startTime=[], endTime=[], phase=[], category=[]),
        "samples": {
            **columns,
            "weightType": selection.unit,
            **({"weight": None} if np.all(samples.weight == 1) else {}),
        },
    }


def thread_entries(selection: Selection, row_of: Column) -> Iterator[dict[str, Any]]:
    """An allocation profile has its summary as samples too, so that it opens on what was chosen."""
    recording, rows = selection.recording, selection.rows()
    samples = Samples.of(row_of[recording.samples.stack[rows.index]], rows.time_ns, weight=rows.weight)
    allocations = allocation_tables(selection, row_of)
    for index, own in enumerate(split_by(rows.thread, len(recording.threads))):
        entry = thread_entry(recording.threads[index], samples.take(own), selection)
        if selection.is_allocations:
            yield {**entry, "nativeAllocations": next(allocations)}
        elif selection.shown_threads[index]:
            yield entry


def category_entry(name: str) -> dict[str, Any]:
    colour = COLOURS.get(name) or LABEL_COLOURS[zlib.crc32(name.encode()) % len(LABEL_COLOURS)]
    return {"name": str(name), "color": colour, "subcategories": ["Other", *map(str, KINDS)]}


def meta(selection: Selection, categories: list[str]) -> dict[str, Any]:
    recording = selection.recording
    metadata, times = recording.metadata, recording.samples.time_ns
    interval = 1000 / metadata.rate if metadata.rate else 1
    notes = [{"label": "Warning", "format": "string", "value": warning} for warning in selection.warnings()]
    return {
        "version": GECKO_VERSION,
        "preprocessedProfileVersion": PROCESSED_VERSION,
        "product": metadata.command or "pyunwind",
        "interval": interval,
        "startTime": metadata.start_time * 1000,
        "profilingStartTime": min(0, times[0] / 1e6) if len(times) else 0,
        "profilingEndTime": max(metadata.duration * 1000, (times[-1] / 1e6 if len(times) else 0) + interval),
        "processType": 0,
        "stackwalk": 1,
        "symbolicated": True,
        "symbolicationNotSupported": True,
        "sourceCodeIsNotOnSearchfox": True,
        "categories": list(map(category_entry, categories)),
        "markerSchema": [],
        "extra": [{"label": "pyunwind", "entries": notes}] if notes else [],
        EXTENSION: {
            "version": EXTENSION_VERSION,
            "summary": selection.summary,
            "kinds": list(map(str, KINDS)),
            **metadata._asdict(),
        },
    }


def write(selection: Selection) -> Iterator[bytes]:
    _, categories = distinct_values(
        [*selection.recording.categories, *filter(None, selection.calls.functions.category)]
    )
    shared, row_of = shared_tables(selection, categories)
    yield b'{"meta":%s,"libs":[],"shared":' % dumps(meta(selection, categories))
    yield from dump_in_pieces(shared)
    del shared
    yield b',"threads":['
    for index, entry in enumerate(thread_entries(selection, row_of)):
        yield b"," if index else b""
        yield dumps(entry)
    yield b"]}\n"
