"""Runs parked.js, whose stack is known from V8's own stack trace."""

import json
from contextlib import contextmanager
from pathlib import Path

from tests.support.workloads import Workload, wait_until

SCRIPT = Path(__file__).with_name("parked.js")
READ = {"0", "63"}
"""The system call's numbers on x86-64 and AArch64."""


def reader_of(pid):
    """The thread that is blocked on standard input."""
    for task in Path(f"/proc/{pid}/task").iterdir():
        call = (task / "syscall").read_text().split()
        if call[0] in READ and call[1] == "0x0":
            return int(task.name)
    return None


class Parked:
    def __init__(self, workload):
        self._workload = workload
        self.pid = workload.pid
        self._settle(workload.ready_line)

    def move_on(self):
        """To the same stack after a collection, then after deoptimization, then after another collection."""
        self._workload.send()
        self._settle(self._workload.expect("ready"))

    def _settle(self, line):
        self.expected = [tuple(frame) for frame in json.loads(line.removeprefix("ready "))]
        self.tid = wait_until(lambda: reader_of(self.pid))

    def check(self, stack):
        assert stack.complete, stack.reason
        found = [frame for frame in stack.frames if frame.language == "js"]
        found = found[[frame.name for frame in found].index("park") :]
        assert [(frame.file, frame.line) for frame in found] == [(file, line) for _, file, line in self.expected]
        assert [frame.name for frame in found] == [name or "(anonymous)" for name, _, _ in self.expected]
        assert not any(frame.approximate for frame in found)


@contextmanager
def parked(program, *arguments, flags=(), **options):
    with Workload(
        [program, "--allow-natives-syntax", "--expose-gc", *flags, SCRIPT, *arguments], **options
    ) as workload:
        yield Parked(workload)
