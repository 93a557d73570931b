"""What a profile adds up to: by function, line, call path, category and thread."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from pyunwind.tables import trees
from pyunwind.tables.arrays import Column, distinct_rows, plain, sums
from pyunwind.tables.calls import Calls
from pyunwind.tables.columns import Thread
from pyunwind.tables.selection import Selection

Key = TypeVar("Key")


class FunctionWeight(NamedTuple):
    name: str
    self: float
    """The weight of the samples in which it is the youngest."""
    total: float
    """The weight of the samples in which it appears, however often."""
    category: str
    module: str
    file: str
    line: int
    """Where the function starts or, in the view by line, the sampled line. 0 if unknown."""
    signature: str
    depth: int = 0
    """In the call tree, 0 at a root."""


def weight_rows(calls: Calls, function: Column, own: Column, total: Column, **more: Column) -> list[FunctionWeight]:
    functions = calls.functions.take(function)
    columns = {**functions.columns(), "self": plain(own), "total": plain(total), "line": functions.start_line, **more}
    return list(map(FunctionWeight, *(columns[key].tolist() for key in FunctionWeight._fields if key in columns)))


def self_and_total(parent: Column, label: Column, weight: Column, label_count: int) -> tuple[Column, Column]:
    """For each label, the weight of its nodes, and that of the paths through them."""
    first = trees.is_first_on_path(parent, label)
    return sums(label, weight, label_count), sums(label[first], trees.sum_up(parent, weight)[first], label_count)


def ranked(own: Column, total: Column, limit: int | None) -> Column:
    order: Column = np.lexsort((-total, -own))
    return order[total[order] > 0][:limit]


def by_function(selection: Selection, limit: int | None) -> list[FunctionWeight]:
    calls, weight = selection.calls, selection.stack_weights()
    own, total = self_and_total(calls.stacks.parent, calls.stack_functions(), weight, len(calls.functions))
    order = ranked(own, total, limit)
    return weight_rows(calls, order, own[order], total[order])


def by_line(selection: Selection, limit: int | None) -> list[FunctionWeight]:
    calls, weight = selection.calls, selection.stack_weights()
    place, first = distinct_rows(calls.frames.function, calls.frames.line)
    own, total = self_and_total(calls.stacks.parent, place[calls.stacks.frame], weight, len(first))
    order = ranked(own, total, limit)
    frames = calls.frames.take(first[order])
    return weight_rows(calls, frames.function, own[order], total[order], line=frames.line)


def call_tree(selection: Selection, min_share: float) -> list[FunctionWeight]:
    calls = selection.calls
    tree = trees.merge(calls.stacks.parent, calls.stack_functions())
    own = sums(tree.moved, selection.stack_weights(), len(tree.parent))
    total = trees.sum_up(tree.parent, own)
    shown = np.flatnonzero((total > 0) & (total >= min_share * own.sum()))
    tree = trees.prune(tree.parent, tree.label, shown)
    own, total = own[shown], total[shown]
    order = np.argsort(trees.preorder(tree.parent, np.argsort(-total, kind="stable")))
    return weight_rows(calls, tree.label[order], own[order], total[order], depth=trees.depths(tree.parent)[order] - 1)


def heaviest_first(keys: Sequence[Key], weights: Column) -> dict[Key, float]:
    weights = plain(weights)
    totals: dict[Key, float] = {}
    for index in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]:
        totals[keys[index]] = totals.get(keys[index], 0) + weights[index].item()
    return totals


def by_category(selection: Selection) -> dict[str, float]:
    return heaviest_first(selection.recording.categories, selection.category_weights())


def by_thread(selection: Selection) -> dict[Thread, float]:
    return heaviest_first(selection.recording.threads, selection.thread_weights())
