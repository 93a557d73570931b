"""Two profiles on one call tree, each as shares of its own total."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pyunwind.errors import Error, UsageError
from pyunwind.tables import generated, signatures
from pyunwind.tables.arrays import Column, sums, texts
from pyunwind.tables.calls import Calls
from pyunwind.tables.columns import Functions, Stacks
from pyunwind.tables.selection import Selection
from pyunwind.tables.views import self_and_total

# What a JVM makes up at run time for the name of a class.
RUN_SPECIFIC = re.compile(
    r"""
      (?<=\$\$Lambda) (\$\d+)? ([/.+_](0x[0-9a-f]+|\d+))?     # Main$$Lambda$14/0x0000000800c03000, or /1831932724
    | (?<=LambdaForm\$) (?P<form>[A-Za-z]+) \d* [/.+] \d+\b   # LambdaForm$MH/1831932724
    | [/.+] 0x[0-9a-f]{8,16} (?=[.:])                         # any other hidden class
    | (?<=\$Proxy) \d+ | (?<=jdk.proxy) \d+
    | (?<=GeneratedMethodAccessor) \d+ | (?<=ConstructorAccessor) \d+
    | (?<=CGLIB\$\$) [0-9a-f]+
    """,
    re.VERBOSE,
)


def stable_name(name: str) -> str:
    return RUN_SPECIFIC.sub(lambda match: match["form"] or "", name)


def with_stable_names(selection: Selection) -> Selection:
    functions = replace(selection.calls.functions, name=texts(map(stable_name, selection.calls.functions.name)))
    return selection.reshaped(*replace(selection.calls, functions=functions).deduplicated())


def aligned(before: Selection, after: Selection) -> list[Selection]:
    """Both with stable names, and each knowing the other's functions and threads.

    Code comes and goes between two runs, so a name in a transform need only occur in one of them.
    """
    before, after = with_stable_names(before), with_stable_names(after)
    return [
        replace(
            own,
            calls=Calls.joined([own.calls, replace(other.calls, stacks=Stacks.of([], []))]),
            recording=replace(own.recording, threads=own.recording.threads + other.recording.threads),
            shown_threads=np.append(own.shown_threads, other.shown_threads),
        )
        for own, other in ((before, after), (after, before))
    ]


class Change(NamedTuple):
    """A function's shares of the total, from 0 to 1."""

    name: str
    self_before: float
    self_after: float
    total_before: float
    total_after: float
    place: str
    """What tells it from other functions of its name, if there are any."""


@dataclass(frozen=True, eq=False)
class Comparison:
    before: Selection
    after: Selection
    calls: Calls
    before_shares: Column
    """For each stack of `calls`."""
    after_shares: Column

    def changes(self, limit: int | None = None) -> list[Change]:
        """The largest change in self share first."""
        functions, tree = self.calls.functions, (self.calls.stacks.parent, self.calls.stack_functions())
        own_before, total_before = self_and_total(*tree, self.before_shares, len(functions))
        own_after, total_after = self_and_total(*tree, self.after_shares, len(functions))
        order = np.lexsort((-np.abs(total_after - total_before), -np.abs(own_after - own_before).round(12)))
        order = order[(total_before + total_after)[order] > 0][:limit]
        columns = functions.name, own_before, own_after, total_before, total_after, functions.signature
        return list(map(Change, *(column[order].tolist() for column in columns)))


def places(functions: Functions) -> list[str]:
    columns = zip(functions.file, functions.module, functions.signature, strict=True)
    return [
        f"{os.path.basename(file or module)} {signatures.readable(signature)}".strip()
        for file, module, signature in columns
    ]


def matched_functions(before: Functions, after: Functions) -> Functions:
    """Both tables, with only what identifies a function across builds.

    Paths and lines move, so that is its name, and its file name and signature too where a profile has namesakes.
    """
    found: list[dict[str, set[str]]] = [defaultdict(set), defaultdict(set)]
    for side, functions in zip(found, (before, after), strict=True):
        for name, place in zip(functions.name, places(functions), strict=True):
            side[name].add(place)
    both = before.extended(after)
    needs_place = [
        any(len(side[name]) > 1 for side in found) and all(side[name] != {""} for side in found) for name in both.name
    ]
    return Functions.of(both.name, signature=np.where(needs_place, texts(places(both)), ""), category=both.category)


def compare(before: Selection, after: Selection) -> Comparison:
    if before.unit != after.unit and before.recording.metadata.event and after.recording.metadata.event:
        raise UsageError(f"one profile counts {before.unit} and the other {after.unit}: compare two of one kind")
    (old, old_rows), (new, new_rows) = (generated.shown(with_stable_names(s)).compacted() for s in (before, after))
    functions = matched_functions(old.functions, new.functions)
    calls, moved = replace(Calls.joined([old, new]), functions=functions).deduplicated()
    shares = []
    for side, rows, offset in (("first", old_rows, 0), ("second", new_rows, len(old.stacks))):
        if not (total := rows.weight.sum()):
            raise Error(f"the {side} profile has no {before.unit} left to compare: widen the range or the filters")
        shares.append(sums(moved[rows.stack + offset], rows.weight, len(calls.stacks)) / total)
    return Comparison(before, after, calls, *shares)
