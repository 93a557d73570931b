"""The merge step on anyone's frames."""

from array import array
from collections.abc import Iterable, Mapping
from operator import index
from typing import Any, TypeVar

from pyunwind._core import ffi, lib
from pyunwind._core.bulk import no_collections
from pyunwind.errors import UsageError
from pyunwind.frames import Frame, Kind

AnyFrame = TypeVar("AnyFrame")

_NO_ADDRESS = 2**64 - 1
# The core keeps the lowest two values for labels that have no address, or are dropped.
_BIAS: int = lib.PU_MERGE_DROPPED + 1


def merge_stacks(
    native: Iterable[AnyFrame] = (), js: Iterable[AnyFrame] = (), labels: Iterable[AnyFrame] = ()
) -> list[AnyFrame]:
    """Merge three stacks of one thread by stack address. The result is youngest first, like `Stack.frames`.

    `native` and `js` are youngest first (rising addresses) and `labels` oldest first (falling addresses). A frame is a
    `Frame`, or any object or mapping with an `sp`. Input in any other order raises `UsageError`, a `ValueError`.

    - An entry of `labels` whose `sp` is None or 0 is an interpreted function. It takes the address of the last label
      before it, and with none before it is older than everything. A `Frame` comes back with that `sp` filled in.
    - An entry that has moved to JIT code by on-stack replacement is dropped. Mark it with a true `osr` attribute or
      key or, in a `Frame`, with `kind="compiled"`.
    - A label or JS frame replaces the native frame at its address, along with the frames inlined into that one.
    - A label and a JS frame at one address both stay, and the label is the older.
    - Frames of one stack that share an address, such as a group of inlined frames, keep their order.
    """
    # Each pass over a long stack fetches all its frames from memory again, so lists are not copied.
    native, js, labels = (stack if type(stack) is list else list(stack) for stack in (native, js, labels))
    frames = [*native, *js, *labels]
    first_label = len(native) + len(js)
    addresses = _frame_addresses(native, "native") + _frame_addresses(js, "js") + _label_addresses(labels)
    buffer = ffi.from_buffer("uint64_t[]", addresses)
    stacks = ffi.new("pu_merge_input *", (buffer, len(native), len(js), len(labels)))
    misplaced = lib.pu_merge_find_disorder(stacks)
    if misplaced >= 0:
        raise _disorder(misplaced, addresses[misplaced] - _BIAS, len(native), first_label)
    inheriting = [at for at, address in enumerate(addresses[first_label:], first_label) if not address]
    order = array("I", [0]) * len(frames)
    count = lib.pu_merge(stacks, ffi.from_buffer("uint32_t[]", order))
    with no_collections():
        _fill_in_addresses(frames, addresses, inheriting)
        return [frames[at] for at in order[:count]]


def _fill_in_addresses(frames: list[Any], addresses: "array[int]", places: list[int]) -> None:
    for at in places:
        frame = frames[at]
        if type(frame) is Frame and addresses[at] != _NO_ADDRESS:
            frames[at] = tuple.__new__(Frame, (*frame[:-2], addresses[at] - _BIAS, frame[-1]))


def _field(frame: Any, name: str) -> Any:
    return frame.get(name) if isinstance(frame, Mapping) else getattr(frame, name, None)


def _address(frame: Any, stack: str, position: int) -> int:
    sp = _field(frame, "sp")
    if not hasattr(sp, "__index__") or not 0 <= sp < _NO_ADDRESS - _BIAS:
        raise UsageError(
            f"{stack}[{position}] has {sp!r} as its sp; give each frame its stack address, a 64-bit integer"
        )
    return index(sp) + _BIAS


def _frame_addresses(frames: list[Any], stack: str) -> "array[int]":
    try:
        addresses = array("Q", [frame.sp for frame in frames])
        return array("Q", [address + _BIAS for address in addresses])
    except (AttributeError, TypeError, OverflowError):
        return array("Q", [_address(frame, stack, position) for position, frame in enumerate(frames)])


def _label_address(label: Any, position: int) -> int:
    if type(label) is Frame:
        moved, sp = label.kind == Kind.COMPILED, label.sp
    elif isinstance(label, Mapping) or hasattr(label, "sp"):
        moved, sp = _field(label, "osr") or _field(label, "kind") == Kind.COMPILED, _field(label, "sp")
    else:
        raise UsageError(f"labels[{position}] has no sp; pass a Frame, or an object whose sp is an address or None")
    if moved:
        return int(lib.PU_MERGE_DROPPED)
    if type(sp) is int and 0 < sp < _NO_ADDRESS - _BIAS:
        return sp + _BIAS
    return int(lib.PU_MERGE_INHERITED) if sp is None or sp == 0 else _address(label, "labels", position)


def _label_addresses(labels: list[Any]) -> "array[int]":
    return array("Q", map(_label_address, labels, range(len(labels))))


def _disorder(at: int, sp: int, first_js: int, first_label: int) -> UsageError:
    if at >= first_label:
        where, order = f"labels[{at - first_label}]", "labels oldest first, by falling"
    else:
        where = f"native[{at}]" if at < first_js else f"js[{at - first_js}]"
        order = "frames youngest first, by rising"
    return UsageError(f"{where}, at {sp:#x}, is out of order; pass {order} stack address")
