"""Reads a fuzzer's bytes as a list of edits, since compression and checksums hide a file's contents from mutation."""

import random
import struct

EDIT = struct.Struct("<IBQ")
"""Where, how, and an operand."""
MAX_SCRIPT_BYTES = 2 + 32 * EDIT.size
EDGES = [0, 1, 0x7F, 0x80, 0xFF, 0x7FFF, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 1, 2**47, 2**63 - 1, 2**63, 2**64 - 1]


def read_script(data):
    """A number that chooses what to edit, and the edits."""
    body = data[2:MAX_SCRIPT_BYTES]
    return int.from_bytes(data[:2], "little"), list(EDIT.iter_unpack(body[: len(body) - len(body) % EDIT.size]))


def random_scripts(count):
    generator = random.Random(0)
    return [struct.pack("<H", choice) + generator.randbytes(EDIT.size * (1 + choice % 4)) for choice in range(count)]


def place_in(spans, where):
    """Each span is as likely as any other, so that a small header is not drowned by a large table."""
    where, which = divmod(where, len(spans))
    return spans[which][where % len(spans[which])]


def edited_number(old, how, operand, others):
    """A near miss, a flipped bit, an edge, a value from elsewhere, or anything."""
    near, flipped, edge = old + operand % 129 - 64, old ^ 1 << operand % 64, EDGES[operand % len(EDGES)]
    return [near, near + 7 * (near - old), flipped, edge, others[operand % len(others)], operand][how % 6] % 2**64


def edit_bytes(data, at, how, operand, others=EDGES):
    size = 1 << (how >> 6)
    at -= at % size
    old = data[at : at + size]
    new = edited_number(int.from_bytes(old, "little"), how & 63, operand, others)
    data[at : at + size] = new.to_bytes(8, "little")[: len(old)]
