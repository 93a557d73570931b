"""The stacks of a profile, as frames again."""

from typing import NamedTuple

import numpy as np

from pyunwind.frames import Frame
from pyunwind.tables.assembly import INCOMPLETE_PREFIX
from pyunwind.tables.columns import KINDS


class Sampled(NamedTuple):
    frames: list[Frame]
    """Youngest first. In place of a pc, each has the first line of its function."""
    marker: str
    """Why the stack is incomplete, or empty."""
    weight: float


def stacks_of(profile):
    calls, samples = profile.selection.calls, profile.samples
    functions = calls.functions.take(calls.frames.function)
    rows = zip(
        functions.name, calls.frames.kind.tolist(), functions.language, functions.category, functions.file,
        calls.frames.line.tolist(), functions.start_line.tolist(), calls.frames.approximate.tolist(), strict=True,
    )  # fmt: skip
    frames = [
        Frame(name, KINDS[kind], language, category, None, file, line or None, first_line, None, approximate)
        for name, kind, language, category, file, line, first_line, approximate in rows
    ]
    parents, frame_of = calls.stacks.parent.tolist(), calls.stacks.frame.tolist()
    weights = np.bincount(samples.stack, samples.weight)
    for leaf in np.flatnonzero(weights).tolist():
        stack, row = [], leaf
        while row >= 0:
            stack.append(frames[frame_of[row]])
            row = parents[row]
        marker = stack.pop().name if stack[-1].name.startswith(INCOMPLETE_PREFIX) else ""
        yield Sampled(stack, marker, float(weights[leaf]))
