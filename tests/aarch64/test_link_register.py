"""x30 names the caller only in an interrupted frame that has not saved it yet, or has restored it already."""

import pytest

from pyunwind.frames import Kind
from pyunwind.snapshots import walk_saved
from tests.stepping.snapshots import moments, stepped_snapshots

pytestmark = pytest.mark.parametrize("path", stepped_snapshots("aarch64"), ids=lambda path: path.stem)


def walk_with(unwinder, thread, link):
    registers = {name: value for name, value in thread.sample.registers.items() if name != "x30"}
    sample = thread.sample._replace(registers=registers if link is None else registers | {"x30": link})
    return walk_saved(unwinder, [sample], held=True)[0]


def return_addresses(stack):
    return [frame.pc for frame in stack.frames if frame.kind is not Kind.INLINED][1:]


def test_stale_link_register_never_invents_a_caller(path):
    checked = 0
    for unwinder, thread in moments(path):
        callers = return_addresses(thread.expected)
        if thread.sample.registers["x30"] & unwinder.target.code_mask not in callers[:1]:
            # It holds no caller here, so any other return address in it must not matter either.
            assert walk_with(unwinder, thread, callers[-1]) == thread.expected, thread.name
            checked += 1
    assert checked > 100


def test_lost_link_register_ends_the_walk_only_where_it_held_the_caller(path):
    needed = 0
    for unwinder, thread in moments(path):
        stack, expected = walk_with(unwinder, thread, None), thread.expected
        if stack != expected:
            assert thread.sample.registers["x30"] & unwinder.target.code_mask == return_addresses(expected)[0], (
                thread.name
            )
            assert not stack.complete and not return_addresses(stack), thread.name
            needed += 1
    assert needed > 20
