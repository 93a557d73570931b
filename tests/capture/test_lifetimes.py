"""Start-up, exec, exit and child processes."""

import gc
import os
import random
import signal
import time
import weakref

import pytest

import pyunwind
from pyunwind.errors import NoSuchProcessError
from tests.capture.support import PROGRAMS, record, shares, wait_until_sampling
from tests.hotspot.programs import parked
from tests.support.build import compile_c, java_command
from tests.support.collapsed import Lines
from tests.support.procfs import children, let_run
from tests.support.workloads import ROOT, Workload, pyunwind_command, wait_until


def twin(*renames):
    """The same code at the same addresses as its twins, under other names."""
    return str(compile_c(PROGRAMS / "shares.c", "-no-pie", *renames))


def test_the_samples_of_a_brief_command_are_all_named():
    lines = record("-r", 2000, "--", *shares("brief", 20_000))
    assert lines.weight("main", "brief", "major") >= 36


@pytest.mark.parametrize("restrictions", ["", "no-perf"])
def test_samples_before_an_exec_are_never_named_by_the_next_program(restrictions):
    first = [twin("-Dmajor=wrong_after"), "then_exec", 100_000]
    second = [twin("-Dminor=wrong_before"), "brief", 100_000]
    lines = record("-r", 1000, "--", *first, *second, restrictions=restrictions)
    assert not lines.weight("wrong_before") and not lines.weight("wrong_after")
    # A stop can only be taken while we are running, but perf misses nothing.
    least = 1 if restrictions else 95
    assert lines.weight("main", "then_exec", "minor") >= least and lines.weight("main", "brief", "major") >= least


@pytest.mark.parametrize("restrictions", ["", "no-perf"])
def test_the_copy_of_ourselves_that_becomes_the_command_is_never_sampled(restrictions):
    lines = record("-r", 10_000, "-e", "wall", "--", *shares("brief", 100_000), restrictions=restrictions)
    assert lines.weight("brief") and not lines.weight("Py_RunMain")


@pytest.mark.parametrize("flags, expected", [([], 0), (["--subprocesses"], 200)])
def test_children_are_followed_on_request(flags, expected):
    lines = record("-r", 1000, *flags, "--", *shares("children", 10, *shares("brief", 20_000)))
    assert lines.weight("main", "brief", "major") == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("restrictions", ["", "no-perf"])
def test_children_from_before_the_recording_are_followed(restrictions):
    with Workload(shares("children", 1, *shares("busy", 1))) as target:
        target.expect("ready")
        lines = record("-p", target.pid, "-s", "-d", 0.5, "-r", 1000, restrictions=restrictions)
    assert lines.percent("busy_thread") > 90


def test_attaching_at_any_moment_of_a_short_life_is_right_or_says_that_it_has_gone():
    moments = random.Random(1)
    command = [twin("-Dmajor=wrong_after"), "then_exec", 8000, twin("-Dminor=wrong_before"), "brief"]
    names = set()
    # On a busy machine every short life may be over before we attach, so the last two are longer.
    for turn, microseconds in enumerate([8000] * 40 + [1_000_000] * 2):
        with Workload([*command, microseconds], ready=None) as target:
            time.sleep(moments.uniform(0, 0.02))
            try:
                with pyunwind.attach(target.pid) as process:
                    if turn % 2:
                        names |= {row.name for row in process.record(rate=2000).functions()}
                    else:
                        names |= {frame.name for stack in process.stacks().values() for frame in stack.frames}
            except NoSuchProcessError:
                pass
    assert names and not names & {"wrong_before", "wrong_after"}


def test_recordings_and_dumps_leave_no_descriptor_thread_or_helper_behind():
    def held():
        gc.collect()
        return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task")), sorted(children(os.getpid()))

    def use(pid):
        with pyunwind.attach(pid) as process:
            assert process.stacks() and process.record(0.2, 1000, event="wall").total

    with Workload(shares("deep")) as target:
        use(target.pid)
        before = held()
        use(target.pid)
        wait_until(lambda: all(now <= then for now, then in zip(held(), before, strict=True)), timeout=10)


def test_a_jvm_is_recorded_from_its_start_with_exact_inlining(tmp_path):
    source = tmp_path / "Brief.java"
    source.write_text("""class Brief {
        static volatile long sum;
        static void work() { for (int i = 0; i < 50_000_000; i++) sum += i; }
        public static void main(String[] words) { Thread.currentThread().setName("a name of many letters"); work(); }
    }""")
    lines = record("-r", 1000, "--", *java_command(source))
    assert "added -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints" in lines.stderr
    assert lines.weight("Threads::create_vm") and lines.weight("JavaMain", "Brief.main", "Brief.work")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, None])
def test_every_ending_leaves_a_whole_file(tmp_path, ending):
    output = tmp_path / "out.collapsed"
    with Workload(shares("busy", 1)) as target:
        command = pyunwind_command("record", target.pid, "-r", 1000, "-o", output)
        with Workload(command, ready=None, cwd=ROOT) as recorder:
            wait_until_sampling(recorder.pid)
            let_run(target.pid, 0.1)
            os.kill(recorder.pid if ending else target.pid, ending or signal.SIGKILL)
            assert recorder.popen.wait(60) == 0
    assert Lines(output).weight("busy_thread", "major") >= 80


def test_samples_lost_while_we_are_stopped_are_counted(tmp_path):
    with Workload(shares("busy", 1)) as target:
        command = pyunwind_command("record", target.pid, "-r", 4000, "-o", tmp_path / "out.collapsed", "--stats", "-")
        with Workload(command, ready=None, cwd=ROOT) as recorder:
            wait_until_sampling(recorder.pid)
            os.kill(recorder.pid, signal.SIGSTOP)
            let_run(target.pid, 0.5)
            target.end()
            os.kill(recorder.pid, signal.SIGCONT)
            lost = int(recorder.expect('  "lost"').split()[1].rstrip(","))
    assert lost > 0 and lost + Lines(tmp_path / "out.collapsed").total >= 1900


def test_a_dropped_process_frees_its_walker_without_a_garbage_collection():
    with parked(17, threads=1) as target:
        gc.disable()
        try:
            with pyunwind.attach(target.pid) as process:
                assert process.dump()
                parts = [process.unwinder.walker, *process.unwinder.runtimes, *process.unwinder.modules]
            parts = list(map(weakref.ref, parts))
            del process
            assert [part() for part in parts if part()] == []
        finally:
            gc.enable()
