"""String tables, for formats that refer to text by index."""

from collections.abc import Iterable

from pyunwind.tables.arrays import Column, distinct_values


class Strings(dict[str, int]):
    def number(self, values: Iterable[str]) -> list[int]:
        return [self.setdefault(str(value), len(self)) for value in values]


def distinct_known(values: Column) -> tuple[Column, list[str]]:
    """Number the texts, with -1 for the empty one."""
    numbers, known = distinct_values(["", *values])
    return numbers[1:] - 1, known[1:]
