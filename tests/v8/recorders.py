"""Snapshots of Node: a parked stack checked against V8's own trace, and stepped code against its call graph."""

from functools import partial

import pyunwind
from pyunwind.snapshots import SnapshotWriter
from tests.support.runtimes import NODES, node
from tests.v8 import graph, stepping
from tests.v8.parked import parked

KEPT_STEPS = 400


def record_parked(version, path):
    with parked(node(version)) as program:
        writer = SnapshotWriter(program.pid)
        program.check(writer.add_threads()[program.tid])
        writer.save(path)


def record_steps(version, tier, path):
    """Keeps the instructions around each change of the innermost frames, where a frame is built or removed."""
    with stepping.held(version, stepping.TIERS[tier]) as tracee:
        writer, kept, before, since_change = SnapshotWriter(tracee.tid), set(), None, 0
        for registers, live in stepping.steps(tracee, pyunwind.attach(tracee.tid).unwind, tier, bursts=2, length=1500):
            top = live.frames[:1] and live.frames[0]
            since_change = 0 if not top or top.name != before else since_change + 1
            before = top and top.name
            if live.complete and since_change < 4 and top.pc not in kept and len(kept) < KEPT_STEPS:
                kept.add(top.pc)
                stack = writer.unwind(tracee.tid, registers)
                assert stack.complete
                assert graph.fault(stack.frames, stack.complete) is None
        writer.save(path)


RECORDERS = {
    **{f"x86_64/node{version}-parked": partial(record_parked, version) for version in NODES},
    "x86_64/node24-maglev": partial(record_steps, 24, "maglev"),
    "aarch64/node20-parked": partial(record_parked, 20),
    "aarch64/node20-baseline": partial(record_steps, 20, "baseline"),
}
