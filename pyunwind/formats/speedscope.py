"""speedscope's format: for each thread, a list of whole stacks and a list of weights."""

from collections.abc import Iterator

import numpy as np

from pyunwind.formats.large_json import dumps
from pyunwind.tables import Calls, trees
from pyunwind.tables.arrays import Column, plain, plain_number, split_by, sums, texts
from pyunwind.tables.selection import Rows, Selection

SCHEMA = "https://www.speedscope.app/file-format-schema.json"
MAX_ORDERED_FRAMES = 20_000_000
"""The format spells out each stack. Past this many frames a browser could not load them, so equal stacks are summed."""


def frame_entries(calls: Calls) -> Iterator[dict[str, object]]:
    functions = calls.functions
    for name, file, module, line in zip(
        functions.name, functions.file, functions.module, functions.start_line.tolist(), strict=True
    ):
        yield {"name": name, **({"file": file or module} if file or module else {}), **({"line": line} if line else {})}


def without_repeats(rows: Rows) -> tuple[Column, Column]:
    """The stacks and weights, with each run of one stack summed."""
    starts_run = np.diff(rows.stack, prepend=-1) != 0
    return rows.stack[starts_run], sums(np.cumsum(starts_run) - 1, rows.weight, 0)


def stack_lists(parent: Column, numerals: Column, stacks: Column) -> Iterator[bytes]:
    for batch, nodes, ends in trees.paths(parent, stacks):
        words = numerals[nodes]
        words[np.append(0, ends[:-1])] = texts(f"],[{word[1:]}" for word in words[np.append(0, ends[:-1])])
        yield "".join(words.tolist()).encode()[0 if batch.start else len("],") :]
    yield b"]" if len(stacks) else b""


def write(selection: Selection) -> Iterator[bytes]:
    calls, rows = selection.compacted()
    if trees.depths(calls.stacks.parent)[rows.stack].sum(dtype=np.int64) > MAX_ORDERED_FRAMES:
        rows = rows.totals_by(rows.thread, rows.stack)
    threads = selection.recording.threads
    numerals = texts(f",{index}" for index in range(len(calls.functions)))[calls.stack_functions()]
    name = "; ".join([selection.recording.metadata.command or "pyunwind", *selection.warnings()])
    head = {"$schema": SCHEMA, "exporter": "pyunwind", "name": name, "shared": {"frames": list(frame_entries(calls))}}
    yield dumps(head)[:-1] + b',"profiles":['
    # speedscope opens on the first profile, and refuses a file without one.
    parts = zip(
        (f"{thread.name} ({thread.tid})" for thread in threads), split_by(rows.thread, len(threads)), strict=True
    )
    busiest = sorted((part for part in parts if len(part[1])), key=lambda part: -rows.weight[part[1]].sum())
    for index, (title, own) in enumerate(busiest or [("no samples", rows.index)]):
        stacks, weight = without_repeats(rows.take(own))
        unit = "bytes" if selection.is_allocations else "none"
        entry = {
            "type": "sampled",
            "name": title,
            "unit": unit,
            "startValue": 0,
            "endValue": plain_number(weight.sum()),
        }
        yield (b"," if index else b"") + dumps({**entry, "weights": plain(weight)})[:-1] + b',"samples":['
        yield from stack_lists(calls.stacks.parent, numerals, stacks)
        yield b"]}"
    yield b"]}\n"
