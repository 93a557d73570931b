"""What a profile adds up to: by function, by call path and by category."""

from typing import NamedTuple

import numpy as np

from pyunwind.tables import trees
from pyunwind.tables.arrays import Column, plain, sums
from pyunwind.tables.calls import Calls
from pyunwind.tables.selection import Selection


class FunctionWeight(NamedTuple):
    name: str
    self: float
    """The weight of the samples in which it is the youngest function."""
    total: float
    """The weight of the samples in which it appears, however often."""
    category: str
    module: str
    file: str
    start_line: int
    signature: str


def self_and_total(parent: Column, label: Column, weight: Column, label_count: int) -> tuple[Column, Column]:
    """For each label, the weight of its nodes, and that of the paths through them."""
    first = trees.is_first_on_path(parent, label)
    return sums(label, weight, label_count), sums(label[first], trees.sum_up(parent, weight)[first], label_count)


def top_functions(calls: Calls, weight: Column, limit: int | None = None) -> list[FunctionWeight]:
    own, total = self_and_total(calls.stacks.parent, calls.stack_functions(), weight, len(calls.functions))
    order = np.lexsort((-total, -own))
    order = order[total[order] > 0][:limit]
    columns = {"self": plain(own[order]), "total": plain(total[order]), **calls.functions.take(order).columns()}
    return list(map(FunctionWeight, *(columns[field].tolist() for field in FunctionWeight._fields)))


def category_weights(selection: Selection) -> dict[str, float]:
    rows, names = selection.rows(), selection.recording.categories
    weights = plain(sums(rows.category, rows.weight, len(names)))
    return {names[index]: weights[index].item() for index in np.argsort(-weights, kind="stable") if weights[index]}
