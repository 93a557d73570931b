"""`pyunwind top`: the functions that a process is spending its time in, as it runs."""

import argparse
import heapq
import itertools
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pyunwind.cli.sampling import AnyRecorder, add_sampling_arguments, describe_counts, sampling
from pyunwind.cli.tables import titled
from pyunwind.text import printable

if TYPE_CHECKING:
    from pyunwind.profile import Profile

REFRESH_SECONDS = 1
PLAIN_ROWS = 20
HEADER = f"{'self':>7} {'total':>7} {'self time':>10} {'total time':>11}  function"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sampling_arguments(parser)


class Tally:
    """Each function's share of a CPU in the last period, and its seconds since the start, by title and signature."""

    def __init__(self, event: str) -> None:
        self.event = event
        self.self_seconds: dict[tuple[str, str], float] = defaultdict(float)
        self.total_seconds: dict[tuple[str, str], float] = defaultdict(float)
        self.self_share: dict[tuple[str, str], float] = defaultdict(float)
        self.total_share: dict[tuple[str, str], float] = defaultdict(float)
        self.categories = ""
        self.busy = self.seconds = 0.0

    def add(self, profile: "Profile") -> None:
        rate, duration = profile.metadata.rate, profile.metadata.duration
        # The stub of a period at the end says too little to replace the last whole one.
        is_whole = duration > REFRESH_SECONDS / 2 or (duration and not self.seconds)
        self.seconds += duration
        if is_whole:
            self.self_share.clear()
            self.total_share.clear()
        for row in profile.functions():
            key = (titled(row), row.signature)
            self.self_seconds[key] += row.self / rate
            self.total_seconds[key] += row.total / rate
            if is_whole:
                self.self_share[key] += row.self / rate / duration
                self.total_share[key] += row.total / rate / duration
        if is_whole:
            self.busy = profile.total / rate / duration
            shares = profile.categories().items()
            self.categories = ", ".join(f"{name} {weight / profile.total:.0%}" for name, weight in shares)

    def rows(self, limit: int) -> Iterator[str]:
        columns = (self.self_share, self.self_seconds, self.total_share, self.total_seconds)
        for key in heapq.nlargest(limit, self.total_seconds, key=lambda key: [column[key] for column in columns]):
            shares = f"{self.self_share[key]:7.1%} {self.total_share[key]:7.1%}"
            yield f"{shares} {self.self_seconds[key]:9.2f}s {self.total_seconds[key]:10.2f}s  {key[0]}"


def screen(recorder: AnyRecorder, tally: Tally, rows: int) -> list[str]:
    load = f"{tally.busy:.0%} of a CPU" if tally.event == "cpu" else f"{tally.busy:.0f} threads"
    lines = [
        f"{recorder.command} (pid {recorder.pid}), {tally.seconds:.0f} s: {describe_counts(recorder)}",
        f"{load}: {tally.categories}" if tally.categories else load,
        "",
        HEADER,
        *tally.rows(rows),
    ]
    return list(map(printable, lines))


def updates(recorder: AnyRecorder, tally: Tally) -> Iterator[None]:
    is_over = False
    while not is_over:
        is_over = recorder.wait(REFRESH_SECONDS)
        tally.add(recorder.take())
        yield


def watch(recorder: AnyRecorder, tally: Tally) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console()
    with console.screen() as view:
        for _ in itertools.chain([None], updates(recorder, tally)):
            lines = screen(recorder, tally, max(1, console.height - 4))
            styles = {lines[0]: "bold", HEADER: "reverse"}
            texts = [Text(line.ljust(console.width), styles.get(line, "")) for line in lines]
            view.update(Text("\n", no_wrap=True, overflow="crop").join(texts))


def run(arguments: argparse.Namespace) -> None:
    tally = Tally(arguments.event)
    with sampling(arguments) as recorder:
        if sys.stdout.isatty():
            watch(recorder, tally)
            print("\n".join(screen(recorder, tally, PLAIN_ROWS)))
        else:
            for _ in updates(recorder, tally):
                print("\n".join(screen(recorder, tally, PLAIN_ROWS)), end="\n\n", flush=True)
