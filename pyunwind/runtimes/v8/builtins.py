"""Finds V8's builtins and their names. No symbol for them is exported, and distributions strip the rest, so each table
is recognised by its shape."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from pyunwind._core.memory import Memory
from pyunwind.runtimes.v8.layout import unsupported
from pyunwind.target.base import Mapping, Target
from pyunwind.target.modules import Module

ALIGNMENT = 32
MAX_PADDING = 64
MAX_BUILTINS = 4096
CODE_SIZES = range(512 << 10, 4 << 20)
MAX_VARIABLE_BYTES = 16 << 20
NEIGHBOURS = 4
"""How many words apart the variables that describe the builtins may lie."""
BOUNDS_START = 24
BOUNDS_SIZES = (12, 32)
"""The builtins' data is three hashes, then a row for each that starts with its offset and length."""
CHUNK = 256 << 10
OVERLAP = 1024

RECORD_SIZE = 24
"""A builtin's name, its kind and, for a bytecode handler, its bytecode and operand scale."""
HANDLERS_3_TO_5 = re.compile(rb"\x03\x01\0{6}.{8}(.)\0{7}\x04\x01\0{6}.{8}\1\0{7}\x05\x01\0{6}", re.DOTALL)

# The sizes of the first bytecodes, the prefixes and the debugger's breaks, at each operand scale.
SINGLE_SIZES = re.compile(re.escape(bytes([1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6, 2])))
DOUBLE_SIZES = bytes([1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9, 3])


class Builtins(NamedTuple):
    """Mostly the fields of a `pu_v8_builtins`."""

    code: int
    starts: list[int]
    records: int
    record_size: int
    first_handler: int
    bytecode_sizes: list[list[int]]


def _starts(memory: Memory, data: int) -> list[int]:
    """Where each builtin starts and the last one ends, if this is the builtins' data."""
    if not re.match(rb"\0{4}..\0\0", memory.read_some(data + BOUNDS_START, 8), re.DOTALL):
        return []
    table = memory.read_some(data + BOUNDS_START, MAX_BUILTINS * max(BOUNDS_SIZES))
    longest: list[int] = []
    for size in BOUNDS_SIZES:
        starts, end = [], 0
        for start, length in struct.iter_unpack(f"<II{size - 8}x", table[: len(table) - len(table) % size]):
            if start % ALIGNMENT or not length or not 0 <= start - end <= MAX_PADDING:
                break
            starts.append(start)
            end = start + length
        longest = max(longest, [*starts, end], key=len)
    return longest if len(longest) > 2 and longest[-1] < 2**32 else []


def _find_blob(memory: Memory, module: Module, mappings: list[Mapping]) -> tuple[int, int, list[int]] | None:
    """The first isolate notes the address and size of the builtins' code and data in four variables side by side."""
    start = min((mapping.start for mapping in mappings if "w" in mapping.permissions), default=module.end)
    variables = memory.read_some(start, min(module.end - start, MAX_VARIABLE_BYTES))
    words = memoryview(variables)[: len(variables) & -8].cast("Q")
    low, high = module.start, start
    for index in range(len(words) - 1, NEIGHBOURS, -1):
        code = words[index]
        if not low < code < high or code % ALIGNMENT:
            continue
        near = words[index - NEIGHBOURS : index + NEIGHBOURS + 1]
        # Most pointers to code lie in tables of pointers, and are ruled out here without a read.
        sizes = [half for word in near if not low < word < high for half in divmod(word, 2**32) if half in CODE_SIZES]
        if not sizes or not any(it.start <= code < it.end and "x" in it.permissions for it in mappings):
            continue
        for data in near:
            starts = _starts(memory, data) if low < data < high and data != code else []
            if starts and any(0 <= size - starts[-1] <= MAX_PADDING for size in sizes):
                return code, data, starts
    return None


def _search(memory: Memory, chunks: list[int], pattern: re.Pattern[bytes]) -> Iterator[int]:
    for chunk in chunks:
        for match in pattern.finditer(memory.read_some(chunk, CHUNK + OVERLAP)):
            yield chunk + match.start()


def _is_named(memory: Memory, record: int, prefix: bytes) -> bool:
    return memory.read_some(int.from_bytes(memory.read_some(record, 8), "little"), len(prefix)) == prefix


def _find_records(memory: Memory, chunks: list[int], count: int) -> tuple[int, int] | None:
    """The table of names, and the index of its first handler. The handlers come last."""
    for found in _search(memory, chunks, HANDLERS_3_TO_5):
        handlers = found - 16 - 3 * RECORD_SIZE
        kinds = memory.read_some(handlers, count * RECORD_SIZE)[8::RECORD_SIZE]
        first_handler = count - (len(kinds) - len(kinds.lstrip(kinds[:1])))
        # What follows the table may happen to look like one more handler.
        for index in range(first_handler, min(first_handler + NEIGHBOURS, count)):
            records = handlers - index * RECORD_SIZE
            if _is_named(memory, handlers, b"WideHandler") and _is_named(memory, records, b"DeoptimizationEntry_Eager"):
                return records, index
    return None


def _find_bytecode_sizes(memory: Memory, chunks: list[int]) -> list[list[int]]:
    for found in _search(memory, chunks, SINGLE_SIZES):
        table = memory.read_some(found, 3 * 256)
        count = table.find(DOUBLE_SIZES, 0, 256)
        if count > 0:
            return [list(table[scale * count : (scale + 1) * count]) for scale in range(3)]
    return []


def find_builtins(target: Target, module: Module) -> Builtins | None:
    """None until V8 has started."""
    mappings = [mapping for mapping in target.mappings() if module.start < mapping.end and mapping.start < module.end]
    blob = _find_blob(target.memory, module, mappings)
    if blob is None:
        return None
    code, data, starts = blob
    constant = [mapping for mapping in mappings if mapping.permissions.startswith("r-")]
    near_first = sorted(
        (chunk for it in constant for chunk in range(it.start, it.end, CHUNK)), key=lambda at: abs(at - data)
    )
    # In a library the table of names is relocated, and so lies in the last constant mapping.
    relocated = [chunk for it in constant[-1:] for chunk in range(it.start, it.end, CHUNK)[:8]]
    records = _find_records(target.memory, relocated + near_first, len(starts) - 1)
    if records is None:
        raise unsupported("the names of its V8's builtins cannot be found")
    return Builtins(code, starts, records[0], RECORD_SIZE, records[1], _find_bytecode_sizes(target.memory, near_first))
