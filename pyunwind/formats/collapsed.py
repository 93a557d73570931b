"""Collapsed stacks: on each line the names, oldest first and joined by semicolons, then the weight."""

from collections.abc import Iterator

import numpy as np

from pyunwind.tables import trees
from pyunwind.tables.arrays import plain, sums, texts
from pyunwind.tables.selection import Selection
from pyunwind.text import printable


def line_safe(name: str) -> str:
    """The format has no quoting, so a name must not hold either of its separators."""
    return printable(name).replace(";", ":")


def write(selection: Selection) -> Iterator[bytes]:
    calls = selection.calls
    names, name_of = np.unique(texts(map(line_safe, calls.functions.name)), return_inverse=True)
    tree = trees.merge(calls.stacks.parent, name_of[calls.stack_functions()])
    weight = sums(tree.moved, selection.stack_weights(), len(tree.parent))
    leaves = np.flatnonzero(weight)
    leaves = leaves[np.argsort(trees.preorder(tree.parent, np.argsort(tree.label, kind="stable"))[leaves])]
    callers = names + ";"
    for batch, nodes, ends in trees.paths(tree.parent, leaves):
        words = callers[tree.label[nodes]]
        endings = texts(f" {value}\n" for value in plain(weight[leaves[batch]]).tolist())
        words[ends - 1] = names[tree.label[leaves[batch]]] + endings
        yield "".join(words.tolist()).encode()
