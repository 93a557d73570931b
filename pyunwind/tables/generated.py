"""Generated code that has an address and no name.

In the tables all of it is one function, and each frame keeps its address. Runs of it are merged only as a profile is
shown, so that the addresses can still be asked for after any transform, and from the lossless file.
"""

from dataclasses import replace

import numpy as np

from pyunwind.frames import Category, Language
from pyunwind.tables import trees
from pyunwind.tables.arrays import Column, distinct_rows, lookup
from pyunwind.tables.calls import Calls
from pyunwind.tables.columns import Functions
from pyunwind.tables.selection import Selection

LABEL = "(generated code)"


def renamed(calls: Calls, names: list[str], name_index: Column | int) -> Calls:
    """Give the frames that have an address new functions."""
    function = calls.frames.function.copy()
    function[calls.frames.address != 0] = len(calls.functions) + name_index
    functions = calls.functions.extended(Functions.of(names, category=Category.GENERATED.value))
    return Calls(functions, replace(calls.frames, function=function), calls.stacks)


def labelled(calls: Calls) -> Calls:
    return renamed(calls, [LABEL], 0) if calls.frames.address.any() else calls


def shown_parents(calls: Calls) -> Column:
    """Parents under which a run of generated code is one node."""
    is_label = (calls.functions.name == LABEL)[calls.frames.function]
    if not is_label.any():
        return calls.stacks.parent
    return trees.parents_past_runs(calls.stacks.parent, np.where(is_label, 0, -1).astype(np.int8)[calls.stacks.frame])


def shown(selection: Selection) -> Selection:
    """The selection as every view and lossy format sees it."""
    stacks, parent = selection.calls.stacks, shown_parents(selection.calls)
    return selection if parent is stacks.parent else selection.rewired(parent, stacks.frame)


def label(selection: Selection) -> Selection:
    return shown(selection.reshaped(*labelled(selection.calls).deduplicated()))


def merge(selection: Selection) -> Selection:
    """Fold generated code into the JS function that it runs for. Under any other caller it stays a label."""
    selection = label(selection)
    calls, function = selection.calls, selection.calls.stack_functions()
    may_be_js = (calls.functions.language == Language.JS.value) | (calls.functions.language == "")
    folds = (calls.functions.name == LABEL)[function] & lookup(may_be_js[function], calls.stacks.parent, False)
    return selection.rewired(calls.stacks.parent, np.where(folds, -1, calls.stacks.frame))


def keep(selection: Selection) -> Selection:
    address = selection.calls.frames.address
    address = address[address != 0]
    number, first = distinct_rows(address)
    return selection.reshaped(*renamed(selection.calls, list(map(hex, address[first].tolist())), number).deduplicated())


MODES = {"label": label, "merge": merge, "keep": keep}
