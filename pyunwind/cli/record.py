"""`pyunwind record`: sample a process and save a profile."""

import argparse
import itertools
import math
import os
import re
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from pyunwind import formats
from pyunwind._core import lib
from pyunwind.capture.launch import JAVA_FLAGS
from pyunwind.cli import say
from pyunwind.cli.sampling import AnyRecorder, add_sampling_arguments, chosen_target, describe_counts, sampling
from pyunwind.cli.units import byte_count, seconds
from pyunwind.errors import UsageError
from pyunwind.formats.output import check_writable, is_stream, write_atomically
from pyunwind.frames import Language
from pyunwind.recorder import EVENTS

if TYPE_CHECKING:
    from pyunwind.profile import Profile

DEFAULT_FORMATS = ("firefox", "flamegraph")
PROGRESS_SECONDS = 0.25
SHORTEST_PERIOD_SECONDS = 0.1
NOTABLE_SHARE = 0.05
CLEAR_LINE = "\r\x1b[K"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sampling_arguments(parser, (*EVENTS, "alloc"))
    parser.add_argument(
        "--interval",
        type=byte_count,
        metavar="BYTES",
        help="for -e alloc: the mean distance between samples (default: 512k; 0 takes all)",
    )
    parser.add_argument(
        "-o", "--output", action="append", default=[], metavar="FILE", help="its ending picks the format; repeatable"
    )
    parser.add_argument("-f", "--format", choices=formats.FORMAT_NAMES, metavar="FORMAT", help=formats.FORMAT_HELP)
    parser.add_argument("--every", type=seconds, metavar="SECONDS", help="write new files after each such period")
    parser.add_argument("--stats", metavar="FILE", help="write the counts and costs of the recording as JSON")


def split_ending(path: str) -> tuple[str, str]:
    endings = "|".join(re.escape(ending) for row in formats.FORMATS.values() for ending in row.endings)
    match = re.search(rf"({endings})(\.gz)?$", path, re.IGNORECASE)
    return (path[: match.start()], match[0]) if match else os.path.splitext(path)


def fresh_paths(parts: list[tuple[str, str]], start_time: float) -> list[str]:
    """Each stem and ending with the time between them, and a count if that would overwrite a file."""
    stamp = time.strftime("%Y%m%d-%H%M%S", time.localtime(start_time))
    suffixes = itertools.chain([""], (f"_{count}" for count in itertools.count(2)))
    choices = ([f"{stem}-{stamp}{suffix}{ending}" for stem, ending in parts] for suffix in suffixes)
    return next(paths for paths in choices if not any(map(os.path.lexists, paths)))


def output_paths(arguments: argparse.Namespace, program: str, start_time: float) -> list[str]:
    if arguments.output:
        parts = [split_ending(path) for path in arguments.output]
        return fresh_paths(parts, start_time) if arguments.every else list(arguments.output)
    stem = re.sub(r"[^\w.]+", "-", program, flags=re.ASCII).strip("-.")[:40] or "profile"
    names = [formats.choose_format("", arguments.format)] if arguments.format else DEFAULT_FORMATS
    return fresh_paths([(stem, formats.FORMATS[name].endings[0]) for name in names], start_time)


def check_outputs(arguments: argparse.Namespace) -> None:
    if arguments.every is not None and not arguments.every >= SHORTEST_PERIOD_SECONDS:
        raise UsageError(f"--every {arguments.every:g} is too short; give at least {SHORTEST_PERIOD_SECONDS} seconds")
    if arguments.every and any(map(is_stream, arguments.output)):
        raise UsageError("--every writes a file for each period; give -o a file name, not a stream")
    paths = output_paths(arguments, "", time.time())
    for path in paths:
        formats.check_output(path, arguments.format)
    if arguments.stats is not None:
        check_writable(arguments.stats)
        if not is_stream(arguments.stats) and os.path.realpath(arguments.stats) in map(os.path.realpath, paths):
            raise UsageError(f"--stats and -o both name {arguments.stats}; give each a file of its own")


