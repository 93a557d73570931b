"""The tables that a profile is made of. Each is a set of NumPy columns of one length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from pyunwind.frames import Kind, Language, Reason
from pyunwind.tables.arrays import Column

KINDS = list(Kind)
NATIVE_KIND = KINDS.index(Kind.NATIVE)
REASONS = list(Reason)
UNCATEGORISED = "Other"

SomeTable = TypeVar("SomeTable", bound="Table")


@dataclass(frozen=True, eq=False)
class Table:
    def columns(self) -> dict[str, Column]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def take(self: SomeTable, rows: Column | slice) -> SomeTable:
        # NumPy would search a mask again for each column.
        rows = np.flatnonzero(rows) if isinstance(rows, np.ndarray) and rows.dtype == bool else rows
        taken: dict[str, Column] = {}
        for name, values in self.columns().items():
            count = len(next(iter(taken.values()), ()))
            taken[name] = np.broadcast_to(values[:1], count) if taken and is_constant(values) else values[rows]
        return replace(self, **taken)

    def extended(self: SomeTable, *more: SomeTable) -> SomeTable:
        tables = [table.columns() for table in (self, *more)]
        return replace(self, **{name: joined([table[name] for table in tables]) for name in tables[0]})


def is_constant(values: Column) -> bool:
    return bool(len(values)) and not values.strides[0]


def joined(parts: list[Column]) -> Column:
    """Parts that are all one constant stay so."""
    filled = [part for part in parts if len(part)]
    if filled and all(is_constant(part) and part[0] == filled[0][0] for part in filled):
        return column(filled[0][:1], np.result_type(*{part.dtype for part in parts}), sum(map(len, filled)))
    return np.concatenate(parts)


def column(values: ArrayLike, dtype: Any, count: int) -> Column:
    """`values` as a column. A single value stands for all rows, and takes no memory."""
    return np.broadcast_to(np.asarray(values, dtype), count)


@dataclass(frozen=True, eq=False)
class Functions(Table):
    """Every column but `start_line` holds str objects. What is unknown is "" or 0."""

    name: Column
    module: Column
    file: Column
    signature: Column
    language: Column
    category: Column
    """No part of the function's identity. A function without one takes its caller's."""
    start_line: Column

    @classmethod
    def of(
        cls,
        name: Sequence[str] | Column,
        module: ArrayLike = "",
        file: ArrayLike = "",
        signature: ArrayLike = "",
        language: ArrayLike = Language.NATIVE.value,
        category: ArrayLike = "",
        start_line: ArrayLike = 0,
    ) -> "Functions":
        module, file, signature, language, category = (
            column(values, object, len(name)) for values in (module, file, signature, language, category)
        )
        return cls(
            column(name, object, len(name)),
            module,
            file,
            signature,
            language,
            category,
            column(start_line, np.int32, len(name)),
        )

    def identities(self) -> Iterator[tuple[object, ...]]:
        return zip(*(values.tolist() for name, values in self.columns().items() if name != "category"), strict=True)


@dataclass(frozen=True, eq=False)
class Frames(Table):
    function: Column
    line: Column
    """0 if unknown."""
    kind: Column
    """An index into KINDS."""
    approximate: Column
    address: Column
    """Of generated code that has no name, otherwise 0."""

    @classmethod
    def of(
        cls,
        function: Sequence[int] | Column,
        line: ArrayLike = 0,
        kind: ArrayLike = NATIVE_KIND,
        approximate: ArrayLike = False,
        address: ArrayLike = 0,
    ) -> "Frames":
        count = len(function)
        return cls(
            column(function, np.int32, count),
            column(line, np.int32, count),
            column(kind, np.uint8, count),
            column(approximate, bool, count),
            column(address, np.uint64, count),
        )


@dataclass(frozen=True, eq=False)
class Stacks(Table):
    """A prefix tree. A stack is the path from a root to a row."""

    parent: Column
    """-1 at a root, otherwise an earlier row."""
    frame: Column

    @classmethod
    def of(cls, parent: ArrayLike, frame: ArrayLike) -> "Stacks":
        return cls(np.asarray(parent, np.int32), np.asarray(frame, np.int32))


@dataclass(frozen=True, eq=False)
class Samples(Table):
    time_ns: Column
    """Since the recording began."""
    thread: Column
    """An index into the profile's threads."""
    stack: Column
    weight: Column
    """Sampling periods, or bytes: negative for a free."""
    address: Column
    """Of the block that was allocated or freed, otherwise 0."""

    @classmethod
    def of(
        cls,
        stack: Sequence[int] | Column,
        time_ns: ArrayLike = 0,
        thread: ArrayLike = 0,
        weight: ArrayLike = 1,
        address: ArrayLike = 0,
    ) -> "Samples":
        count = len(stack)
        return cls(
            column(time_ns, np.int64, count),
            column(thread, np.int32, count),
            column(stack, np.int32, count),
            column(weight, np.float64, count),
            column(address, np.uint64, count),
        )


class Thread(NamedTuple):
    pid: int
    tid: int
    name: str


class Metadata(NamedTuple):
    event: str = "cpu"
    """"cpu", "wall" or "alloc"; "" if the file did not say."""
    rate: float = 0
    """Samples a second for each thread, so a weight of 1 stands for 1 / rate seconds. 0 if unknown."""
    start_time: float = 0
    """When the recording began, in seconds since the epoch."""
    duration: float = 0
    """In seconds."""
    command: str = ""
    lost: int = 0
    """Samples or allocation events that never reached the recorder."""
    timed: bool = True
    """False if the samples have no times, as in a collapsed file."""
