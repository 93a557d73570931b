"""A blocked leaf's caller is searched for, on stacks that are laid out as the calls in leaves.S would leave them."""

import struct
from itertools import pairwise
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


def walk(records, main=FRAME_BYTES, chain=()):
    """The calls on the stack, youngest first. Each record is a call by main, and its place above sp.

    `main` is the place of main's frame. `chain` has calls and places too, but each record points to the next."""
    addresses = {name: BASE + address for name, address in addresses_in(library()).items()}
    stack = bytearray(main + FRAME_BYTES)
    struct.pack_into("<QQ", stack, main, 0, addresses["after_main"])
    for call, place in records.items():
        struct.pack_into("<QQ", stack, place, SP + main, addresses[f"after_{call}"])
    for (call, place), (_, older) in pairwise([*chain, ("main", main)]):
        struct.pack_into("<QQ", stack, place, SP + older, addresses[f"after_{call}"])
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


def recursion(depth):
    """The records of low under so many frames of `recursing`."""
    calls = ["low_in_recursing", *["recursion"] * (depth - 1), "recursing"]
    return [(call, number * FRAME_BYTES) for number, call in enumerate(calls)]


@pytest.mark.parametrize(
    ("chain", "main"),
    [
        pytest.param([("low_in_mid", 0), ("mid", 80)], 96, id="direct calls"),
        pytest.param([("low_in_mid", 0), ("pointer", 80)], 96, id="a call by pointer"),
        pytest.param([("low_in_busy", 0), ("busy", 80)], 96, id="a way to the leaf from a frame that ends too low"),
        pytest.param([("low_in_mid", 0), ("mid_in_outer", 80), ("outer", 96)], 144, id="a pointer in such a frame"),
        pytest.param(recursion(1500), 1501 * FRAME_BYTES, id="deep recursion in a long function"),
    ],
)
def test_older_frames_that_cannot_have_called_the_leaf_leave_the_stack_complete(chain, main):
    assert walk({}, main, chain) == (["leaf_in_low", *(call for call, _ in chain), "main"], "root")


@pytest.mark.parametrize(
    "call", ["big", "big_pointing", "growing_pointing", "either", "either_clang", "either_growing"]
)
def test_stale_frames_under_the_record_of_a_larger_frame_are_not_shown(call):
    assert walk({}, 96, [("low_in_mid", 0), (call, 80)]) == ([], "unknown_register")


@pytest.mark.parametrize(
    ("records", "main", "chain"),
    [
        pytest.param({"big": 80}, 96, recursion(1), id="in a stale frame's locals"),
        pytest.param({"unrecorded": 56}, 96, [("low_in_mid", 0), ("mid", 80)], id="saved without fp"),
        pytest.param({"huge": 4064}, 4080, recursion(84), id="far above sp"),
    ],
)
def test_a_return_address_that_the_stale_frames_pass_over_is_noticed(records, main, chain):
    assert walk(records, main, chain) == ([], "unknown_register")
