"""What `record` and `top` share: the flags that choose a target and how it is sampled."""

import argparse
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pyunwind.capture.launch import Launched, java_flags
from pyunwind.cli import say
from pyunwind.errors import UsageError
from pyunwind.recorder import EVENTS, Recorder, check_options

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def seconds(text: str) -> float | None:
    return None if text == "unlimited" else float(text)


def add_sampling_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="PID | -- COMMAND", help="a process, or a command to start")
    parser.add_argument("-p", "--pid", type=int, help="the process")
    parser.add_argument("-d", "--duration", type=seconds, metavar="SECONDS", help="default: until Ctrl-C or its exit")
    parser.add_argument("-r", "--rate", type=float, default=100, metavar="HZ", help="samples a second (default: 100)")
    parser.add_argument("-e", "--event", choices=EVENTS, default="cpu", help="wall also samples blocked threads")
    parser.add_argument("-s", "--subprocesses", action="store_true", help="follow child processes")
    parser.add_argument("--nonblocking", action="store_true", help="never stop a thread, even for a moment")


def chosen_target(arguments: argparse.Namespace) -> int | list[str]:
    words = arguments.words
    if (arguments.pid is None) == (not words):
        raise UsageError("name one target: a process with -p PID, or a command to start after --")
    check_options(arguments.duration, arguments.rate, arguments.event)
    if len(words) == 1 and words[0].isdecimal():
        return int(words[0])
    return list(words) or int(arguments.pid)


def _launch(command: list[str]) -> Launched:
    flags = java_flags(command)
    child = Launched([command[0], *flags, *command[1:]])
    if flags:
        say(f"added {' '.join(flags)} to the command, for exact inlined frames")
    return child


def _end(child: Launched) -> None:
    if status := child.poll():
        say(f"{child.name} " + (f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"))
    elif status is None:
        child.terminate()


@contextmanager
def sampling(arguments: argparse.Namespace) -> Iterator[Recorder]:
    """A running recorder, which the signals that would end us only stop. A command that we started ends with it."""
    target = chosen_target(arguments)
    options = {name: getattr(arguments, name) for name in ("duration", "rate", "event", "nonblocking", "subprocesses")}
    with ExitStack() as stack:
        child = None
        if isinstance(target, list):
            child = _launch(target)
            stack.callback(_end, child)
            target, options["starting"] = child.pid, child.name
        recorder = stack.enter_context(Recorder(target, **options))
        for number in ENDING_SIGNALS:
            # Under nohup the hang-up stays ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: recorder.stop()))
        if child:
            child.release()
        yield recorder


def describe_counts(recorder: Recorder) -> str:
    return "{samples:,} samples, {incomplete:,} incomplete, {lost:,} lost".format(**recorder.counts())
