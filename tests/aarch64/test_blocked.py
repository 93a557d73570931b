"""A blocked leaf's caller is searched for, on stacks that are laid out as the calls in leaves.S would leave them."""

import struct
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from pyunwind._core.samples import Sample, walk_samples
from tests.native.files import BASE, COMPILERS, SP, FileTarget, addresses_in, loaded
from tests.support.build import compile_c

FRAME_BYTES, LOW, HIGH = 48, 0, 32


def library():
    flags = ["-shared", "-nostdlib", "-Wl,-z,lazy", "-Wl,--eh-frame-hdr"]
    return compile_c(Path(__file__).with_name("leaves.S"), *flags, compiler=COMPILERS["aarch64"])


def lazy_slots(path):
    """The memory of a process that has called nothing through its PLT yet."""
    with open(path, "rb") as file:
        elf = ELFFile(file)
        plt, slots = (BASE + elf.get_section_by_name(name)["sh_addr"] for name in (".plt", ".got.plt"))
    return loaded(struct.pack("<4Q", 0, 0, 0, plt), [(slots, 32, 0)])


def walk(records):
    """The calls on the stack, youngest first. Each record is a call by main, and its place in the frame under main."""
    addresses = {name: BASE + address for name, address in addresses_in(library()).items()}
    stack = bytearray(2 * FRAME_BYTES)
    struct.pack_into("<QQ", stack, FRAME_BYTES, 0, addresses["after_main"])
    for call, place in records.items():
        struct.pack_into("<QQ", stack, place, SP + FRAME_BYTES, addresses[f"after_{call}"])
    target = FileTarget("aarch64", library().read_bytes(), lazy_slots(library()))
    [found] = walk_samples(target.walker, [Sample(1, {"pc": addresses["waiting"], "sp": SP}, SP, bytes(stack))])
    calls = {address: name.removeprefix("after_") for name, address in addresses.items() if name.startswith("after_")}
    return [calls.get(frame.pc) for frame in found.frames[1:]], found.reason


@pytest.mark.parametrize(
    ("call", "place", "caller"),
    [("low", LOW, "low"), ("high", HIGH, "high"), ("switching", LOW, "switching"), ("handing_over", LOW, "low")],
)
def test_the_one_call_that_can_have_led_to_the_leaf_is_its_caller(call, place, caller):
    assert walk({call: place}) == ([f"leaf_in_{caller}", call, "main"], "root")


@pytest.mark.parametrize(
    "records",
    [
        pytest.param({"pointer": LOW, "high": HIGH}, id="a stale record above that of a function called by pointer"),
        pytest.param({"pointer": HIGH, "low": LOW}, id="a stale record below it"),
        pytest.param({"wrapping": LOW}, id="the caller also calls a function that jumps to the leaf"),
        pytest.param({"pointing": LOW}, id="the caller also calls a pointer"),
        pytest.param({"dispatching": LOW}, id="the function that was called may have jumped to a pointer"),
    ],
)
def test_no_caller_is_given_where_another_would_leave_the_same_stack(records):
    assert walk(records) == ([], "unknown_register")
