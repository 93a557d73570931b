"""dump and record on a live AArch64 JVM. `python -m tests.rig` runs these in its guest."""

import json
import platform
from itertools import pairwise

import pytest

import pyunwind
from tests.hotspot.jstack import java_frames, jstack
from tests.hotspot.programs import parked, waiters
from tests.stepping import jvm
from tests.support.bytecode import CallGraph
from tests.support.collapsed import Lines
from tests.support.procfs import schedstats
from tests.support.runtimes import JDKS, jdk
from tests.support.workloads import Workload, run_pyunwind

pytestmark = pytest.mark.skipif(platform.machine() != "aarch64", reason="needs an AArch64 kernel")


@pytest.mark.parametrize("version", JDKS)
def test_parked_threads_are_unwound_without_their_link_register_and_never_woken(version):
    with parked(version, "-Xbatch", threads=14, depth=6) as workload, pyunwind.attach(workload.pid) as process:
        expected = jstack(version, workload.pid)
        tids = [thread.tid for thread in waiters(process)]
        # A thread that contends for a monitor wakes itself now and then.
        still = [tid for tid in tids if expected[tid].state != "BLOCKED"]
        before = schedstats(workload.pid, still)
        stacks = process.stacks(tids, nonblocking=True)
        dumped = json.loads(run_pyunwind("dump", workload.pid, "--json").stdout)["threads"]
        assert schedstats(workload.pid, still) == before
    assert len(stacks) == 14
    for tid, stack in stacks.items():
        assert stack.complete, stack
        assert java_frames(stack) == expected[tid].frames
    assert [thread for thread in dumped if not thread["complete"]] == []


@pytest.mark.parametrize(("version", "flags"), [(8, []), (17, []), (25, ["-XX:UseBranchProtection=pac-ret"])])
def test_recording_has_only_calls_that_the_bytecode_makes(version, flags, tmp_path):
    folder, output = jvm.built(version, "aarch64"), tmp_path / "profile.collapsed"
    options = jvm.driver_flags(version, folder, "aarch64", tmp_path / "log")
    with Workload([jdk(version) / "bin/java", *options, *flags, "Driver", 0, "Calls", "Heap"]) as workload:
        workload.popen.stdin.write(b"!")
        run_pyunwind("record", "-p", workload.pid, "-d", 8, "-r", 200, "-o", output)
    graph = CallGraph((folder / "listing").read_text())
    stacks = Lines(output).stacks
    assert sum(count for names, count in stacks if "Driver.main" in names) > 100
    allowed = ("[incomplete: deoptimizing]", "[incomplete: code_changed]", "[incomplete: not_captured]")
    assert [names for names, _ in stacks if names[0].startswith("[incomplete") and names[0] not in allowed] == []
    for names, _ in stacks:
        for caller, callee in pairwise(names):
            assert not (graph.knows(caller) and graph.knows(callee)) or graph.allows(caller, None, callee), names
