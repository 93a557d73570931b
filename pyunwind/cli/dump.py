"""`pyunwind dump`: the stack of every thread."""

import argparse
import os

from pyunwind.cli import say
from pyunwind.cli.stacks import dump_lines, wants_colour, write_lines
from pyunwind.cli.targets import add_target_arguments, open_target
from pyunwind.errors import UsageError
from pyunwind.frames import Frame, Stack
from pyunwind.process import Thread


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    parser.add_argument("-j", "--json", action="store_true", help="print JSON, with every field of every frame")
    parser.add_argument("--save", metavar="SNAPSHOT", help="also write a snapshot, which dump replays on any machine")
    parser.add_argument("--nonblocking", action="store_true", help="never stop a thread, even for a moment")


def as_json(pid: int, dump: list[tuple[Thread, Stack]]) -> str:
    import json

    threads = [
        {
            "tid": thread.tid,
            "name": thread.name,
            "state": thread.state,
            "complete": stack.complete,
            "reason": stack.reason,
            "frames": [dict(zip(Frame._fields, frame, strict=True)) for frame in stack.frames],
        }
        for thread, stack in dump
    ]
    return json.dumps({"pid": pid, "threads": threads}, check_circular=False)


def check_save_path(path: str, source: str | None) -> None:
    from pyunwind.formats.output import STDOUT, check_writable

    if path == STDOUT:
        raise UsageError("the dump itself goes to standard output; give --save a file")
    if source and os.path.exists(source) and os.path.exists(path) and os.path.samefile(source, path):
        raise UsageError(f"--save would overwrite {source}, which is being read; choose another path")
    check_writable(path)


def run(arguments: argparse.Namespace) -> None:
    if arguments.save is not None:
        check_save_path(arguments.save, arguments.target)
    with open_target(arguments) as process:
        if arguments.save is None:
            dump = process.dump(arguments.nonblocking)
        else:
            dump = process.save(arguments.save, arguments.nonblocking)
            say(f"saved {arguments.save}; it holds the threads' stack memory, so share it with care")
        if arguments.json:
            print(as_json(process.pid, dump))
        else:
            write_lines(dump_lines(process.pid, dump, wants_colour()))
