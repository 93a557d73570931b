"""Every instruction, prologues and epilogues too, against the call graph that graph.js declares."""

import pytest

import pyunwind
from tests.support.runtimes import NODES
from tests.v8 import graph, stepping

CASES = [(version, tier) for version in NODES for tier in stepping.tiers_of(version)]


@pytest.mark.parametrize(("version", "tier"), CASES)
def test_no_instruction_gives_a_wrong_stack(version, tier):
    with stepping.held(version, stepping.TIERS[tier]) as tracee:
        process = pyunwind.attach(tracee.tid)
        stacks = [stack for _, stack in stepping.steps(tracee, process.unwind, tier, bursts=3, length=1000)]
    assert {graph.fault(stack.frames, stack.complete) for stack in stacks} == {None}
    kinds = {frame.kind for stack in stacks for frame in graph.own_frames(stack.frames)}
    assert {"interpreter": "interpreted", "baseline": "compiled"}.get(tier, "inlined") in kinds
    # A burst may meet a deoptimization or a change of tier, during which the frames are being rewritten.
    settled = [stack for stack in stacks if stack.frames and not graph.is_changing_tier(stack.frames)]
    assert {(stack.reason, stack.frames[-1].name) for stack in settled if not stack.complete} == set()
