"""`pyunwind diff`: compare two profiles after the same transforms."""

import argparse

from pyunwind import formats
from pyunwind.cli import say, tables, transforms
from pyunwind.cli.report import DEFAULT_ROWS
from pyunwind.formats.output import STDOUT, check_spares

FUNCTION_STEPS = {"detach", "focus", "drop", "merge", "collapse_recursion"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", help="the profile to compare against")
    parser.add_argument("after", help="the profile whose changes are shown")
    transforms.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from pyunwind.profile import Profile
    from pyunwind.tables.diff import aligned, stable_name

    outputs = arguments.output or ([STDOUT] if arguments.format else [])
    inputs = [arguments.before, arguments.after]
    for path in outputs:
        formats.comparison_format(path, arguments.format)
        formats.check_output(path, arguments.format)
        check_spares(path, inputs)
    before, after = map(Profile, aligned(*(Profile.load(path).selection for path in inputs)))
    for step in arguments.steps:
        if step.method in FUNCTION_STEPS:
            step = step._replace(arguments=tuple(map(stable_name, step.arguments)))
        before, after = step.apply(before), step.apply(after)
    diff = before.diff(after)
    for path in outputs:
        diff.save(path, arguments.format)
        say(f"wrote {'standard output' if path == STDOUT else path}")
    if STDOUT not in outputs:
        print(f"before: {tables.heading(before)}\nafter:  {tables.heading(after)}")
        tables.print_changes(diff, DEFAULT_ROWS if arguments.limit is None else arguments.limit or None)
