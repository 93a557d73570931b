"""Code goes unchecked between full collections, so each of those must be noticed."""

import os
import platform
import signal
import time
from pathlib import Path

import pytest

import pyunwind
from pyunwind._core import ffi, lib
from pyunwind.capture.stacks import Capture, Capturer
from pyunwind.runtimes import Unwinder
from pyunwind.runtimes.v8 import V8
from pyunwind.runtimes.v8.collector import describe_collector
from pyunwind.target.live import LiveTarget
from tests.support.procfs import states
from tests.support.runtimes import NODES, node
from tests.support.workloads import Workload, wait_until
from tests.v8.parked import reader_of

SUCCESSORS = Path(__file__).with_name("successors.js")
FLAGS = ["--expose-gc", "--no-compilation-cache", "--always-sparkplug"]
LOOKS = 6
"""Enough for a walker to settle after a collection, and to trust what it has read."""
LOOKS_UNTIL_WATCHED = 40


@pytest.mark.parametrize("version", NODES)
def test_the_collectors_counters_are_found(version):
    with Workload([node(version), *FLAGS, SUCCESSORS]) as workload:
        unwinder = Unwinder(LiveTarget(workload.pid))
        (v8,) = (runtime for runtime in unwinder.runtimes if isinstance(runtime, V8))
        layout = describe_collector(v8.target, v8.module)
        assert (layout is not None) == (v8.target.arch.name == "x86_64")
        assert not layout or v8.target.memory.number(layout["isolate_count"], 4) == 1


@pytest.mark.parametrize("version", NODES)
@pytest.mark.parametrize(("place", "pairs"), [("main", 20), ("worker", 8), ("stripped", 10)])
def test_a_function_that_was_trusted_does_not_lend_its_name_to_its_successor(version, place, pairs, monkeypatch):
    if place == "stripped":
        monkeypatch.setattr("pyunwind.runtimes.v8.collector.MARK_COMPACT", "no such symbol")
    with Workload([node(version), *FLAGS, SUCCESSORS, place]) as workload:
        process = pyunwind.attach(workload.pid)
        for number in range(pairs):
            tid = wait_until(lambda: reader_of(workload.pid))
            (thread,) = (thread for thread in process.threads() if thread.tid == tid)
            for stack in (thread.stack() for _ in range(LOOKS)):
                found = [frame.name for frame in stack.frames if frame.name.startswith(("inner_", "outer_"))]
                assert stack.complete, stack.reason
                assert found == [f"inner_{number:06}", f"outer_{number:06}"]
            workload.send()
            workload.expect("ready")


def stopped_capture(pid, walker):
    """With all the registers, which only a thread that a signal has stopped gives."""
    capture = Capture(pid, wait_until(lambda: reader_of(pid)), walker)
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: set(states(pid)) == {"T"})
    with ffi.gc(lib.pu_stopper_create(), lib.pu_stopper_destroy) as stopper:
        Capturer(pid, walker, stopper)._stop([capture])
    os.kill(pid, signal.SIGCONT)
    return capture


@pytest.mark.skipif(platform.machine() != "x86_64", reason="collections are only seen on x86-64")
@pytest.mark.parametrize("version", NODES)
def test_a_successor_that_is_found_late_in_a_batch_takes_the_old_name_from_earlier_samples(version):
    with Workload([node(version), *FLAGS, SUCCESSORS]) as workload:
        unwinder, before_last_look = Unwinder(LiveTarget(workload.pid)), 0
        for number in range(10):
            capture = stopped_capture(workload.pid, unwinder.walker)
            # The first sample is too close to the last look to have its closures asked. The others are held.
            times, before_last_look = [before_last_look], time.monotonic_ns()
            for look in range(LOOKS if number else LOOKS_UNTIL_WATCHED):
                samples = ffi.new("pu_sample[]", [capture.pointer.sample] * (2 + look))
                for sample in samples:
                    sample.time_ns = times.pop(0) if times else 0
                stacks = unwinder.walker.walk(samples, len(samples))
                found = {f.name for stack in stacks for f in stack.frames if f.name.startswith(("inner_", "outer_"))}
                assert found == {f"inner_{number:06}", f"outer_{number:06}"}
            workload.send()
            workload.expect("ready")
