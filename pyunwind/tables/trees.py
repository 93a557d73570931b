"""Algorithms on a bare tree: a column of parents, -1 at a root and otherwise an earlier row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyunwind._core import lib
from pyunwind.errors import Error
from pyunwind.tables.arrays import Column, checked, indices, lookup, pointer

MAX_NODES = 200_000_000
PATH_BATCH_NODES = 1 << 15


class Rebuilt(NamedTuple):
    parent: Column
    label: Column
    moved: Column
    """Where each old node went, or -1."""

    @classmethod
    def with_room(cls, node_count: int, moved_count: int) -> "Rebuilt":
        return cls(*(np.empty(count, np.int32) for count in (node_count, node_count, moved_count)))

    def cut_to(self, size: int) -> "Rebuilt":
        return self._replace(parent=self.parent[:size], label=self.label[:size])


def merge(parent: Column, label: Column) -> Rebuilt:
    """Make siblings with equal labels one node. A node labelled -1 dissolves into its parent."""
    new = Rebuilt.with_room(len(parent), len(parent))
    return new.cut_to(checked(lib.pu_tree_merge(len(parent), pointer(parent), pointer(label), *map(pointer, new))))


def invert(parent: Column, label: Column, leaves: Column) -> Rebuilt:
    """The tree of the reversed paths of `leaves`, which are the only nodes that move into it."""
    capacity = min(int(depths(parent)[leaves].sum()) + 1, MAX_NODES)
    new = Rebuilt.with_room(capacity, len(leaves))
    old = pointer(parent), pointer(label), len(leaves), pointer(leaves)
    size = checked(lib.pu_tree_invert(*old, capacity, *map(pointer, new)))
    if size == lib.PU_TABLES_FULL:
        raise Error(f"the inverted tree has over {MAX_NODES:,} nodes: focus on a function or collapse recursion first")
    moved = np.full(len(parent), -1, np.int32)
    moved[leaves] = new.moved
    return new.cut_to(size)._replace(moved=moved)


def prune(parent: Column, label: Column, leaves: Column) -> Rebuilt:
    """Keep only `leaves` and their ancestors."""
    new = Rebuilt.with_room(len(parent), len(parent))
    old = len(parent), pointer(parent), pointer(label), len(leaves), pointer(leaves)
    return new.cut_to(lib.pu_tree_prune(*old, *map(pointer, new)))


def inherit(parent: Column, values: Column) -> Column:
    """Each negative value replaced by that of the nearest ancestor that has one."""
    result = values.astype(np.int32)
    lib.pu_tree_inherit(len(parent), pointer(parent), pointer(result))
    return result


def nearest(parent: Column, marked: Column) -> Column:
    """The youngest marked node on each node's path, or -1."""
    return inherit(parent, np.where(marked, indices(len(parent)), -1))


def outermost(parent: Column, marked: Column) -> Column:
    """The oldest marked node on each node's path, or -1."""
    return nearest(parent, marked & (lookup(nearest(parent, marked), parent) < 0))


def parents_past_runs(parent: Column, label: Column) -> Column:
    """Parents that turn each run of one label into siblings, which a merge then makes one node. -1 forms no runs."""
    starts_run = (label < 0) | (label != lookup(label, parent))
    past: Column = parent[nearest(parent, starts_run)]
    return past


def depths(parent: Column) -> Column:
    """The length of each node's path: 1 at a root."""
    result = np.empty(len(parent), np.int32)
    lib.pu_tree_depths(len(parent), pointer(parent), pointer(result))
    return result


def sum_up(parent: Column, values: Column) -> Column:
    result = values.astype(np.float64)
    lib.pu_tree_sum_up(len(parent), pointer(parent), pointer(result, "float64"))
    return result


def sizes(parent: Column) -> Column:
    return sum_up(parent, np.ones(len(parent), bool)).astype(np.int32)


def preorder(parent: Column, siblings: Column) -> Column:
    """Each node's place in a depth-first walk that visits children in the order of `siblings`, a list of all nodes."""
    place, scratch = np.empty(len(parent), np.int32), np.empty(len(parent) + 1, np.int32)
    lib.pu_tree_preorder(len(parent), *map(pointer, (parent, siblings, sizes(parent), scratch, place)))
    return place


def is_first_on_path(parent: Column, label: Column) -> Column:
    """Whether no ancestor has the node's label, so that a recursive function's weight can be counted once."""
    walk, first = np.empty(len(parent), np.int32), np.empty(len(parent), bool)
    walk[preorder(parent, indices(len(parent)))] = indices(len(parent))
    reach = np.zeros(int(label.max(initial=0)) + 1, np.int32)
    lib.pu_tree_mark_first(len(parent), *map(pointer, (walk, sizes(parent), label, reach)), pointer(first, "bool"))
    return first


def paths(parent: Column, leaves: Column) -> Iterator[tuple[slice, Column, Column]]:
    """The paths of `leaves`, oldest node first, in batches of bounded size.

    Yields the batch's part of `leaves`, its nodes one path after another, and the offset at which each path ends.
    """
    ends = np.cumsum(depths(parent)[leaves], dtype=np.int64)
    start = written = 0
    while start < len(leaves):
        stop = max(start + 1, int(np.searchsorted(ends, written + PATH_BATCH_NODES)))
        nodes = np.empty(ends[stop - 1] - written, np.int32)
        lib.pu_tree_paths(pointer(parent), stop - start, pointer(leaves[start:stop][::-1]), pointer(nodes))
        yield slice(start, stop), nodes[::-1], ends[start:stop] - written
        start, written = stop, int(ends[stop - 1])
