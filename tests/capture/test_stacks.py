"""One stack of each thread, whatever state it is in."""

import json
import os
import signal
import subprocess

import pytest

import pyunwind
from tests.capture.support import dump, record, run, shares
from tests.support.build import java_command
from tests.support.procfs import children, states, task_files, wait_for_sleepers
from tests.support.workloads import Workload, run_pyunwind, wait_until


def named(threads, function):
    return [thread for thread in threads if function in thread["names"]]


@pytest.mark.parametrize("flags, restrictions", [([], ""), (["--nonblocking"], "no-ptrace"), ([], "no-ptrace")])
def test_running_and_blocked_threads_are_whole(flags, restrictions):
    with Workload(shares("busy", 3)) as target:
        wait_until(lambda: list(task_files(target.pid, "comm").values()).count("busy\n") == 3)
        wait_for_sleepers(target.pid, 1)
        threads, stderr = dump(target.pid, *flags, restrictions=restrictions)
    assert [thread["complete"] for thread in threads] == [True] * 4
    assert (len(named(threads, "busy_thread")), len(named(threads, "idle_thread")), stderr) == (3, 1, "")


@pytest.mark.parametrize("restrictions", ["", "no-perf"])
def test_blocked_threads_are_never_woken(restrictions):
    with Workload(shares("idle", 50)) as target:
        wait_for_sleepers(target.pid, 50)
        before = task_files(target.pid, "schedstat")
        threads, _ = dump(target.pid)
        lines = record("-p", target.pid, "-e", "wall", "-d", 0.3, restrictions=restrictions)
        after = task_files(target.pid, "schedstat")
    assert [tid for tid in before if before[tid] != after[tid]] == [target.pid]
    assert len(named(threads, "idle_thread")) == 50
    assert lines.percent("idle_thread") == pytest.approx(100 * 50 / 51, abs=0.5)
    assert not lines.incomplete("idle_thread")


def test_a_dump_that_is_flooded_with_samples_writes_nothing_to_its_standard_input(tmp_path):
    # Samples pile up while the main thread is held up in its wait for them.
    held_up = ["strace", "-o", os.devnull, "-e", "trace=?poll,ppoll", "-e", "inject=?poll,ppoll:delay_exit=300ms"]
    with Workload(shares("bulky", 2)) as target, open(tmp_path / "input", "w+b") as file:
        run_pyunwind("dump", target.pid, "--nonblocking", stdin=file, prefix=held_up)
    assert (tmp_path / "input").read_bytes() == b""


def test_a_blocked_stack_of_10000_frames_is_whole():
    with Workload(shares("deep_asleep")) as target, pyunwind.attach(target.pid) as process:
        wait_for_sleepers(target.pid, 1)
        stack = process.threads()[0].stack()
        lines = record("-p", target.pid, "-e", "wall", "-d", 0.5, "-r", 1000)
    assert stack.complete and [frame.name for frame in stack.frames].count("descend") == 10_000
    assert [frames.count("descend") for frames, _ in lines.stacks] == [10_000]


def test_a_stack_goes_on_under_a_handler_with_its_own():
    with Workload(shares("other_stack")) as target:
        wait_for_sleepers(target.pid, 1)
        (thread,), _ = dump(target.pid)
    assert thread["complete"] and {"on_signal", "other_stack", "main"} <= set(thread["names"])


def test_a_stopped_jvm_is_whole_and_stays_stopped(tmp_path):
    source = tmp_path / "Spinner.java"
    source.write_text("""class Spinner {
        static volatile long turns;
        static void spin() { for (;;) if (++turns == 1000) System.out.println("ready"); }
        public static void main(String[] words) { spin(); }
    }""")
    # The interpreter's frames need registers that procfs does not give.
    with Workload(java_command(source, options=["-Xint", "-XX:+DisableAttachMechanism"])) as target:
        os.kill(target.pid, signal.SIGSTOP)
        wait_until(lambda: set(states(target.pid)) == {"T"})
        threads, _ = dump(target.pid)
        lines = record("-p", target.pid, "-e", "wall", "-d", 0.2)
        wait_until(lambda: set(states(target.pid)) == {"T"})
    assert [thread["complete"] for thread in named(threads, "Spinner.spin")] == [True]
    assert lines.weight("Spinner.spin") and not lines.incomplete("Spinner.spin")


def test_uninterruptible_sleep_does_not_hang_us():
    with Workload(shares("uninterruptible")) as target:
        wait_until(lambda: states(target.pid) == ["D"])
        (thread,), _ = dump(target.pid)
        lines = record("-p", target.pid, "-e", "wall", "-d", 0.2, restrictions="no-perf")
    assert "uninterruptible" in thread["names"] and lines.percent("uninterruptible") == 100


def test_a_target_under_a_debugger_is_sampled_by_perf_or_the_debugger_is_named():
    with Workload(["strace", "-f", "-e", "trace=none", *shares("deep")], stderr=subprocess.DEVNULL) as tracer:
        [pid] = children(tracer.pid)
        (thread,), _ = dump(pid)
        lines = record("-p", pid, "-d", 0.5, "-r", 1000)
        refusal = run("record", pid, "-o", "-", "-f", "raw", restrictions="no-perf", status=1).stderr
    assert thread["frames"] and lines.total
    assert f"strace (pid {tracer.pid}) is tracing it" in refusal


def test_a_process_whose_first_thread_has_exited_is_whole():
    with Workload(shares("leaderless")) as target:
        wait_until(lambda: "Z" in states(target.pid))
        (thread,), _ = dump(target.pid)
        lines = record("-p", target.pid, "-d", 0.5, "-r", 1000)
    assert thread["complete"] and lines.percent("busy_thread") > 95


def test_the_id_of_a_thread_stands_for_its_process():
    with Workload(shares("busy", 1)) as target:
        tid = max(task_files(target.pid, "comm").keys() - {target.pid})
        assert json.loads(run("dump", tid, "--json").stdout)["pid"] == target.pid
        assert record("-p", tid, "-d", 0.3, "-e", "wall").weight("main", "idle_thread")
