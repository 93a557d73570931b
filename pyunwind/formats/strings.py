"""String tables, for formats that refer to text by index."""

from collections.abc import Iterable

import numpy as np

from pyunwind.tables.arrays import Column, distinct_values


class Strings(dict[str, int]):
    def number(self, values: Iterable[str]) -> list[int]:
        listed = values.tolist() if isinstance(values, np.ndarray) else list(values)
        for value in dict.fromkeys(listed):
            self.setdefault(str(value), len(self))
        return list(map(self.__getitem__, listed))


def distinct_known(values: Column) -> tuple[Column, list[str]]:
    """Number the texts, with -1 for the empty one."""
    numbers, known = distinct_values(["", *values])
    return numbers[1:] - 1, known[1:]
