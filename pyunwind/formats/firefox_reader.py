"""Reading the Firefox Profiler's processed format: our own files whole, and the samples of anyone else's."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyunwind.formats import firefox_versions, foreign
from pyunwind.formats.firefox import EXTENSION
from pyunwind.formats.large_json import numbers
from pyunwind.frames import Kind, Language
from pyunwind.tables import KINDS, Calls, Frames, Functions, Metadata, Samples, Stacks, Thread, transforms
from pyunwind.tables.arrays import Column, distinct_rows, indices, lookup, texts
from pyunwind.tables.assembly import DROPPED_STACK, assemble, check_index, validate
from pyunwind.tables.columns import column
from pyunwind.tables.selection import Selection


def pick(values: Column, index: Any, missing: object = "") -> Column:
    return lookup(values, check_index("an index", numbers(index), len(values), lowest=-1), missing)


def read_functions(shared: dict[str, Any]) -> Functions:
    strings, table = texts(shared["stringArray"]), shared["funcTable"]
    if EXTENSION in table:
        details = {key: pick(strings, table[EXTENSION][key]) for key in ("module", "signature", "language")}
    else:
        details = {
            "module": pick(pick(strings, shared["resourceTable"]["name"]), table["resource"]),
            "signature": texts(f"column {at}" if at > 0 else "" for at in numbers(table["columnNumber"])),
            "language": texts(str(Language.JS if is_js else Language.NATIVE) for is_js in table["isJS"]),
        }
    file = pick(pick(strings, shared["sources"]["filename"]), table["source"])
    line = numbers(table["lineNumber"]).clip(min=0)
    return Functions.of(pick(strings, table["name"]).tolist(), file=file, start_line=line, **details)


def foreign_kinds(table: dict[str, Any], functions: Functions) -> Column:
    kind = np.where(functions.module == "", KINDS.index(Kind.LABEL), KINDS.index(Kind.NATIVE))
    kind[functions.language == Language.JS.value] = KINDS.index(Kind.COMPILED)
    return np.where(numbers(table["inlineDepth"]) > 0, KINDS.index(Kind.INLINED), kind)


def read_calls(shared: dict[str, Any], meta: dict[str, Any]) -> Calls:
    table, functions = shared["frameTable"], read_functions(shared)
    function, category = check_index("a function", numbers(table["func"]), len(functions)), numbers(table["category"])
    if len(function) != len(category):
        raise ValueError("the columns of its frames differ in length")
    # A category belongs to a frame here, so a function gets a row for each of its categories.
    row, first = distinct_rows(function, category)
    names = texts(entry["name"] for entry in meta["categories"])
    functions = replace(functions.take(function[first]), category=pick(names, category[first]))
    line = numbers(table["line"]).clip(min=0)
    if more := table.get(EXTENSION):
        kind = pick(np.array([KINDS.index(Kind(name)) for name in meta[EXTENSION]["kinds"]]), more["kind"], 0)
        frames = Frames.of(row, line, kind, more["approximate"], more["address"])
    else:
        frames = Frames.of(row, line, foreign_kinds(table, functions.take(row)))
    table = shared["stackTable"]
    offset = numbers(table.get(EXTENSION, table)["prefixOffset"])
    calls = Calls(
        functions, frames, Stacks(np.where(offset == 0, -1, indices(len(offset)) - offset), numbers(table["frame"]))
    )
    validate(calls, [], Samples.of([]), Metadata())
    return calls if more else foreign.with_gecko_generated(calls)


def timed_samples(stack: Column, time_ms: Column, thread: Any, weight: Any = 1, address: Any = 0) -> Samples:
    """A null stack, here -1, counts in no view."""
    if not np.all(np.abs(time_ms) < 2**62 / 1e6):
        raise ValueError("a time is out of range")
    return Samples.of(np.where(stack == -1, DROPPED_STACK, stack), np.rint(time_ms * 1e6), thread, weight, address)


def read_samples(table: dict[str, Any], thread: int, origin_ms: float) -> Samples:
    time = numbers(table["time"], float) if "time" in table else np.cumsum(numbers(table["timeDeltas"], float))
    weight = 1 if table.get("weight") is None else numbers(table["weight"], float)
    threads = numbers(table[EXTENSION]["rawThread"]) if EXTENSION in table else thread
    return timed_samples(numbers(table["stack"]), time - origin_ms, threads, weight, table.get("memoryAddress", 0))


def number_of(identifier: object) -> int:
    """Ids can be text, such as "1234.1" for a reused one."""
    digits = str(identifier).partition(".")[0]
    return int(digits) if digits.isdecimal() and len(digits) < 19 else 0


def read_metadata(meta: dict[str, Any]) -> Metadata:
    if EXTENSION in meta:
        saved = meta[EXTENSION]
        return Metadata(
            *(str(saved["event"]), float(saved["rate"]), float(saved["start_time"]), float(saved["duration"])),
            *(str(saved["command"]), int(saved["lost"]), bool(saved["timed"])),
        )
    origin_ms = meta.get("profilingStartTime", 0)
    duration_ms = (meta.get("profilingEndTime") or origin_ms) - origin_ms
    start_time = (meta["startTime"] + origin_ms) / 1000
    return Metadata("wall", 1000 / meta["interval"], start_time, duration_ms / 1000, str(meta.get("product", "")))


def read(document: dict[str, Any]) -> Selection:
    firefox_versions.to_our_version(document)
    meta, entries = document["meta"], document["threads"]
    metadata, calls = read_metadata(meta), read_calls(document["shared"], meta)
    threads = [Thread(number_of(entry["pid"]), number_of(entry["tid"]), entry["name"]) for entry in entries]
    tables = [entry["nativeAllocations" if metadata.event == "alloc" else "samples"] for entry in entries]
    origin_ms = 0 if EXTENSION in meta else meta.get("profilingStartTime", 0)
    samples = Samples.of([]).extended(*(read_samples(table, index, origin_ms) for index, table in enumerate(tables)))
    if metadata.event != "alloc":
        samples = replace(samples, address=column(0, np.uint64, len(samples)))
    elif tables and all(EXTENSION in table for table in tables):
        # Times can tie, and whether a free came before or after the next use of its address matters.
        samples = samples.take(np.argsort(np.concatenate([numbers(table[EXTENSION]["rawRow"]) for table in tables])))
    selection = assemble(calls, threads, samples, metadata, literal_categories=True)
    return transforms.choose_summary(selection, meta[EXTENSION]["summary"]) if selection.is_allocations else selection
