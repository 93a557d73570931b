"""Collapsed stacks: on each line the names, oldest first and joined by semicolons, then the weight."""

import re
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from pyunwind._core import ffi, lib
from pyunwind.errors import FormatError
from pyunwind.formats import foreign
from pyunwind.frames import Category, Kind, Language
from pyunwind.tables import KINDS, Calls, Frames, Functions, Metadata, Samples, Stacks, Thread, trees
from pyunwind.tables.arrays import Column, checked, indices, sums, texts
from pyunwind.tables.assembly import EMPTY_STACK, assemble
from pyunwind.tables.columns import UNCATEGORISED
from pyunwind.tables.diff import Comparison
from pyunwind.tables.selection import Selection
from pyunwind.text import printable

READ_BYTES = 1 << 20
MAX_LINE_BYTES = 64 << 20

# The format has no field for the kind of a frame. perf's scripts and async-profiler append it to the name.
SUFFIXES = {
    "_[k]": (Kind.KERNEL, Language.NATIVE, Category.KERNEL),
    "_[0]": (Kind.INTERPRETED, Language.JAVA, Category.JAVA),
    "_[1]": (Kind.COMPILED, Language.JAVA, Category.JAVA),
    "_[j]": (Kind.COMPILED, Language.JAVA, Category.JAVA),
    "_[i]": (Kind.INLINED, Language.JAVA, Category.JAVA),
}
SUFFIX_LENGTH = 4
SPELLINGS = [
    (r"\.py(:\d+)?\)|\.py:\w", (Kind.INTERPRETED, Language.PYTHON, Category.PYTHON)),
    (r"\.[cm]?[jt]s:\d| node:\w|\A(JS|LazyCompile):", (Kind.COMPILED, Language.JS, Category.JS)),
    (r"\A([a-z]\w*[./]){2,}[A-Z][\w$/.+]*[.:][a-z<]", (Kind.COMPILED, Language.JAVA, Category.JAVA)),
    (r"::", (Kind.NATIVE, Language.NATIVE, Category.NATIVE)),
]
UNKNOWN = (Kind.NATIVE, "", UNCATEGORISED)


def describe(names: list[str]) -> tuple[Functions, Frames]:
    """A function and a frame for each name, with what its spelling says about it."""
    spellings = [(re.compile(pattern).search, traits) for pattern, traits in SPELLINGS]
    bare, described = [], []
    for name in names:
        marked = SUFFIXES.get(name[-SUFFIX_LENGTH:]) if len(name) > SUFFIX_LENGTH else None
        bare.append(name[:-SUFFIX_LENGTH] if marked else name)
        traits: tuple[Kind, str, str] = marked or UNKNOWN
        for search, spelled in spellings:
            if search(name):
                # perf marks the output of every JIT with _[j], so the spelling knows the language better.
                traits = marked if marked and marked[0] is Kind.KERNEL else ((marked or spelled)[0], *spelled[1:])
                break
        described.append(traits)
    kind, language, category = np.array(described, object).reshape(-1, 3).T
    functions = Functions.of(bare, language=texts(map(str, language)), category=texts(map(str, category)))
    return functions, Frames.of(indices(len(names)), kind=list(map(KINDS.index, kind)))


def feed(parser: Any, text: bytes) -> bytes:
    """Parse the whole lines of `text`, and return the rest."""
    lines_before = lib.pu_collapsed_result(parser).line_count
    size = checked(lib.pu_collapsed_parse(parser, text, len(text)))
    number = lib.pu_collapsed_result(parser).line_count
    if size == lib.PU_TABLES_FULL:
        raise FormatError(f"it has over {trees.MAX_NODES:,} distinct call paths; split it by lines")
    if size == lib.PU_COLLAPSED_NO_WEIGHT:
        line = text.split(b"\n")[number - lines_before - 1].strip()[-60:].decode(errors="replace")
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
    calls = Calls(*describe(names), stacks)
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
