import re

import pyunwind
from tests.hotspot.programs import parked, waiters
from tests.support.workloads import run_pyunwind


def test_each_frame_says_how_it_was_unwound_live_and_from_a_snapshot(tmp_path):
    with parked(17, "-Xbatch", threads=15) as workload, pyunwind.attach(workload.pid) as process:
        thread = waiters(process)[-1]
        frames = thread.stack().frames
        live = run_pyunwind("explain", workload.pid, "--thread", thread.tid).stdout
        process.save(tmp_path / "saved")
        assert "no thread 1;" in run_pyunwind("explain", workload.pid, "--thread", 1, status=1).stderr
    replayed = run_pyunwind("explain", tmp_path / "saved", "--thread", thread.tid).stdout
    assert re.findall(r"(?:pc|=>) 0x.*", replayed) == re.findall(r"(?:pc|=>) 0x.*", live)
    physical = [frame for frame in frames if frame.kind != "inlined"]
    assert re.findall(r"pc (0x\w+), sp (0x\w+): \w", live) == [(hex(frame.pc), hex(frame.sp)) for frame in physical]
    assert f"=> {frames[0].pc:#x}" in live
    assert "compiled, at a call" in live
    assert "interpreted: the slots around fp" in live
    assert "its rule is gone" not in live
