"""From raw tables, whether a recorder or a file made them, to a checked and tidy Selection."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyunwind.errors import FormatError
from pyunwind.frames import Reason
from pyunwind.tables import generated
from pyunwind.tables.arrays import Column, indices, texts
from pyunwind.tables.calls import Calls
from pyunwind.tables.columns import KINDS, REASONS, Metadata, Samples, Thread
from pyunwind.tables.selection import Recording, Selection

NO_FRAMES = "[no frames]"
INCOMPLETE_PREFIX = "[incomplete: "

MAX_SECONDS = 2**63 / 1e9

EMPTY_STACK = -1
DROPPED_STACK = -2
"""For a row that no view counts. It can still free a block."""


def check_index(what: str, index: Column, count: int | Column, lowest: int = 0) -> Column:
    if np.any(index < lowest) or np.any(index >= count):
        raise FormatError(f"{what} is out of range")
    return index


def validate(calls: Calls, threads: Sequence[Thread], samples: Samples, metadata: Metadata) -> None:
    """The C loops trust their indices, so nothing reaches them unchecked."""
    for table in (calls.functions, calls.frames, calls.stacks, samples):
        if any(values.shape != (len(table),) for values in table.columns().values()):
            raise FormatError(f"the columns of its {type(table).__name__.lower()} differ in length")
    check_index("a frame's function", calls.frames.function, len(calls.functions))
    check_index("a frame's kind", calls.frames.kind, len(KINDS))
    check_index("a stack's frame", calls.stacks.frame, len(calls.frames))
    check_index("a stack's parent", calls.stacks.parent, indices(len(calls.stacks)), lowest=-1)
    check_index("a sample's stack", samples.stack, len(calls.stacks), lowest=DROPPED_STACK)
    check_index("a sample's thread", samples.thread, len(threads))
    if not np.all(samples.weight > -(2**63) if metadata.event == "alloc" else samples.weight >= 0):
        raise FormatError("a sample's weight is negative or not a number")
    if np.any(samples.weight >= 2**63):
        raise FormatError("a sample's weight is above 2^63")
    period = 1 / metadata.rate if metadata.rate else 0
    if not all(0 <= value < MAX_SECONDS for value in (metadata.rate, period, metadata.start_time, metadata.duration)):
        raise FormatError("its rate, start time or duration is out of range")
    if not 0 <= metadata.lost < 2**63:
        raise FormatError("its count of lost samples is out of range")


def encodable(text: str) -> str:
    """Undecodable bytes in a path or an argument arrive as lone surrogates, which no file format can hold."""
    return text.encode(errors="backslashreplace").decode()


def with_encodable_names(calls: Calls) -> Calls:
    repaired = {
        name: texts(map(encodable, values))
        for name, values in calls.functions.columns().items()
        if values.dtype == object and encodable(joined := "".join(values.tolist())) != joined
    }
    return replace(calls, functions=replace(calls.functions, **repaired))


def mark_incomplete(calls: Calls, stack: Column, reasons: Column | None) -> tuple[Calls, Column]:
    """Move each stack that did not reach its root, and each empty one, under a label that says so."""
    stack = stack.copy()
    if reasons is not None:
        for code in np.flatnonzero(np.bincount(reasons)):
            if REASONS[code] is not Reason.ROOT:
                rows = reasons == code
                calls, stack[rows] = calls.under_label(f"{INCOMPLETE_PREFIX}{REASONS[code]}]", stack[rows])
    if (empty := stack == EMPTY_STACK).any():
        calls, stack[empty] = calls.under_label(NO_FRAMES, stack[empty])
    return calls, stack


def assemble(
    calls: Calls,
    threads: Sequence[Thread],
    samples: Samples,
    metadata: Metadata,
    reasons: Column | None = None,
    *,
    literal_categories: bool = False,
) -> Selection:
    """All of a recording. Samples may come in any order, and the other tables may repeat rows."""
    validate(calls, threads, samples, metadata)
    calls, stack = mark_incomplete(with_encodable_names(calls), samples.stack, reasons)
    stack[stack == DROPPED_STACK] = len(calls.stacks)
    samples = replace(samples, stack=stack)
    if np.any(samples.time_ns[1:] < samples.time_ns[:-1]):
        samples = samples.take(np.argsort(samples.time_ns, kind="stable"))
    stack_category, categories = calls.stack_categories(literally=literal_categories)
    recording = Recording(
        [Thread(int(pid), int(tid), encodable(name)) for pid, tid, name in threads],
        samples,
        metadata._replace(command=encodable(metadata.command)),
        categories,
        np.append(stack_category, np.int32(0)),
    )
    calls, moved = generated.labelled(calls).deduplicated()
    return Selection(
        recording, calls, np.append(moved, np.int32(-1)), np.ones(len(threads), bool), slice(0, len(stack))
    )
