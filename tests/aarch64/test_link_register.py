"""x30 names the caller only in an interrupted frame that has not saved it yet, or has restored it already."""

import pytest

from pyunwind.frames import Kind
from pyunwind.snapshots import walk_saved
from tests.stepping.machines import CALL, MACHINES
from tests.stepping.snapshots import moments, stepped_snapshots

NAMES_ITSELF = bytes.fromhex("1e000010")  # adr x30, .

pytestmark = pytest.mark.parametrize("path", stepped_snapshots("aarch64"), ids=lambda path: path.stem)


def walk_with(unwinder, thread, link):
    registers = {name: value for name, value in thread.sample.registers.items() if name != "x30"}
    sample = thread.sample._replace(registers=registers if link is None else registers | {"x30": link})
    return walk_saved(unwinder, [sample], held=True)[0]


def return_addresses(stack):
    return [frame.pc for frame in stack.frames if frame.kind is not Kind.INLINED][1:]


def may_hold_caller(unwinder, thread):
    """It holds the caller's pc, or one that the JVM put in its place: a deoptimisation handler or a return barrier."""
    link = thread.sample.registers["x30"] & unwinder.target.code_mask
    code = unwinder.target.memory.read_some(link - 4, 8)
    redirected = len(code) == 8 and (code[4:] == NAMES_ITSELF or MACHINES["aarch64"].decode(code[:4]).flow != CALL)
    return redirected or link == return_addresses(thread.expected)[0]


def test_stale_link_register_never_invents_a_caller(path):
    checked = 0
    for unwinder, thread in moments(path):
        if not may_hold_caller(unwinder, thread):
            stale = return_addresses(thread.expected)[-1]
            assert walk_with(unwinder, thread, stale) == thread.expected, thread.name
            checked += 1
    assert checked > 100


def test_lost_link_register_ends_the_walk_only_where_it_held_the_caller(path):
    needed = 0
    for unwinder, thread in moments(path):
        stack, expected = walk_with(unwinder, thread, None), thread.expected
        if stack != expected:
            assert may_hold_caller(unwinder, thread), thread.name
            assert not stack.complete and not return_addresses(stack), thread.name
            needed += 1
    assert needed > 20
