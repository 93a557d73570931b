"""Samples that are walked after the thread, and the collector, have moved on."""

from pathlib import Path

import pytest

import pyunwind
from tests.support.runtimes import NODES, node
from tests.support.workloads import Workload, wait_until
from tests.v8 import graph
from tests.v8.profiles import stacks_of

CHURN = Path(__file__).with_name("churn.js")


def record_until(pid, is_enough):
    """However little of the machine the program gets."""
    stacks = []

    def record_more():
        stacks.extend(stacks_of(pyunwind.attach(pid).record(duration=0.7, rate=1000)))
        return is_enough(stacks)

    wait_until(record_more)
    return stacks


@pytest.mark.parametrize("version", NODES)
def test_no_sample_is_wrong_while_the_collector_compacts(version):
    def is_enough(stacks):
        return sum(it.weight for it in stacks if not it.marker and len(graph.own_frames(it.frames)) > 3) >= 200

    with Workload([node(version), "--stress-compaction", graph.SCRIPT, 1, "gc"]) as workload:
        stacks = record_until(workload.pid, is_enough)
    assert {graph.fault(it.frames, not it.marker) for it in stacks} == {None}


def pairs_in(stack):
    return [int(frame.name[6:]) for frame in stack.frames if frame.name.startswith(("inner_", "outer_"))]


@pytest.mark.parametrize("version", [NODES[0], NODES[-1]])
def test_a_function_is_never_named_after_the_next_one_at_its_address(version):
    def is_enough(stacks):
        return len({number for it in stacks if not it.marker for number in pairs_in(it)}) >= 5

    with Workload([node(version), CHURN, 40]) as workload:
        stacks = record_until(workload.pid, is_enough)
    for stack in stacks:
        depth = sum(frame.name == "descend" for frame in stack.frames) - 1
        assert stack.marker or {number % 16 for number in pairs_in(stack)} <= {depth}
