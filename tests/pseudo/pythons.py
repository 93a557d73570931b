"""The Python programs, and what must hold of their stacks."""

import json
from functools import cache
from itertools import pairwise
from pathlib import Path

from tests.pseudo.workloads import busy
from tests.support.runtimes import fetched
from tests.support.workloads import Workload, main_thread, wait_until

WORKLOADS = Path(__file__).parent / "workloads"
VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"]


def python(version):
    package = f"python-freethreading={version[:-1]}" if version.endswith("t") else f"python={version}"
    return fetched(f"python{version}", package) / "bin" / "python"


def start(interpreter, script, *arguments, prefix=()):
    return Workload([*prefix, interpreter, "-I", WORKLOADS / script, *arguments])


def own_account(workload):
    """What parked.py says of itself: its pid and each job's stack."""
    return json.loads(workload.ready_line.removeprefix("ready"))


def python_frames(stack):
    return [[frame.name, frame.file, frame.line] for frame in stack.frames if frame.language == "python"]


def check_parked(workload, stacks):
    assert {stack.reason for stack in stacks} == {"root"}
    seen = [python_frames(stack) for stack in stacks]
    for expected in own_account(workload)["stacks"].values():
        assert expected in seen
    assert not [frame for stack in stacks for frame in stack.frames if "EvalFrameDefault" in frame.name]
    assert all(younger.sp <= older.sp for stack in stacks for younger, older in pairwise(stack.frames))


@cache
def busy_lines():
    return (WORKLOADS / "busy.py").read_text().splitlines()


def wrong_in_busy(frames):
    """What cannot be so in these (name, line) of busy.py, youngest first, or None."""
    names = [name.rpartition(".")[2] for name, _ in frames]
    if names[-2:] != ["main", "<module>"]:
        return "the root is missing"
    for callee, caller in pairwise(names):
        if caller not in busy.CALLERS.get(callee, ()):
            return f"{caller} does not call {callee}"
    for name, (_, line) in zip(names[:-1], frames, strict=False):
        if line and name not in next(text for text in busy_lines()[line - 1 :: -1] if "def " in text):
            return f"line {line} is not in {name}"
    return None


def settled_dump(process):
    """The main thread prints that it is ready just before it blocks."""
    reading = ("read", "__read", "__libc_read")
    wait_until(lambda: any(frame.name in reading for frame in main_thread(process).stack().frames))
    return process.dump()
