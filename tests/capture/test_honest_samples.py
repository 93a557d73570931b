"""Programs whose time is split in a known way are reported so."""

import os

import pytest

from pyunwind.recorder import Recorder
from pyunwind.runtimes import Unwinder
from pyunwind.target.live import LiveTarget
from tests.capture.support import record, shares
from tests.support.procfs import wait_for_sleepers
from tests.support.workloads import Workload, wait_until


@pytest.mark.parametrize("restrictions", ["", "no-perf"])
def test_deep_stacks_are_whole_and_get_their_share(restrictions):
    lines = record("-r", 1000, "--", *shares("deep"), cpu_ms=2000, restrictions=restrictions)
    assert lines.percent("minor") == pytest.approx(25, abs=3)
    assert {frames.count("descend") for frames, _ in lines.having("main", "minor")} == {10_000}
    assert lines.incomplete("minor") < lines.weight("minor") / 5


def test_nonblocking_never_stops_a_deep_thread_and_marks_its_stacks():
    lines = record("-r", 1000, "--nonblocking", "--", *shares("deep"), cpu_ms=300)
    assert lines.stats["stops"] == 0
    assert lines.weight("minor") == lines.weight("minor", "[incomplete: truncated]") > 0


def test_an_untouched_buffer_on_the_stack_needs_no_stops():
    lines = record("-r", 1000, "--", *shares("hole"), cpu_ms=500)
    assert lines.stats["stops"] == 0 and lines.percent("main", "hole", "major") > 50


def test_threads_that_live_2_ms_get_their_share():
    lines = record("--", *shares("short_lived"), cpu_ms=4000)
    assert lines.percent("short_thread") == pytest.approx(25, abs=3)


def test_threads_that_have_exited_go_with_their_samples_and_the_others_keep_their_ids():
    def period():
        before = recorder.counts()["samples"]
        wait_until(lambda: recorder.counts()["samples"] > before + 300)
        return recorder.take()

    with Workload(shares("short_lived")) as target, Recorder(target.pid, rate=1000) as recorder:
        tids = set()
        while len(tids) < 400:
            tids |= {thread.tid for thread in period().selection.recording.threads}
        main_thread = period().threads(target.pid)
        assert len(recorder._store._threads()) < 400
    names = {function.name for function in main_thread.functions(1000)}
    assert "major" in names and "short_thread" not in names


def test_system_call_time_appears_for_an_ordinary_user():
    lines = record("-r", 1000, "--", *shares("system_calls"), cpu_ms=1500, restrictions="nobody")
    assert lines.stats["perf"]
    kernel = lines.percent("read") if lines.stats["kernel_frames"] else lines.percent("[system calls]")
    assert kernel == pytest.approx(50, abs=8) and lines.percent("major") == pytest.approx(50, abs=8)


@pytest.mark.skipif(os.geteuid() != 0, reason="only a privileged user may sample the kernel")
def test_kernel_frames_stand_on_the_system_call():
    lines = record("-r", 1000, "--", *shares("system_calls"), cpu_ms=500)
    assert lines.percent("main", "system_calls", "read", "vfs_read") == pytest.approx(50, abs=8)


@pytest.mark.parametrize("restrictions", ["", "no-perf"])
def test_samples_add_up_to_the_cpu_time(restrictions):
    lines = record("-r", 500, "--", *shares("busy", 3), cpu_ms=1000, restrictions=restrictions)
    assert lines.total == lines.stats["samples"] == pytest.approx(500, rel=0.1)


def test_a_small_ring_accounts_for_every_sample_with_all_cores_busy():
    command = shares("busy", os.cpu_count())
    lines = record("-r", 1000, "--", *command, cpu_ms=2000, restrictions="nobody no-locked-memory")
    assert 0 < lines.stats["ring_bytes"] <= os.cpu_count() * 512 * 1024
    assert lines.total + lines.stats["lost"] == pytest.approx(2000, rel=0.1)


@pytest.mark.parametrize("restrictions", ["", "no-perf"])
def test_wall_time_is_all_there_for_a_thread_that_naps(restrictions):
    with Workload(shares("napping")) as target:
        lines = record("-p", target.pid, "-e", "wall", "-d", 1, restrictions=restrictions)
    assert lines.total + lines.stats["lost"] == pytest.approx(lines.stats["duration_ns"] / 1e7, abs=5)
    assert lines.weight("main", "nap") and lines.weight("main", "major")


def test_idle_threads_are_walked_once():
    with Workload(shares("idle", 2000)) as target:
        wait_for_sleepers(target.pid, 2000)
        lines = record("-p", target.pid, "-e", "wall", "-d", 0.5)
    assert lines.weight("idle_thread") == pytest.approx(2000 * lines.stats["duration_ns"] / 1e7, rel=0.2)
    assert lines.stats["walks"] < 2200


def test_a_thread_that_starts_later_is_sampled_under_its_name(tmp_path):
    with Workload(shares("late")) as target, Recorder(target.pid, rate=1000, samples_to_keep=20) as recorder:
        target.send()
        wait_until(lambda: recorder.counts()["samples"] >= 50)
        recorder.stop()
        recorder.wait()
        profile = recorder.take()
        replayed = Unwinder(LiveTarget(target.pid)).walker.walk(*recorder.kept_samples())
    assert "busy" in [thread.name for thread in profile.selection.recording.threads]
    assert profile.functions(1)[0].name == "major"
    assert len(replayed) == 20 and "busy_thread" in [frame.name for frame in replayed[-1].frames]
