"""The command line. Each command is a module with `add_arguments(parser)` and `run(arguments)`."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from pyunwind import __version__
from pyunwind.errors import Error, UsageError
from pyunwind.text import printable

COMMANDS = {
    "dump": "print the stack of every thread",
    "record": "sample a process and save a profile",
    "top": "watch where a process spends its time",
    "report": "print, reshape or convert a profile",
    "diff": "compare two profiles",
    "explain": "show how each frame of a stack was unwound",
    "include": "print the folder of the C header for labels",
}


def say(message: str) -> None:
    print(f"pyunwind: {printable(message)}", file=sys.stderr)


def prepare_for_numpy() -> None:
    """Make its import cheaper. This changes the environment, so a command to record must have been started already."""
    # We do no linear algebra, and the threads that NumPy starts for it cost more CPU than a small report.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # To measure the terminal, argparse would import shutil and with it three compressors, on every run.
        super().__init__(formatter_class=partial(argparse.HelpFormatter, width=80), **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def overview() -> Parser:
    parser = Parser(prog="pyunwind", description="See where each thread of a live process is.")
    parser.add_argument("-V", "--version", action="version", version=f"pyunwind {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def run_command(words: Sequence[str]) -> None:
    if not words:
        overview().print_help(sys.stderr)
    if not words or words[0] not in COMMANDS:
        # This prints the help or the version, or else refuses the call.
        overview().parse_args(words[:1])
    name, *words = words
    # Start-up time counts, so only the chosen command is described and imported.
    module = import_module(f"{__name__}.{name}")
    parser = Parser(prog=f"pyunwind {name}", description=COMMANDS[name])
    module.add_arguments(parser)
    arguments, unknown = parser.parse_known_args(words)
    if unknown:
        hint = " (a command to start goes after --)" if getattr(arguments, "words", None) else ""
        parser.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    module.run(arguments)


def main(words: Sequence[str] | None = None) -> int:
    warnings.showwarning = lambda message, *_, **__: say(str(message))
    try:
        run_command(sys.argv[1:] if words is None else words)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader (`head`, a pager) has seen enough. Python would complain again while it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (Error, OSError) as error:
        say(str(error))
        return 2 if isinstance(error, UsageError) else 1
    except MemoryError:
        say("out of memory; raise the memory limit or work on a smaller profile")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
