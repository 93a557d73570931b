"""Firefox ships without symbols, so its label stack and its categories are found by their shape."""

import struct
from collections.abc import Iterator

from pyunwind._core.memory import Memory
from pyunwind.frames import Category
from pyunwind.target.modules import Module

FRAME_SHAPES = [(48, 40), (40, 36)]
"""The size of a ProfilingStackFrame and the offset of its flags: with the id of a script's source, and before it."""
PROFILING_STACK = struct.Struct("<I4xQI")
IS_LABEL, KINDS = 1, 7
MAX_BLOCK_BYTES, REGISTRATION_BYTES, DATA_BYTES, MAX_CATEGORIES = 1 << 16, 512, 1 << 16, 256


def _words(data: bytes) -> "memoryview[int]":
    return memoryview(data)[: len(data) & ~7].cast("Q")


def find_layout(memory: Memory, block: int, block_size: int) -> list[int] | None:
    """The offset of the registration's pointer in the block, then a `pu_gecko_layout`. The thread must hold a label."""
    for index, pointer in enumerate(_words(memory.read_some(block, min(block_size, MAX_BLOCK_BYTES)))):
        registration = memory.read_some(pointer, REGISTRATION_BYTES) if pointer and not pointer % 8 else b""
        for offset in range(0, len(registration) - PROFILING_STACK.size, 8):
            capacity, frames, depth = PROFILING_STACK.unpack_from(registration, offset)
            if 0 < depth <= capacity < 2**24 and (shape := _frame_shape(memory, pointer + offset, frames)):
                return [8 * index, offset, *shape]
    return None


def _frame_shape(memory: Memory, stack: int, frames: int) -> tuple[int, int] | None:
    """A label's address is that of the object that will pop it, which points back to the stack."""
    oldest = memory.read_some(frames, FRAME_SHAPES[0][0])
    if len(oldest) < FRAME_SHAPES[0][0] or memory.read_some(_words(oldest)[2], 8) != stack.to_bytes(8, "little"):
        return None
    return next((shape for shape in FRAME_SHAPES if oldest[shape[1]] & KINDS == IS_LABEL), None)


def find_categories(memory: Memory, mozglue: Module) -> list[list[str]]:
    """Category and subcategory of each pair. The table has a name, a colour, and a count and array of subcategories
    for each category, and starts with Idle, which is transparent."""
    start = max(mozglue.elf.summary.code_end + mozglue.bias + 4095 & ~4095, mozglue.end - DATA_BYTES & ~4095)
    words = _words(
        b"".join(memory.read_some(page, 4096).ljust(4096, b"\0") for page in range(start, mozglue.end, 4096))
    )

    def text(address: int) -> str:
        return memory.text(address) if mozglue.start <= address < mozglue.end else ""

    def pairs(first: int) -> Iterator[list[str]]:
        for at in range(first, min(len(words) - 3, first + 4 * MAX_CATEGORIES), 4):
            name, _, count, subcategories = words[at : at + 4]
            if not text(name) or not 0 < count <= MAX_CATEGORIES:
                return
            category = Category.JS.value if text(name) == "JavaScript" else text(name)
            yield from ([category, text(address)] for address in _words(memory.read_some(subcategories, 8 * count)))

    starts = (at for at in range(len(words) - 3) if words[at + 2] == 1 and text(words[at + 1]) == "transparent")
    return list(pairs(next(starts, len(words))))
