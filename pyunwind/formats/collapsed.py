"""Collapsed stacks: on each line the names, oldest first and joined by semicolons, then the weight."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from pyunwind._core import ffi, lib
from pyunwind.errors import FormatError
from pyunwind.formats import foreign, spellings
from pyunwind.tables import Calls, Metadata, Samples, Stacks, Thread, trees
from pyunwind.tables.arrays import Column, checked, sums, texts
from pyunwind.tables.assembly import EMPTY_STACK, assemble
from pyunwind.tables.diff import Comparison
from pyunwind.tables.selection import Selection
from pyunwind.text import printable

READ_BYTES = 1 << 20
MAX_LINE_BYTES = 64 << 20


def feed(parser: Any, text: bytes) -> bytes:
    """Parse the whole lines of `text`, and return the rest."""
    lines_before = lib.pu_collapsed_result(parser).line_count
    size = checked(lib.pu_collapsed_parse(parser, text, len(text)))
    number = lib.pu_collapsed_result(parser).line_count
    if size == lib.PU_TABLES_FULL:
        raise FormatError(f"it has over {trees.MAX_NODES:,} distinct call paths; split it by lines")
    if size == lib.PU_COLLAPSED_NO_WEIGHT:
        line = text.splitlines()[number - lines_before - 1].strip()[-60:].decode(errors="replace")
        raise FormatError(
            f"line {number} ends in '{line}', but each line of collapsed stacks ends in a space and a weight of 0 or "
            "more; mend the line, or copy the file again if it was cut short"
        )
    if len(text) - size > MAX_LINE_BYTES:
        raise FormatError(f"line {number + 1} is over {MAX_LINE_BYTES >> 20} MiB long; give collapsed stacks")
    return text[size:]


def copied(array: Any, count: int, dtype: str) -> Column:
    return np.frombuffer(ffi.buffer(array, count * np.dtype(dtype).itemsize), dtype).copy()


def read(file: IO[bytes]) -> Selection:
    if not (created := lib.pu_collapsed_create(trees.MAX_NODES)):
        raise MemoryError
    with ffi.gc(created, lib.pu_collapsed_destroy) as parser:
        rest = b""
        while chunk := file.read(max(READ_BYTES, len(rest))):
            rest = feed(parser, rest + chunk)
        feed(parser, rest + b"\n")
        tree = lib.pu_collapsed_result(parser)
        stacks = Stacks(copied(tree.parent, tree.node_count, "int32"), copied(tree.label, tree.node_count, "int32"))
        weight = np.append(copied(tree.weight, tree.node_count, "float64"), tree.stackless_weight)
        names = ffi.buffer(tree.names, tree.names_size)[:].decode(errors="backslashreplace").split("\n")[:-1]
    sampled = np.flatnonzero(weight)
    samples = Samples.of(np.where(sampled == len(stacks), EMPTY_STACK, sampled), weight=weight[sampled])
    calls = Calls(*spellings.describe(names), stacks)
    calls = foreign.with_generated(calls, foreign.bare_addresses(calls))
    return assemble(calls, [Thread(0, 0, "all threads")], samples, Metadata(event="", timed=False))


def line_safe(name: str) -> str:
    """The format has no quoting, so a name must not hold a separator, be blank, or start a comment."""
    return printable(name).replace(";", ":").strip().replace("# ", "#_") or "[unnamed]"


def spell_weight(weight: float) -> str:
    return f" {int(weight) if weight.is_integer() else np.format_float_positional(weight, 9, trim='-')}"


def lines(calls: Calls, *stack_weights: Column) -> Iterator[bytes]:
    names, name_of = np.unique(texts(map(line_safe, calls.functions.name)), return_inverse=True)
    tree = trees.merge(calls.stacks.parent, name_of[calls.stack_functions()])
    weights = [sums(tree.moved, weight, len(tree.parent)) for weight in stack_weights]
    leaves = np.flatnonzero(sum(weights))
    leaves = leaves[np.argsort(trees.preorder(tree.parent, np.argsort(tree.label, kind="stable"))[leaves])]
    callers = names + ";"
    for batch, nodes, ends in trees.paths(tree.parent, leaves):
        words = callers[tree.label[nodes]]
        numbers = sum((texts(map(spell_weight, weight[leaves[batch]].tolist())) for weight in weights), texts([""]))
        words[ends - 1] = names[tree.label[leaves[batch]]] + numbers + "\n"
        yield "".join(words.tolist()).encode()


def write(selection: Selection) -> Iterator[bytes]:
    return lines(selection.calls, selection.stack_weights())


def write_comparison(comparison: Comparison) -> Iterator[bytes]:
    """Two weights a line, as flamegraph.pl takes them. The first profile is scaled to the total of the second."""
    total = comparison.after.rows().weight.sum()
    return lines(comparison.calls, *((s * total).round(3) for s in (comparison.before_shares, comparison.after_shares)))
