"""What `report` and `diff` share. Each transform flag is a method of Profile, and they apply in the order given."""

import argparse
from typing import TYPE_CHECKING, Any, NamedTuple

from pyunwind.cli import prepare_for_numpy
from pyunwind.cli.units import time_range
from pyunwind.formats import FORMAT_HELP, FORMAT_NAMES, check_output
from pyunwind.formats.output import STDOUT, check_spares

if TYPE_CHECKING:
    from pyunwind.profile import Profile

DEFAULT_ROWS = 30


class Step(NamedTuple):
    method: str
    arguments: tuple[Any, ...]

    def apply(self, profile: "Profile") -> "Profile":
        result: Profile = getattr(profile, self.method)(*self.arguments)
        return result


class AddStep(argparse.Action):
    def __call__(self, _: Any, namespace: argparse.Namespace, values: Any, __: Any = None) -> None:
        arguments = tuple(values) if isinstance(values, list | tuple) else () if values is None else (values,)
        if self.dest == "threads":
            # Several --thread flags add up. One after another, they would leave nothing.
            arguments = sum((step.arguments for step in namespace.steps if step.method == "threads"), arguments)
            namespace.steps = [step for step in namespace.steps if step.method != "threads"]
        namespace.steps = [*namespace.steps, Step(self.dest, arguments)]


def row_limit(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"write a number of rows, or 0 for all, not {text!r}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", action="append", default=[], metavar="FILE", help="write to this file")
    parser.add_argument("-f", "--format", choices=FORMAT_NAMES, metavar="FORMAT", help=FORMAT_HELP)
    parser.add_argument("-n", "--limit", type=row_limit, metavar="ROWS", help="how many rows to print; 0 prints all")
    parser.set_defaults(steps=[])
    group = parser.add_argument_group("transforms", "They apply in the order given. In a name, * matches any text.")

    def add(*flags: str, **options: Any) -> None:
        group.add_argument(*flags, action=AddStep, **options)

    add("--detach", metavar="FUNC", help="make the youngest call of FUNC a root, and leave other samples as they are")
    add("--focus", metavar="FUNC", help="keep only what runs under FUNC")
    add("--drop", metavar="FUNC", help="remove the samples that hold FUNC")
    add("--merge", "--hide", metavar="FUNC", help="hide FUNC, and give its time to its caller")
    add("--collapse-recursion", nargs="?", metavar="FUNC", help="leave one call of FUNC, or of any direct recursion")
    add("--collapse-library", metavar="LIB", help="make each run of frames in LIB one frame")
    add("--language", metavar="NAME", help="keep only the frames of java, js, python or native")
    add("--generated", choices=["label", "merge", "keep"], help="how to show unnamed JIT code (default: label)")
    add("--thread", dest="threads", metavar="THREAD", help="keep the threads with this name or id; may be repeated")
    add("--range", type=time_range, metavar="FROM:TO", help="keep this span, in seconds since the recording began")
    add("--invert", nargs=0, help="reverse every stack")
    add(
        "--summary",
        choices=["allocated", "retained", "freed", "free-sites"],
        help="which bytes of an allocation profile count (default: retained)",
    )


def checked_outputs(arguments: argparse.Namespace, inputs: list[str]) -> list[str]:
    """The files to write. A format without a file goes to standard output."""
    outputs: list[str] = arguments.output or ([STDOUT] if arguments.format else [])
    for path in outputs:
        check_output(path, arguments.format)
        check_spares(path, inputs)
    return outputs


def top_limit(arguments: argparse.Namespace) -> int | None:
    return DEFAULT_ROWS if arguments.limit is None else arguments.limit or None


def load(path: str) -> "Profile":
    prepare_for_numpy()
    from pyunwind.profile import Profile

    return Profile.load(path)
