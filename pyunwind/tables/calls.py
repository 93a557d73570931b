"""The three tables that say what each stack is: functions, frames, and the tree of stacks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyunwind.frames import Category, Kind
from pyunwind.tables import trees
from pyunwind.tables.arrays import Column, distinct_rows, distinct_values, lookup
from pyunwind.tables.columns import KINDS, UNCATEGORISED, Frames, Functions, Stacks

SERVICES = {Category.GC.value, Category.JIT_COMPILER.value}
SHARED = {Category.JVM.value, Category.NATIVE.value}


@dataclass(frozen=True, eq=False)
class Calls:
    """Methods that rebuild the tree also return where each old stack went, or -1."""

    functions: Functions
    frames: Frames
    stacks: Stacks

    @classmethod
    def joined(cls, parts: Sequence["Calls"]) -> "Calls":
        """The tables of all parts, one after another."""
        frames, stacks = [], []
        function_count = frame_count = stack_count = 0
        for part in parts:
            frames.append(replace(part.frames, function=part.frames.function + function_count))
            parent = np.where(part.stacks.parent < 0, -1, part.stacks.parent + stack_count)
            stacks.append(Stacks.of(parent, part.stacks.frame + frame_count))
            function_count += len(part.functions)
            frame_count += len(part.frames)
            stack_count += len(part.stacks)
        functions = Functions.of([]).extended(*(part.functions for part in parts))
        return cls(functions, Frames.of([]).extended(*frames), Stacks.of([], []).extended(*stacks))

    def stack_functions(self) -> Column:
        """The youngest function of each stack."""
        functions: Column = self.frames.function[self.stacks.frame]
        return functions

    def stack_categories(self, *, literally: bool = False) -> tuple[Column, list[str]]:
        """The category of each stack, as an index into the list of names.

        That is its youngest frame's, with two exceptions unless categories are taken `literally`. Native code counts
        for a label that it runs under. And the collector and the compiler spend much of their time in code that the
        whole runtime shares, which counts for them when they are its caller.
        """
        parent = self.stacks.parent
        numbers, names = distinct_values([UNCATEGORISED, *self.functions.category])
        own = np.where(self.functions.category == "", -1, numbers[1:])[self.stack_functions()]

        def is_any(categories: set[str]) -> Column:
            return lookup(np.array([name in categories for name in names]), own, False)

        def pass_down(givers: Column, takers: Column) -> None:
            if givers.any():
                own[takers & lookup(givers, trees.nearest(parent, ~takers & (own >= 0)), False)] = -1

        if not literally:
            pass_down((self.frames.kind == KINDS.index(Kind.LABEL))[self.stacks.frame], is_any({Category.NATIVE.value}))
            pass_down(is_any(SERVICES), is_any(SHARED))
        return trees.inherit(parent, own).clip(min=0), names

    def with_frames(self, functions: Functions, kind: Kind = Kind.LABEL) -> tuple["Calls", Column]:
        """Add functions, and a frame for each. Returns those frames."""
        added = np.arange(len(functions), dtype=np.int32)
        frames = self.frames.extended(Frames.of(added + len(self.functions), kind=KINDS.index(kind)))
        return Calls(self.functions.extended(functions), frames, self.stacks), added + len(self.frames)

    def rebuilt(self, tree: trees.Rebuilt) -> tuple["Calls", Column]:
        return replace(self, stacks=Stacks(tree.parent, tree.label)), tree.moved

    def rewired(self, parent: Column, frame: Column) -> tuple["Calls", Column]:
        """Give each node a new parent (any earlier node, or -1) and a new frame (-1 dissolves it into the parent)."""
        return self.rebuilt(trees.merge(parent, frame))

    def deduplicated(self) -> tuple["Calls", Column]:
        """Make equal functions, frames and stacks one row each."""
        function, _ = distinct_values(self.functions.identities())
        frames = replace(self.frames, function=function[self.frames.function])
        frame, first_frames = distinct_rows(*frames.columns().values())
        calls = Calls(self.functions.take(distinct_rows(function)[1]), frames.take(first_frames), self.stacks)
        return calls.rewired(self.stacks.parent, frame[self.stacks.frame])

    def pruned(self, used_stacks: Column) -> tuple["Calls", Column]:
        """Keep only what these stacks need. Returns where they went, and not where the others did."""
        tree = trees.prune(self.stacks.parent, self.stacks.frame, used_stacks)
        frame, used_frames = distinct_rows(tree.label)
        frames = self.frames.take(tree.label[used_frames])
        function, used_functions = distinct_rows(frames.function)
        functions = self.functions.take(frames.function[used_functions])
        return Calls(functions, replace(frames, function=function), Stacks(tree.parent, frame)), tree.moved[used_stacks]

    def under_label(self, name: str, stacks: Column) -> tuple["Calls", Column]:
        """Add a copy of each of `stacks` (-1 is the empty one) under a new root. Returns the copies."""
        calls, frame = self.with_frames(Functions.of([name]))
        copy = trees.prune(self.stacks.parent, self.stacks.frame, stacks[stacks >= 0])
        root = len(self.stacks)
        added = Stacks.of(np.append(-1, copy.parent + root + 1), np.append(frame, copy.label))
        return replace(calls, stacks=self.stacks.extended(added)), lookup(copy.moved, stacks) + root + 1
