"""The arguments that name a process, a core file or a snapshot."""

import argparse

from pyunwind.errors import UsageError
from pyunwind.process import Process, attach


def add_target_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("target", nargs="?", metavar="PID | CORE | SNAPSHOT", help="what to look at")
    choice.add_argument("-p", "--pid", type=int, help="the same as a bare PID")
    parser.add_argument(
        "--binaries",
        action="append",
        default=[],
        metavar="PATH",
        help="a file, or a folder or root file system, that holds a core's program and libraries; may be repeated",
    )


def open_target(arguments: argparse.Namespace) -> Process:
    if arguments.pid is None and not (arguments.target.isascii() and arguments.target.isdigit()):
        from pyunwind.loading import load

        return load(arguments.target, arguments.binaries)
    if arguments.binaries:
        raise UsageError("--binaries is for core files; leave it out for a live process")
    return attach(int(arguments.target) if arguments.pid is None else arguments.pid)
