"""`pyunwind report`: print, reshape or convert a profile."""

import argparse
from typing import TYPE_CHECKING

from pyunwind.cli import reshaping, say, tables
from pyunwind.errors import UsageError
from pyunwind.formats.output import STDOUT

if TYPE_CHECKING:
    from pyunwind.profile import Profile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("profile", help="a .json or .json.gz profile, or collapsed stacks; - reads standard input")
    parser.add_argument(
        "--by", choices=["function", "line", "tree", "category", "thread"], help="what to print (default: function)"
    )
    parser.add_argument(
        "--min-percent", type=float, default=0.5, metavar="P", help="hide smaller nodes of the tree (default: 0.5)"
    )
    reshaping.add_arguments(parser)


def print_view(profile: "Profile", arguments: argparse.Namespace) -> None:
    is_inverted = any(step.method == "invert" for step in arguments.steps)
    view = arguments.by or ("tree" if is_inverted else "function")
    limit = arguments.limit or None
    top_limit = reshaping.top_limit(arguments)
    print(tables.heading(profile))
    if view == "function":
        tables.print_top_functions(profile, top_limit)
    elif view == "line":
        tables.print_top_lines(profile, top_limit)
    elif view == "tree":
        tables.print_tree(profile, arguments.min_percent / 100, limit)
    elif view == "category":
        tables.print_shares(profile, list(profile.categories().items())[:limit], "category")
    else:
        threads = [(f"{thread.name}  ({thread.tid})", weight) for thread, weight in profile.thread_weights().items()]
        tables.print_shares(profile, threads[:limit], "thread")


def run(arguments: argparse.Namespace) -> None:
    outputs = reshaping.checked_outputs(arguments, [arguments.profile])
    if arguments.by and STDOUT in outputs:
        raise UsageError("--by and the profile cannot both go to standard output: name a file with -o")
    profile = reshaping.load(arguments.profile)
    for step in arguments.steps:
        profile = step.apply(profile)
    for path in outputs:
        profile.save(path, arguments.format)
        say(f"wrote {'standard output' if path == STDOUT else path}: {tables.heading(profile)}")
    if arguments.by or not outputs:
        print_view(profile, arguments)
