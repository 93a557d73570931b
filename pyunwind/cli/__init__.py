"""The command line. Each command is a module with `add_arguments(parser)` and `run(arguments)`."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from importlib import import_module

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
# To measure the terminal, argparse would import shutil and with it three compressors, on every run.
HELP = partial(argparse.HelpFormatter, width=80)


def say(message: str) -> None:
    print(f"pyunwind: {printable(message)}", file=sys.stderr)


def prepare_for_numpy() -> None:
    """Make its import cheaper. This changes the environment, so a command to record must have been started already."""
    # We do no linear algebra, and the threads that NumPy starts for it cost more CPU than a small report.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def parse(words: Sequence[str]) -> argparse.Namespace:
    description = "See where each thread of a live process is."
    parser = argparse.ArgumentParser(prog="pyunwind", description=description, formatter_class=HELP)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    # Start-up time counts, so only the chosen command is described and imported.
    chosen = [name for name in words[:1] if name in COMMANDS]
    for name in chosen or COMMANDS:
        subparser = commands.add_parser(name, help=COMMANDS[name], description=COMMANDS[name], formatter_class=HELP)
        if chosen:
            module = import_module(f"pyunwind.cli.{name}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser.parse_args(words)


def main(words: Sequence[str] | None = None) -> int:
    warnings.showwarning = lambda message, *_, **__: say(str(message))
    try:
        arguments = parse(sys.argv[1:] if words is None else words)
        status: int | None = arguments.run(arguments)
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
    return status or 0
