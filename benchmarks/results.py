"""Measurements, and the Markdown table that they are printed as."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple


class Row(NamedTuple):
    """One value for each round. Less is better, and the peer's rounds pair up with ours."""

    measure: str
    unit: str
    ours: Sequence[float]
    peer_name: str = ""
    peer: Sequence[float] = ()


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values, unit):
    """The median, and the range if there is one."""
    text = f"{number(median(values))}{unit}"
    return text if min(values) == max(values) else f"{text} ({number(min(values))} to {number(max(values))})"


def print_rows(rows):
    print("| Measure | pyunwind | Beside | Theirs | Theirs / ours |\n|---|---|---|---|---|")
    for row in rows:
        cells = [row.measure, spread(row.ours, f" {row.unit}"), "", "", ""]
        if row.peer:
            ratio = f"{number(median(row.peer) / median(row.ours))}x" if median(row.ours) > 0 else ""
            cells[2:] = row.peer_name, spread(row.peer, ""), ratio
        print(f"| {' | '.join(cells)} |", flush=True)


def print_columns(unit, columns):
    """A table of one thing at many sizes: for each column's title, the rounds of each row."""
    print(f"\n| {' | '.join([unit, *columns])} |\n|{'---|' * (len(columns) + 1)}")
    for name in next(iter(columns.values())):
        print(f"| {' | '.join([name, *(spread(column[name], '') for column in columns.values())])} |", flush=True)
