"""A `pu_sample` as plain Python values, which outlives the buffers that it was captured in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyunwind._core import ffi
from pyunwind._core.memory import Memory
from pyunwind._core.walker import Walker
from pyunwind.frames import Stack


class Sample(NamedTuple):
    tid: int
    registers: dict[str, int]
    """By the kernel's names. Those left out are unknown."""
    stack_address: int = 0
    stack: bytes = b""
    copies: bytes = b""
    """The pieces of a `pu_copies`."""


def walk_samples(walker: Walker, samples: Sequence[Sample], held: Memory | None = None) -> list[Stack]:
    packed = ffi.new("pu_sample[]", len(samples))
    buffers: list[Any] = []
    for sample, into in zip(samples, packed, strict=True):
        walker.arch.pack(sample.registers, into.registers)
        stack, pieces = ffi.from_buffer("uint8_t[]", sample.stack), ffi.from_buffer("uint8_t[]", sample.copies)
        copies = ffi.new("pu_copies *", (pieces, len(pieces), len(pieces)))
        buffers += [stack, pieces, copies]
        into.tid, into.stack_address, into.stack, into.stack_size = sample.tid, sample.stack_address, stack, len(stack)
        into.copies = copies
        into.held = held.pointer if held else ffi.NULL
    return walker.walk(packed, len(samples))