def end_of_period(started: float, every: float | None) -> float:
    """Periods that passed while we were suspended get no empty files."""
    return started + every * ((time.monotonic() - started) // every + 1) if every else math.inf


def wait_with_progress(recorder: AnyRecorder, until: float, started: float) -> bool:
    """Whether the recording is over."""
    if not sys.stderr.isatty():
        return recorder.wait(None if until == math.inf else max(0, until - time.monotonic()))
    while not (is_over := recorder.wait(max(0, min(PROGRESS_SECONDS, until - time.monotonic())))):
        if time.monotonic() >= until:
            break
        show(f"{time.monotonic() - started:.0f} s: {describe_counts(recorder)} (Ctrl-C ends it)")
    show("")
    return is_over


def show(progress: str) -> None:
    # The profile must still be saved after the terminal has hung up.
    with suppress(OSError):
        os.write(sys.stderr.fileno(), f"{CLEAR_LINE}{progress}".encode())


def make_room(recorder: AnyRecorder) -> None:
    """Walking takes as much memory as saving does, so the one is given back before the other begins."""
    recorder.close()
    lib.pu_return_free_memory()


def save(profile: "Profile", arguments: argparse.Namespace) -> list[str]:
    paths = output_paths(arguments, profile.metadata.command, profile.metadata.start_time)
    for path in paths:
        profile.save(path, arguments.format)
    return paths


def approximate_java_share(profile: "Profile") -> float:
    calls = profile.selection.calls
    is_approximate = calls.frames.approximate & (calls.functions.language == Language.JAVA.value)[calls.frames.function]
    return float(profile.selection.stack_weights()[is_approximate[calls.stacks.frame]].sum() / (profile.total or 1))


def summarise(recorder: AnyRecorder, last: "Profile", arguments: argparse.Namespace) -> None:
    stats = recorder.stats()
    if arguments.stats is not None:
        import json

        write_atomically(arguments.stats, [json.dumps(stats, indent=2).encode(), b"\n"])
    say(describe_counts(recorder))
    if (share := approximate_java_share(last)) >= NOTABLE_SHARE:
        say(f"{share:.0%} of samples end in an approximate Java frame; {' '.join(JAVA_FLAGS)} makes them exact")
    if not stats["samples"] and arguments.event == "cpu":
        say("the process used too little CPU for a sample; -e wall shows where it waits")
    if stats["lost"] and arguments.event == "alloc":
        say("a lost free looks like a leak; record again, and do not suspend pyunwind meanwhile")


def run(arguments: argparse.Namespace) -> None:
    chosen_target(arguments)
    if arguments.interval is not None and arguments.event != "alloc":
        raise UsageError("--interval is the distance in bytes for -e alloc; set how often to sample with -r HZ")
    check_outputs(arguments)
    with sampling(arguments) as recorder:
        started = time.monotonic()
        while True:
            until = end_of_period(started, arguments.every)
            # The last period is not followed by an empty one.
            is_last = arguments.duration and until > started + arguments.duration - SHORTEST_PERIOD_SECONDS / 2
            is_over = wait_with_progress(recorder, math.inf if is_last else until, started)
            if is_over:
                make_room(recorder)
            profile = recorder.take()
            paths = save(profile, arguments)
            if is_over:
                break
            say(f"wrote {', '.join(paths)}")
            del profile
        summarise(recorder, profile, arguments)
        say(f"wrote {', '.join(paths)}")
    if not arguments.output and not arguments.every:
        import shlex

        from pyunwind.cli.tables import print_top_functions

        print_top_functions(profile)
        if formats.choose_format(paths[0], arguments.format) in ("firefox", "collapsed"):
            say(f"next, try: pyunwind report {shlex.quote(paths[0])} --by tree")
