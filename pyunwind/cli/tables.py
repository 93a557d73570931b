"""Profiles as text for a terminal."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from pyunwind.text import printable

if TYPE_CHECKING:
    from pyunwind.profile import Diff, Profile
    from pyunwind.tables.views import FunctionWeight

MAX_INDENT = 48


def amount(weight: float) -> str:
    return f"{weight:,.0f}" if weight == int(weight) or weight >= 1000 else f"{weight:,.3g}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Numbers are aligned to the right. The last column is text, and is never cut."""
    lines = [header, *rows]
    widths = [max(len(line[index]) for line in lines) for index in range(len(header) - 1)]
    if len(lines) > 1:
        print("\n".join("  ".join([*map(str.rjust, line, widths), printable(line[-1])]) for line in lines))


def heading(profile: "Profile") -> str:
    metadata = profile.metadata
    text = f"{amount(profile.total)} {profile.selection.describe_weight()}"
    if metadata.duration:
        text += f", from a recording of {metadata.duration:,.1f} s"
    return "; ".join([text, *profile.selection.warnings()])


def titled(row: "FunctionWeight") -> str:
    place = os.path.basename(row.file or row.module) + (f":{row.line}" if row.file and row.line else "")
    return f"{row.name}  ({place})" if place and not row.name.startswith(f"{place}+") else row.name


def print_functions(profile: "Profile", rows: Sequence["FunctionWeight"], title: str) -> None:
    from pyunwind.tables.signatures import readable

    titles = list(map(titled, rows))
    seen: dict[str, set[str]] = {}
    for text, row in zip(titles, rows, strict=True):
        seen.setdefault(text, set()).add(row.signature)
    total = profile.total
    print_table(
        ["self", "%", "total", "%", title],
        (
            [
                *(cell for weight in (row.self, row.total) for cell in (amount(weight), f"{weight / total:.1%}")),
                f"{text}  {readable(row.signature)}".rstrip() if len(seen[text]) > 1 else text,
            ]
            for text, row in zip(titles, rows, strict=True)
        ),
    )


def print_top_functions(profile: "Profile", limit: int | None = 10) -> None:
    print_functions(profile, profile.functions(limit), "function")


def print_top_lines(profile: "Profile", limit: int | None) -> None:
    print_functions(profile, profile.lines(limit), "line")


def indent(depth: int) -> str:
    """Very deep stacks would run off the screen, so the indent starts again and says how deep it is."""
    laps, rest = divmod(depth, MAX_INDENT)
    return (f"[{depth}] " if laps else "") + "  " * rest


def print_tree(profile: "Profile", min_share: float, limit: int | None) -> None:
    total = profile.total
    print_table(
        ["total", "%", "self", "function"],
        (
            [amount(row.total), f"{row.total / total:.1%}", amount(row.self), indent(row.depth) + row.name]
            for row in profile.tree(min_share)[:limit]
        ),
    )


def print_shares(profile: "Profile", weights: Iterable[tuple[str, float]], title: str) -> None:
    rows = ([amount(weight), f"{weight / profile.total:.1%}", name] for name, weight in weights)
    print_table([profile.selection.unit, "%", title], rows)


def print_changes(diff: "Diff", limit: int | None) -> None:
    def cells(before: float, after: float) -> list[str]:
        return [f"{before:.1%}", f"{after:.1%}", f"{round(after - before, 3) + 0.0:+.1%}"]

    print_table(
        ["self before", "after", "change", "total before", "after", "change", "function"],
        (
            [
                *cells(row.self_before, row.self_after),
                *cells(row.total_before, row.total_after),
                f"{row.name}  ({row.place})" if row.place else row.name,
            ]
            for row in diff.functions(limit)
        ),
    )
