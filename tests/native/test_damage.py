"""A damaged library never crashes or hangs a walk."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.native.damage import BUILDS, use_damaged_cfi, use_damaged_elf

PROBES = 48
EDITS = st.lists(st.tuples(st.integers(0, 2**32 - 1), st.integers(0, 255), st.integers(0, 2**64 - 1)), max_size=12)


@pytest.mark.parametrize("number", range(len(BUILDS)))
def test_an_undamaged_library_is_walked_and_named(number):
    stacks = use_damaged_elf(number, [], PROBES)
    assert "saves_registers" in {frame.name for stack in stacks for frame in stack.frames}


@pytest.mark.parametrize("use_damaged", [use_damaged_elf, use_damaged_cfi], ids=["elf", "cfi"])
@settings(max_examples=150)
@given(choice=st.integers(0, 65535), edits=EDITS)
def test_every_walk_ends_and_names_its_frames(use_damaged, choice, edits):
    stacks = use_damaged(choice, edits, PROBES)
    assert len(stacks) == PROBES
    assert all(frame.name for stack in stacks for frame in stack.frames)
