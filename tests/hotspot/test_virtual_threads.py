from pathlib import Path

import pytest

import pyunwind
from tests.hotspot.jstack import java_frames
from tests.support.build import java_command
from tests.support.workloads import Workload, wait_until

CHAIN = ["Yielding.spin", "Yielding.leaf", *["Yielding.middle"] * 301, "Yielding.root", "java.lang.VirtualThread.run"]


def yielding(version, options):
    source = Path(__file__).with_name("Yielding.java")
    return Workload(java_command(source, version=version, options=options.split(), compiled_by=21))


def spinning_stack(process):
    return next((stack for stack in process.stacks().values() if "Yielding.spin" in dict(java_frames(stack))), None)


@pytest.mark.parametrize(
    ("version", "options"),
    [
        (21, "-Xbatch -Dcollect=true"),
        (21, "-Xint -XX:+UseParallelGC -Dcollect=true"),
        (21, "-XX:+UseZGC"),
        (25, "-Xbatch -XX:+UseCompactObjectHeaders -Dcollect=true"),
        (25, "-Xint -XX:+UseShenandoahGC -Dcollect=true"),
        (25, "-XX:+UseZGC -XX:TieredStopAtLevel=1"),
    ],
)
def test_frames_on_the_heap_lead_to_the_root_and_then_the_carrier(version, options):
    with yielding(version, options) as workload, pyunwind.attach(workload.pid) as process:
        stack = wait_until(lambda: spinning_stack(process))
    names = [name for name, _ in java_frames(stack)]
    assert stack.complete
    assert names[: len(CHAIN)] == CHAIN
    carrier = names[names.index("jdk.internal.vm.Continuation.enterSpecial") :]
    assert carrier[1:3] == ["jdk.internal.vm.Continuation.run", "java.lang.VirtualThread.runContinuation"]
    assert carrier[-1] == "java.util.concurrent.ForkJoinWorkerThread.run"


def test_a_chunk_that_zgc_may_have_moved_ends_the_stack_instead_of_misleading_it():
    with yielding(25, "-XX:+UseZGC -Dcollect=true") as workload, pyunwind.attach(workload.pid) as process:
        stack = wait_until(lambda: spinning_stack(process))
    names = [name for name, _ in java_frames(stack)][: len(CHAIN)]
    assert names == CHAIN[: len(names)]
    assert stack.reason == ("root" if names == CHAIN else "heap_frames")
