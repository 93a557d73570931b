"""When samples stop waiting for their batch. Haste lasts 2 s at most, so a test that is held up tries again."""

import os
import signal
import time

import pytest

import pyunwind
from pyunwind._core import lib
from pyunwind._core.samples import Sample, walk_samples
from pyunwind.recorder import Recorder
from tests.capture.support import shares
from tests.hotspot.programs import parked
from tests.support.workloads import Workload, wait_until

TRIES = 20
CUTS = 20
"""Enough for the longest haste."""


def hurries(walker):
    return lib.pu_walker_patience_ns(walker.pointer) == 0


def recorder_hurries_once(pid, condition):
    with Recorder(pid, rate=1000) as recorder:
        wait_until(lambda: condition(recorder.stats()))
        assert recorder.stats()["perf"]
        return recorder._in_turn(lambda: hurries(recorder.programs.by_pid[pid].walker))


def test_samples_stop_waiting_once_a_thread_is_too_deep_for_perf():
    with Workload(shares("deep")) as target:
        assert any(recorder_hurries_once(target.pid, lambda stats: stats["stops"]) for _ in range(TRIES))


def test_samples_that_perf_copies_whole_keep_waiting():
    with Workload(shares("busy", 1)) as target:
        assert not recorder_hurries_once(target.pid, lambda stats: stats["walks"] > 50)


def haste_after_each_batch(pid):
    """Of whole stacks, then of cut ones, of whole ones, and of cut ones again."""
    with pyunwind.attach(pid) as process:
        walker = process.unwinder.walker
        # The last bytes that the JVM has committed for code hold none, as if it had been freed.
        heap = next(mapping for mapping in process.target.mappings() if mapping.permissions == "rwxp")
        in_freed_code = Sample(pid, {"rip": heap.end - 64, "rsp": 4096, "pc": heap.end - 64, "sp": 4096})
        haste = []
        for _ in range(2):
            assert process.stacks([pid])[pid].complete
            haste.append(hurries(walker))
            assert {stack.reason for stack in walk_samples(walker, [in_freed_code] * CUTS)} == {"code_changed"}
            haste.append(hurries(walker))
        return haste


def test_samples_stop_waiting_only_when_a_second_batch_finds_its_code_changed():
    with parked(17, "-Xint", threads=1) as jvm:
        for _ in range(TRIES):
            *before, after = haste_after_each_batch(jvm.pid)
            assert not any(before)
            if after:
                break
    assert after


@pytest.mark.parametrize("version", [11, 25])
def test_a_jvm_is_only_asked_about_freed_code_once_its_vm_thread_has_run(version, monkeypatch):
    # Samples wait long enough to be asked for only in an old process.
    monkeypatch.setattr(pyunwind.recorder, "_age_ns", lambda pid: 3600 * 10**9)
    with parked(version, "-Xint", threads=1) as jvm, Recorder(jvm.pid, rate=1000) as recorder:

        def stir():
            os.kill(jvm.pid, signal.SIGCONT)
            time.sleep(0.001)
            os.kill(jvm.pid, signal.SIGSTOP)

        def growth_after(action):
            before = recorder.stats()
            action()
            time.sleep(0.3)
            after = recorder.stats()
            return {key for key in ("walks", "walk_ns") if after[key] > before[key]}

        wait_until(lambda: stir() or recorder.stats()["walks"])
        wait_until(lambda: not growth_after(lambda: None))
        assert wait_until(lambda: growth_after(stir) == {"walk_ns"})
