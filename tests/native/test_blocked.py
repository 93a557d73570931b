"""A blocked thread's fp is not known, and after alloca it is searched for."""

import pytest

import pyunwind
from pyunwind._core import lib
from pyunwind.target.elf import Elf, memory_of
from tests.dump.programs import own_frames
from tests.native.files import COMPILERS, addresses_in
from tests.native.programs import await_sleep, program, waiting_stack
from tests.support.workloads import Workload

CALLS = {
    "direct": ["only_called", "main"],
    "pointer": ["pointed_to", "main"],
    "jump": ["jumped_to", "main"],
    "recursion": ["pointed_to", "again", "pointed_to", "main"],
}


@pytest.mark.parametrize("way", CALLS)
def test_another_record_of_the_function_is_not_taken_for_its_frame(way):
    with Workload([program("growing", "-Wl,-z,now"), way]) as workload:
        stack = waiting_stack(workload.pid)
    assert own_frames(stack, "growing") == (CALLS[way] if stack.complete else CALLS[way][:1])
    assert stack.complete or way != "direct"


def test_a_snapshot_keeps_what_the_search_of_the_file_found(tmp_path):
    with Workload([program("growing"), "direct"]) as workload, pyunwind.attach(workload.pid) as process:
        await_sleep(workload.pid)
        process.save(tmp_path / "saved")
    [thread] = pyunwind.load(tmp_path / "saved").threads()
    assert thread.replayed.complete and own_frames(thread.replayed, "growing") == CALLS["direct"]


@pytest.mark.parametrize("flags", [[], ["-fno-pie", "-no-pie"]], ids=["relocatable", "fixed"])
@pytest.mark.parametrize("arch", COMPILERS)
def test_pointers_and_jumps_to_a_function_are_found(arch, flags):
    path = program("growing", *flags, compiler=COMPILERS[arch])
    elf, addresses = Elf.open(memory_of(path.read_bytes())), addresses_in(path)
    functions = ["only_called", "earlier", "pointed_to", "jumped_to", "again"]
    assert [name for name in functions if lib.pu_elf_is_only_called(elf.pointer, addresses[name])] == functions[:2]
