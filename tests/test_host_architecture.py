"""What depends on the host's architecture, with no compiler needed, so that the emulated AArch64 guest can run it."""

import sys

import pytest

import pyunwind
from tests.allocations.recording import record_allocations, totals
from tests.dump.cores import kernel_core
from tests.support.procfs import wait_for_sleepers
from tests.support.workloads import Workload

WAITS = "import sys\ndef waiting():\n    print('ready', flush=True)\n    sys.stdin.read()\nwaiting()"
LEAKS = "import os\ndef leak(): return [bytearray(1 << 20) for _ in range(40)]\nkept = leak()\nos._exit(0)"


def test_a_core_has_this_architectures_registers(tmp_path):
    with Workload([sys.executable, "-c", WAITS], cwd=tmp_path) as workload:
        wait_for_sleepers(workload.pid, 1)
        core = kernel_core(workload, tmp_path)
    [(thread, stack)] = pyunwind.load(core).dump()
    assert (thread.tid, stack.reason) == (workload.pid, "root")
    assert [frame.name for frame in stack.frames if frame.language == "python"] == ["waiting", "<module>"]


def test_the_allocation_hook_hands_over_registers_and_waits_for_frames_on_a_heap(tmp_path):
    profile, stats = record_allocations(tmp_path, [sys.executable, "-c", LEAKS], 16384)
    assert totals(profile)["leak"] == pytest.approx(40 << 20, rel=0.01)
    assert stats["incomplete"] == 0
