"""JVMs on which tools that go through the attach mechanism, or through files on disk, give up."""

import os
import shutil
import signal
import subprocess

import pytest

import pyunwind
from tests.dump.programs import SMALL_AND_STEADY, check_states
from tests.hotspot.jstack import java_frames
from tests.hotspot.programs import (
    HERE,
    copy_of_libjvm,
    embedder,
    expected_names,
    libjvm,
    libjvm_without_a_field,
    parked,
    waiters,
)
from tests.support.build import java_command
from tests.support.procfs import children, state_of, states
from tests.support.workloads import Workload, run_pyunwind, wait_until

DEPTH = 20


def assert_waiters_are_whole(pid):
    with pyunwind.attach(pid) as process:
        threads, stacks = waiters(process), process.stacks()
    assert {thread.name for thread in threads} == expected_names(7)
    for thread in threads:
        names = [name for name, _ in java_frames(stacks[thread.tid])]
        assert stacks[thread.tid].complete
        assert names.count("Parked.descend") + names.count("Parked.small") == DEPTH + 1


def test_a_stopped_jvm_with_attach_disabled_is_dumped_and_stays_stopped():
    with parked(17, "-XX:+DisableAttachMechanism", "-XX:-UsePerfData", threads=7, depth=DEPTH) as workload:
        os.kill(workload.pid, signal.SIGSTOP)
        wait_until(lambda: set(states(workload.pid)) == {"T"})
        assert_waiters_are_whole(workload.pid)
        assert state_of(workload.pid) == "T"


def test_the_thread_that_holds_up_a_safepoint_is_shown():
    options = ["-XX:+UseParallelGC", "-XX:-TieredCompilation", "-Xbatch"]
    with Workload(java_command(HERE / "Stuck.java", options=options)) as workload:
        process = pyunwind.attach(workload.pid)

        def names_by_thread():
            stacks = process.stacks()
            found = {thread.name: [frame.name for frame in stacks[thread.tid].frames] for thread in process.threads()}
            return "SafepointSynchronize::begin" in found["VM Thread"] and "Stuck.culprit" in found["culprit"] and found

        found = wait_until(names_by_thread)
    assert "java.lang.Thread.run" in found["culprit"]
    assert "java.lang.Runtime.gc" in found["main"]


def test_a_jdk_that_was_upgraded_on_disk(tmp_path):
    copy, options = copy_of_libjvm(17, tmp_path)
    with parked(17, *options, threads=7, depth=DEPTH) as workload:
        copy.unlink()
        shutil.copy(libjvm(21), copy)
        assert_waiters_are_whole(workload.pid)


@pytest.mark.parametrize("version", [17, 25])
def test_a_stripped_libjvm(version, tmp_path):
    copy, options = copy_of_libjvm(version, tmp_path)
    subprocess.run(
        ["strip", "--remove-section=.note.gnu.build-id", "--remove-section=.gnu_debuglink", copy], check=True
    )
    with parked(version, *options, threads=7, depth=DEPTH) as workload:
        assert_waiters_are_whole(workload.pid)


def test_a_missing_field_is_named_and_native_frames_still_work(tmp_path):
    _, options = libjvm_without_a_field(tmp_path)
    with parked(17, *options, threads=1) as workload:
        done = run_pyunwind("dump", workload.pid)
    assert done.stderr.count("nmethod::_scopes_pcs_offset") == 1
    assert "Unsafe_Park" in done.stdout
    assert "Parked.descend" not in done.stdout


def test_a_jvm_that_another_program_loads_after_we_attach():
    with embedder(libjvm(17)) as workload, pyunwind.attach(workload.pid) as process:
        assert process.stacks()[workload.pid].complete
        workload.send()
        workload.expect("ready")
        stack = wait_until(lambda: "sleep" in str(found := process.stacks()[workload.pid]) and found)
    names = [frame.name for frame in stack.frames]
    assert stack.complete
    assert names.index("Parked.main") < names.index("run_java") < names.index("main")


def test_a_jvm_in_its_own_pid_mount_and_user_namespaces():
    command = java_command(HERE.parent / "dump" / "States.java", 3, options=[*SMALL_AND_STEADY, "-XX:-UsePerfData"])
    with Workload(["unshare", "-rmpf", "--mount-proc", "--kill-child", *command]) as workload:
        [pid] = children(workload.pid)
        wait_until(lambda: set(states(pid)) == {"S"})
        with pyunwind.attach(pid) as process:
            threads = process.dump()
    check_states([stack for _, stack in threads])
    assert "Reference Handler" in [thread.name for thread, _ in threads]
