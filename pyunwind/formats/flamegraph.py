"""A flame graph as one HTML file that needs no network. The page itself is in page/."""

import base64
import html
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pyunwind.formats.large_json import dump_in_pieces
from pyunwind.formats.strings import Strings
from pyunwind.tables import KINDS, Calls, signatures, trees
from pyunwind.tables.arrays import Column, indices, plain, plain_number
from pyunwind.tables.diff import Comparison
from pyunwind.tables.selection import Selection
from pyunwind.text import printable

PAGE = Path(__file__).with_name("page")
SCRIPTS = ("tree.js", "colours.js", "graph.js", "controls.js")


def tree_data(calls: Calls, sampled: Column, categories: Strings) -> tuple[dict[str, Any], Column]:
    """The tree of functions and kinds that these stacks need, and the node of each."""
    calls, sampled = calls.pruned(sampled)
    label = calls.frames.function * len(KINDS) + calls.frames.kind
    functions, places = calls.functions, Strings()
    stack_category, names = calls.stack_categories()
    tree = trees.merge(calls.stacks.parent, label[calls.stacks.frame])
    category = np.zeros(len(tree.parent), np.int32)
    category[tree.moved] = np.array(categories.number(names), np.int32)[stack_category]
    data = {
        "kinds": list(map(str, KINDS)),
        "names": list(map(printable, functions.name)),
        "functionFile": places.number(functions.file),
        "functionModule": places.number(functions.module),
        "functionSignature": places.number(map(signatures.readable, functions.signature)),
        "functionLine": functions.start_line,
        "places": list(map(printable, places)),
        "categories": list(map(printable, categories)),
        "parentOffset": indices(len(tree.parent)) - tree.parent,
        "label": tree.label,
        "category": category,
    }
    return data, tree.moved[sampled]


def page(title: str, data: dict[str, Any]) -> Iterator[bytes]:
    # OpenSSL takes 3 MB, which would otherwise add to the peak while the tree is built.
    import hashlib

    script = "".join((PAGE / name).read_text(encoding="utf-8") for name in SCRIPTS)
    head, tail = (PAGE / "page.html").read_text(encoding="utf-8").split("{data}")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    head = head.replace("{digest}", digest).replace("{style}", (PAGE / "page.css").read_text(encoding="utf-8"))
    yield head.replace("{title}", html.escape(printable(title))).encode()
    # "<" is all that could end the element, and in JSON it occurs only within strings.
    yield from (piece.replace(b"<", rb"\u003c") for piece in dump_in_pieces(data))
    yield tail.replace("{script}", script).encode()


def short_command(selection: Selection, otherwise: str) -> str:
    program, space, arguments = selection.recording.metadata.command.partition(" ")
    return os.path.basename(program) + space + arguments or otherwise


def write(selection: Selection) -> Iterator[bytes]:
    recording, rows = selection.recording, selection.rows()
    rows = rows.totals_by(rows.thread, rows.stack, rows.category)
    categories = Strings()
    categories.number(recording.categories)
    data, node = tree_data(selection.calls, rows.stack, categories)
    metadata = recording.metadata
    facts = [f"{metadata.rate:g} Hz"] if metadata.rate and not selection.is_allocations else []
    data |= {
        "unit": selection.unit,
        "measure": selection.describe_weight(),
        "facts": facts + ([f"{metadata.duration:,.1f} s"] if metadata.duration else []),
        "warnings": selection.warnings(),
        "threads": [{"tid": thread.tid, "name": printable(thread.name)} for thread in recording.threads],
        "rows": {"node": node, "weight": plain(rows.weight), "thread": rows.thread, "category": rows.category},
    }
    return page(short_command(selection, "Flame graph"), data)


def write_comparison(comparison: Comparison) -> Iterator[bytes]:
    """Widths are the mean of both shares, so that code which vanished stays in view."""
    before, after = comparison.before_shares, comparison.after_shares
    sampled = np.flatnonzero(before + after)
    data, node = tree_data(comparison.calls, sampled, Strings())
    sides = {"before": comparison.before, "after": comparison.after}
    data |= {
        "unit": "share",
        "facts": [
            f"{plain_number(s.rows().weight.sum()):,.0f} {s.describe_weight()} {when}" for when, s in sides.items()
        ],
        "warnings": [f"{when}: {warning}" for when, side in sides.items() for warning in side.warnings()],
        "threads": [],
        "rows": {"node": node, "weight": (before + after)[sampled] / 2, "change": (after - before)[sampled]},
    }
    return page(short_command(comparison.after, "Before and after"), data)
