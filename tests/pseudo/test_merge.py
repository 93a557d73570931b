from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyunwind import Frame, merge_stacks
from pyunwind.errors import UsageError

# Few distinct values, so that every kind of tie is common.
addresses = st.lists(st.integers(1, 12) | st.integers(1, 2**63), max_size=12)


def frames(prefix, *sps):
    return [Frame(f"{prefix}{number}", sp=sp) for number, sp in enumerate(sps)]


def names(merged):
    return [frame.name for frame in merged]


@st.composite
def threads(draw):
    """Three stacks, and the address at which each frame that may survive belongs."""
    native, js = frames("n", *sorted(draw(addresses))), frames("j", *sorted(draw(addresses)))
    belongs = {frame.name: frame.sp for frame in native + js}
    labels = []
    for sp in [None, *sorted(draw(addresses), reverse=True)]:
        kinds = ["label"] * (sp is not None) + draw(st.lists(st.sampled_from(["interpreted", "compiled"]), max_size=2))
        for kind in kinds:
            labels.append(Frame(f"l{len(labels)}", kind, sp=sp if kind == "label" else None))
            if kind != "compiled":
                belongs[labels[-1].name] = sp or 2**64
    return native, js, labels, belongs


@settings(max_examples=150)
@given(threads())
def test_the_result_is_ordered_by_address_and_each_stack_keeps_its_order(thread):
    native, js, labels, belongs = thread
    merged = names(merge_stacks(native, js, labels))
    assert [belongs[name] for name in merged] == sorted(belongs[name] for name in merged)
    for stack in names(native), names(js), names(labels)[::-1]:
        assert [name for name in merged if name in stack] == [name for name in stack if name in merged]


@settings(max_examples=150)
@given(threads())
def test_only_replaced_and_moved_frames_are_lost_and_none_is_doubled(thread):
    native, js, labels, belongs = thread
    taken = {sp for name, sp in belongs.items() if name[0] != "n"}
    expected = [name for name, sp in belongs.items() if name[0] != "n" or sp not in taken]
    assert sorted(names(merge_stacks(native, js, labels))) == sorted(expected)


@settings(max_examples=150)
@given(addresses)
def test_a_stack_alone_comes_back_whole(sps):
    stack = frames("f", *sorted(sps))
    assert merge_stacks(stack, [], []) == merge_stacks([], stack, []) == merge_stacks([], [], stack[::-1]) == stack


@settings(max_examples=150)
@given(addresses.filter(lambda sps: sps != sorted(sps)), st.sampled_from(["native", "js", "labels"]))
def test_input_out_of_order_is_refused_by_name(sps, which):
    stack = frames("f", *(sps[::-1] if which == "labels" else sps))
    with pytest.raises(UsageError, match=rf"{which}\[\d+\].* is out of order"):
        merge_stacks(**{which: stack})


def test_empty_stacks_merge_to_an_empty_one():
    assert merge_stacks([], [], []) == []


def test_an_interpreted_function_takes_the_address_of_the_label_before_it():
    labels = [Frame("RunScript", "label", sp=50), Frame("outer", "interpreted"), Frame("inner", "interpreted", sp=0)]
    merged = merge_stacks(frames("n", 40, 60), [], labels)
    assert [(f.name, f.sp) for f in merged] == [("n0", 40), ("inner", 50), ("outer", 50), ("RunScript", 50), ("n1", 60)]


def test_a_function_that_moved_to_jit_code_shows_once():
    jitted = SimpleNamespace(name="hot", sp=30)
    label = SimpleNamespace(name="RunScript", sp=50)
    assert merge_stacks([], [jitted], [label, SimpleNamespace(name="hot", sp=None, osr=True)]) == [jitted, label]


def test_at_one_address_the_label_is_older_than_the_js_group_and_the_native_group_goes():
    merged = merge_stacks(frames("n", 10, 20, 20, 30), frames("j", 20, 20), frames("l", 20))
    assert names(merged) == ["n0", "j0", "j1", "l0", "n3"]


def test_mappings_iterators_and_numpy_addresses_are_frames_too():
    native = [{"sp": 0}, {"sp": np.uint64(2**63)}]
    labels = [{"sp": np.int64(7)}, {"name": "interpreted"}, {"osr": True}]
    assert merge_stacks(iter(native), (), iter(labels)) == [native[0], labels[1], labels[0], native[1]]


@pytest.mark.parametrize("frame", [Frame("f"), Frame("f", sp=-1), Frame("f", sp=2**64), Frame("f", sp=1.5), "f"])
def test_a_frame_without_an_address_is_refused_by_position(frame):
    with pytest.raises(UsageError, match=r"js\[1\] has"):
        merge_stacks([], [Frame("fine", sp=1), frame], [])


@pytest.mark.parametrize("label", [Frame("f", sp=-1), Frame("f", sp="0x10"), "f"])
def test_a_label_that_is_no_frame_is_refused_by_position(label):
    with pytest.raises(UsageError, match=r"labels\[0\] has"):
        merge_stacks([], [], [label])
