"""Dumps of live JVMs agree with what the JVM says of itself."""

import pytest

import pyunwind
from tests.hotspot.jstack import java_frames, jstack
from tests.hotspot.programs import (
    expected_names,
    parked,
    waiters,
)
from tests.support.procfs import schedstats
from tests.support.runtimes import JDKS


def assert_agrees_with_jstack(version, pid, count):
    expected = jstack(version, pid)
    with pyunwind.attach(pid) as process:
        threads, stacks = waiters(process), process.stacks()
    assert {thread.name for thread in threads} == expected_names(count)
    for thread in threads:
        assert java_frames(stacks[thread.tid]) == expected[thread.tid].frames
        assert thread.state == expected[thread.tid].state
    assert [stack for stack in stacks.values() if not stack.complete] == []
    return [stacks[thread.tid] for thread in threads]


@pytest.mark.parametrize("version", JDKS)
def test_frames_lines_names_and_states_are_those_of_jstack(version):
    with parked(version, "-Xbatch") as workload:
        stacks = assert_agrees_with_jstack(version, workload.pid, 21)
    assert {frame.kind for stack in stacks for frame in stack.frames} >= {
        "interpreted",
        "compiled",
        "inlined",
        "native",
    }
    for stack in stacks:
        names = [frame.name for frame in stack.frames]
        assert (
            names.index("java.lang.Thread.run")
            < names.index("JavaCalls::call_helper")
            < names.index("JavaThread::thread_main_inner")
        )


@pytest.mark.parametrize(
    ("version", "options"),
    [
        (8, "-XX:+UseParallelGC -XX:-TieredCompilation"),
        (11, "-XX:+UseSerialGC -XX:-UseCompressedOops -XX:-CompactStrings"),
        (17, "-XX:+UseZGC -XX:+PreserveFramePointer"),
        (17, "-XX:+UseShenandoahGC -Xint"),
        (21, "-XX:+UseZGC -XX:TieredStopAtLevel=1"),
        (21, "-XX:+UseZGC -XX:+ZGenerational"),
        (25, "-XX:+UseZGC"),
        (25, "-XX:+UseCompactObjectHeaders"),
    ],
)
def test_other_collectors_and_modes(version, options):
    with parked(version, *options.split(), threads=8) as workload:
        assert_agrees_with_jstack(version, workload.pid, 8)


def test_200_waiting_threads_give_every_frame_and_are_not_woken():
    with parked(17, threads=200, depth=50) as workload, pyunwind.attach(workload.pid) as process:
        threads = waiters(process)
        # A thread that contends for a monitor wakes itself now and then.
        still = [thread.tid for thread in threads if thread.state != "BLOCKED"]
        before = schedstats(workload.pid, still)
        stacks = process.stacks()
        assert schedstats(workload.pid, still) == before
    assert (len(threads), len(still)) == (200, 171)
    for thread in threads:
        recursion = [frame for frame in stacks[thread.tid].frames if frame.name in ("Parked.descend", "Parked.small")]
        assert (len(recursion), stacks[thread.tid].complete) == (51, True)


def test_the_main_thread_goes_through_the_launcher_to_its_start():
    with parked(17, threads=0) as workload, pyunwind.attach(workload.pid) as process:
        (main,) = [thread for thread in process.threads() if thread.name == "main"]
        stack = main.stack()
    names = [frame.name for frame in stack.frames]
    assert stack.complete
    assert names.index("Parked.main") < names.index("jni_CallStaticVoidMethod") < names.index("JavaMain")
    assert stack.frames[names.index("Parked.main")].file == "Parked.java"
    assert stack.frames[names.index("jni_CallStaticVoidMethod")].category == "JVM"
