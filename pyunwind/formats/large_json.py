"""JSON whose bulk is long columns of numbers, which would take ten times the memory as Python objects."""

import re
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import orjson

from pyunwind.errors import FormatError
from pyunwind.tables.arrays import Column

PIECE_BYTES = 1 << 18
PIECE_ROWS = 1 << 14
MAX_PARSED_GROWTH = 64
MIN_COLUMN_BYTES = 1 << 10

COLUMN_TYPES = {
    b"stack": np.int32,
    b"frame": np.int32,
    b"prefixOffset": np.int32,
    b"time": np.float64,
    b"weight": np.float64,
    b"memoryAddress": np.uint64,
    b"threadId": np.int64,
    b"rawRow": np.int32,
    b"rawThread": np.int32,
}
# A quote inside a string follows a backslash, so this matches only the end of a real key.
COLUMN = re.compile(rb'"(%s)":(\[[-+.,0-9elnu]{%d,}\])' % (b"|".join(COLUMN_TYPES), MIN_COLUMN_BYTES))
PLACEHOLDER = "pyunwind column"


def dumps(value: object) -> bytes:
    return orjson.dumps(value, default=np.ascontiguousarray, option=orjson.OPT_SERIALIZE_NUMPY)


def dump_in_pieces(value: object) -> Iterator[bytes]:
    """The bytes of `dumps`, without ever holding those of a whole column."""
    if isinstance(value, dict) and value:
        for index, (key, member) in enumerate(value.items()):
            yield b"%s%s:" % (b"," if index else b"{", dumps(key))
            yield from dump_in_pieces(member)
        yield b"}"
    elif isinstance(value, list | np.ndarray) and len(value) > PIECE_ROWS:
        for start in range(0, len(value), PIECE_ROWS):
            yield (b"," if start else b"[") + dumps(value[start : start + PIECE_ROWS])[1:-1]
        yield b"]"
    else:
        yield dumps(value)


def numbers(values: Any, dtype: Any = np.int32) -> Column:
    """A list or a column from `load` as a flat array, with -1 for null."""
    if isinstance(values, list) and None in values:
        values = [-1 if value is None else value for value in values]
    column = np.asarray(values, dtype)
    if column.ndim != 1:
        raise ValueError("a column is not a list of numbers")
    return column


def pieces(text: bytes, start: int, end: int) -> Iterator[list[float]]:
    while start < end:
        # orjson crashes where memory runs out, so NumPy must find that out first.
        np.empty(PIECE_BYTES * MAX_PARSED_GROWTH, np.uint8)
        stop = comma if (comma := text.find(b",", start + PIECE_BYTES, end)) >= 0 else end
        if stop - start > 2 * PIECE_BYTES:
            raise ValueError("a number is too long")
        yield orjson.loads(b"[%s]" % text[start:stop].replace(b"null", b"-1"))
        start = stop + 1


def restore(node: Any, columns: list[Column]) -> Any:
    """Put the columns back. They are values of objects that lie in objects, or in the list of threads."""
    if isinstance(node, list) and node and isinstance(node[0], dict):
        return [restore(item, columns) for item in node]
    if not isinstance(node, dict):
        return node
    return columns[node[PLACEHOLDER]] if PLACEHOLDER in node else {k: restore(v, columns) for k, v in node.items()}


def check_ending(file: IO[bytes], size: int) -> None:
    """Most files that were cut short can be refused without reading them."""
    file.seek(max(0, size - PIECE_BYTES))
    if not file.read().rstrip().endswith((b"}", b"]")):
        raise FormatError("its JSON is cut short; copy or record it again")


def load(text: bytes) -> Any:
    """The document, with the long lists under the keys of COLUMN_TYPES as NumPy arrays."""
    import json

    columns: list[Column] = []

    def lift(match: re.Match[bytes]) -> bytes:
        parts = pieces(text, match.start(2) + 1, match.end(2) - 1)
        columns.append(np.concatenate([np.array(part, COLUMN_TYPES[match[1]]) for part in parts]))
        return b'"%s":%s' % (match[1], dumps({PLACEHOLDER: len(columns) - 1}))

    try:
        document = json.loads(COLUMN.sub(lift, text).decode(errors="replace"))
        return restore(document, columns) if columns else document
    except (ValueError, OverflowError, LookupError, TypeError, RecursionError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else error
        raise FormatError(f"its JSON is cut short or damaged ({cause}); copy or record it again") from None
