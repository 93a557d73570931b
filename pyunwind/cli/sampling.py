"""What `record` and `top` share: the flags that choose a target and how it is sampled."""

import argparse
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, TypeAlias

from pyunwind.capture.launch import Launched, java_flags
from pyunwind.cli import prepare_for_numpy, say
from pyunwind.cli.units import duration
from pyunwind.errors import UsageError
from pyunwind.recorder import EVENTS, Recorder, check_options

if TYPE_CHECKING:
    from pyunwind.allocations.recorder import AllocationRecorder

AnyRecorder: TypeAlias = "Recorder | AllocationRecorder"
Started: TypeAlias = tuple[AnyRecorder, Launched | None]
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def add_sampling_arguments(parser: argparse.ArgumentParser, events: Sequence[str] = EVENTS) -> None:
    parser.add_argument("words", nargs="*", metavar="PID | -- COMMAND", help="a process, or a command to start")
    parser.add_argument("-p", "--pid", type=int, help="the process")
    parser.add_argument("-d", "--duration", type=duration, metavar="SECONDS", help="default: until Ctrl-C or its exit")
    parser.add_argument("-r", "--rate", type=float, default=100, metavar="HZ", help="samples a second (default: 100)")
    parser.add_argument("-e", "--event", choices=events, default="cpu", help="wall also samples blocked threads")
    parser.add_argument("-s", "--subprocesses", action="store_true", help="follow child processes")
    parser.add_argument("--nonblocking", action="store_true", help="never stop a thread, even for a moment")


def chosen_target(arguments: argparse.Namespace) -> int | list[str]:
    words = arguments.words
    if (arguments.pid is None) == (not words):
        raise UsageError("name one target: a process with -p PID, or a command to start after --")
    is_alloc = arguments.event == "alloc"
    check_options(arguments.duration, arguments.rate, "cpu" if is_alloc else arguments.event)
    if words and not (len(words) == 1 and words[0].isdecimal()):
        return list(words)
    if is_alloc:
        raise UsageError(
            "-e alloc cannot attach, since it would have to write to the process; "
            "start the program with `pyunwind record -e alloc -- COMMAND`"
        )
    return int(words[0] if words else arguments.pid)


def _launch(command: list[str], variables: Mapping[str, str] | None = None) -> Launched:
    flags = java_flags(command)
    child = Launched([command[0], *flags, *command[1:]], variables)
    if flags:
        say(f"added {' '.join(flags)} to the command, for exact inlined frames")
    return child


def _end(child: Launched) -> None:
    if status := child.poll():
        say(f"{child.name} " + (f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"))
    elif status is None:
        say(f"the recording is over, so {child.name} is asked to end (SIGTERM)")
        child.terminate()


def _start_sampling(arguments: argparse.Namespace, target: int | list[str], stack: ExitStack) -> Started:
    options = {name: getattr(arguments, name) for name in ("duration", "rate", "event", "nonblocking", "subprocesses")}
    if isinstance(target, int):
        return stack.enter_context(Recorder(target, **options)), None
    child = _launch(target)
    stack.callback(_end, child)
    return stack.enter_context(Recorder(child.pid, starting=child.name, **options)), child


def _start_allocations(arguments: argparse.Namespace, command: list[str], stack: ExitStack) -> Started:
    from pyunwind.allocations.channel import Channel
    from pyunwind.allocations.recorder import AllocationRecorder

    channel = Channel(command[0], arguments.interval, arguments.subprocesses)
    child = _launch(command, channel.environment)
    stack.callback(_end, child)
    say("preloading the allocation hook into the command")
    return stack.enter_context(AllocationRecorder(child.pid, channel, child.name, arguments.duration)), child


@contextmanager
def sampling(arguments: argparse.Namespace) -> Iterator[AnyRecorder]:
    """A running recorder, which the signals that would end us only stop. A command that we started ends with it."""
    target = chosen_target(arguments)
    with ExitStack() as stack:
        if arguments.event == "alloc" and isinstance(target, list):
            recorder, child = _start_allocations(arguments, target, stack)
        else:
            recorder, child = _start_sampling(arguments, target, stack)
        for number in ENDING_SIGNALS:
            # Under nohup the hang-up stays ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: recorder.stop()))
        if child:
            child.release()
        prepare_for_numpy()
        yield recorder


def describe_counts(recorder: AnyRecorder) -> str:
    return "{samples:,} samples, {incomplete:,} incomplete, {lost:,} lost".format(**recorder.counts())
