"""`pyunwind diff`: compare two profiles after the same transforms."""

import argparse
from typing import TYPE_CHECKING

from pyunwind import formats
from pyunwind.cli import reshaping, say, tables
from pyunwind.formats.output import STDOUT

if TYPE_CHECKING:
    from pyunwind.profile import Profile

FUNCTION_STEPS = {"detach", "focus", "drop", "merge", "collapse_recursion"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", help="the profile to compare against")
    parser.add_argument("after", help="the profile whose changes are shown")
    reshaping.add_arguments(parser)


def transformed(profiles: list["Profile"], steps: list[reshaping.Step]) -> tuple["Profile", "Profile"]:
    from pyunwind.profile import Profile
    from pyunwind.tables.diff import aligned, stable_name

    before, after = map(Profile, aligned(*(profile.selection for profile in profiles)))
    for step in steps:
        if step.method in FUNCTION_STEPS:
            step = step._replace(arguments=tuple(map(stable_name, step.arguments)))
        before, after = step.apply(before), step.apply(after)
    return before, after


def run(arguments: argparse.Namespace) -> None:
    inputs = [arguments.before, arguments.after]
    outputs = reshaping.checked_outputs(arguments, inputs)
    for path in outputs:
        formats.comparison_format(path, arguments.format)
    before, after = transformed(list(map(reshaping.load, inputs)), arguments.steps)
    diff = before.diff(after)
    for path in outputs:
        diff.save(path, arguments.format)
        say(f"wrote {'standard output' if path == STDOUT else path}")
    if STDOUT not in outputs:
        print(f"before: {tables.heading(before)}\nafter:  {tables.heading(after)}")
        tables.print_changes(diff, reshaping.top_limit(arguments))
