"""Passing NumPy columns to C, and numbering their distinct rows."""

from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyunwind._core import ffi, lib

Column: TypeAlias = NDArray[Any]
Key = TypeVar("Key", bound=Hashable)

C_TYPES = {"int32": "int32_t[]", "int64": "int64_t[]", "float64": "double[]", "uint8": "char[]", "bool": "bool[]"}


def pointer(column: ArrayLike, dtype: str = "int32") -> Any:
    """The column as a C array. C can write to it only if it already has this type."""
    return ffi.from_buffer(C_TYPES[dtype], np.ascontiguousarray(column, dtype))


def integers(column: Column) -> tuple[Any, bool]:
    """The column as a `pu_integers`."""
    is_wide = not np.can_cast(column.dtype, np.int32)
    return pointer(column, "int64" if is_wide else "int32"), is_wide


def checked(size: int) -> int:
    if size == lib.PU_TABLES_NO_MEMORY:
        raise MemoryError
    return size


def indices(count: int) -> Column:
    return np.arange(count, dtype=np.int32)


def texts(values: Iterable[str]) -> Column:
    return np.array(list(values), dtype=object)


def lookup(table: Column, index: Column, missing: object = -1) -> Column:
    """table[index], with `missing` where the index is -1."""
    found: Column = np.concatenate([table, np.array([missing], table.dtype)])[index]
    return found


def sums(group: Column, weight: Column, count: int) -> Column:
    return np.bincount(group, weight, count).astype(np.float64, copy=False)


def distinct_rows(left: Column, *others: Column) -> tuple[Column, Column]:
    """Number the distinct rows of some integer columns. Returns each row's number and each number's first row."""
    first = np.empty(len(left), np.int32)
    for right in others or [left]:
        group = np.empty(len(left), np.int32)
        count = checked(lib.pu_group_pairs(len(group), integers(left), integers(right), pointer(group), pointer(first)))
        left = group
    return group, first[:count].copy()


def split_by(group: Column, count: int) -> list[Column]:
    """The rows of each group, in their order."""
    # NumPy sorts 16-bit keys in linear time.
    order = np.argsort(group.astype(np.uint16) if count <= 1 << 16 else group, kind="stable")
    return np.split(order, np.cumsum(np.bincount(group, minlength=count)))[:count]


def distinct_values(values: Iterable[Key]) -> tuple[Column, list[Key]]:
    """Number Python values in order of first appearance. Returns each one's number and the distinct values."""
    numbers: dict[Key, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int32), list(numbers)


def plain(weights: Column) -> Column:
    """Weights are floats, since collapsed files may hold fractions. Whole ones are shown and saved as integers."""
    whole = np.rint(weights)
    return whole.astype(np.int64) if np.array_equal(whole, weights) and np.all(np.abs(whole) < 2**63) else weights


def plain_number(weight: float) -> float:
    number: float = plain(np.array([weight], np.float64)).item()
    return number
