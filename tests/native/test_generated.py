"""Generated code that no runtime owns."""

import os
from collections import Counter
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest

from pyunwind.frames import Kind, Reason
from pyunwind.recorder import Recorder
from pyunwind.target.live import LiveTarget
from pyunwind.target.symbols.perf_map import PerfMap
from tests.native.files import make_huge
from tests.native.programs import holds_chain, names, program, waiting_stack
from tests.support.collapsed import Lines
from tests.support.procfs import children
from tests.support.workloads import Workload, wait_until


@contextmanager
def jit(shape):
    """The pid, the code's address and the path of the perf map."""
    with Workload([program("jit", "-fno-omit-frame-pointer"), shape]) as workload:
        path = Path(f"/tmp/perf-{workload.pid}.map")
        try:
            yield workload.pid, int(workload.ready_line.split()[1], 16), path
        finally:
            path.unlink(missing_ok=True)


def chain_through(name):
    return ["called_back", name, "enter", "main"]


@pytest.mark.parametrize("shape", ["endless", "no_fp"])
def test_the_walk_goes_on_where_the_instructions_show_the_frame(shape):
    with jit(shape) as (pid, _, _):
        stack = waiting_stack(pid)
    assert holds_chain(stack, chain_through("(generated code)"))
    assert [frame.name for frame in stack.frames if frame.kind is Kind.GENERATED] == ["(generated code)"]


def test_a_frame_pointer_that_belongs_to_a_caller_is_not_followed():
    with jit("opaque") as (pid, _, _):
        stack = waiting_stack(pid)
    assert (names(stack)[-2:], stack.reason) == (["called_back", "(generated code)"], Reason.NO_UNWIND_INFO)


@pytest.mark.parametrize(
    "text",
    [
        "{0:x} 20 old\n1000 10 other\n{0:x} 20 JS:*hot a.js:1\n",
        "\ufeff0x{0:016X} 0x20 JS:*hot a.js:1\r\n\r\n",
        "garbage\n\n{0:x}\t200000\tJS:*hot a.js:1",
    ],
)
def test_the_newest_line_of_the_perf_map_names_the_frame(text):
    with jit("endless") as (pid, address, path):
        path.write_text(text.format(address))
        assert holds_chain(waiting_stack(pid), chain_through("JS:*hot a.js:1"))


def test_a_perf_map_that_grows_or_is_rewritten_is_read_again():
    with jit("endless") as (pid, _, path):
        perf_map, target, found = PerfMap(), LiveTarget(pid), []
        for text in ["10 8 a\n20 8 b", "10 8 a\n20 8 bb\n30 8 c\n", "30 8 d\n"]:
            path.write_text(text)
            found.append([perf_map.name_at(target, address) for address in (0x17, 0x18, 0x20, 0x30)])
    assert found == [["a", "", "b", ""], ["a", "", "bb", "c"], ["", "", "", "d"]]


@pytest.mark.parametrize(
    "make",
    [os.mkfifo, make_huge, lambda path: path.symlink_to("/dev/zero"), lambda path: path.symlink_to(path)],
    ids=["fifo", "huge", "device", "loop"],
)
def test_something_else_in_place_of_the_perf_map_is_passed_over(make):
    with jit("endless") as (pid, _, path):
        make(path)
        assert holds_chain(waiting_stack(pid), chain_through("(generated code)"))


def test_the_perf_map_is_found_by_the_pid_and_the_tmp_that_the_process_sees(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "jit").write_bytes(program("jit", "-static").read_bytes())
    (tmp_path / "jit").chmod(0o755)
    with Workload(["unshare", "-rpf", "--kill-child", f"--root={tmp_path}", "/jit", "endless"]) as workload:
        (tmp_path / "tmp/perf-1.map").write_text(f"{workload.ready_line.split()[1]} 20 inside\n")
        [pid] = children(workload.pid)
        assert holds_chain(waiting_stack(pid), chain_through("inside"))


def test_a_sample_is_not_named_after_code_that_came_later():
    pairs = Counter()

    def has_seen(name, times):
        for stack, weight in Lines.of(recorder.take()).stacks:
            pairs.update({pair: weight for pair in pairwise(stack) if pair[1].startswith("under_")})
        return pairs[name, f"under_{name}"] >= times

    with Workload([program("rejit")]) as workload, Recorder(workload.pid, rate=1000) as recorder:
        try:
            wait_until(lambda: has_seen("first", 1))
            workload.send("replace")
            wait_until(lambda: has_seen("second", 200))
        finally:
            Path(f"/tmp/perf-{workload.pid}.map").unlink()
    assert set(pairs) == {("first", "under_first"), ("second", "under_second")}
