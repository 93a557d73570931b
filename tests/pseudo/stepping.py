"""Unwinds busy.py at every instruction. `python -m tests.pseudo.stepping STEPS PYTHON...` prints the tally."""

import sys
from collections import Counter

import pyunwind
from tests.pseudo.pythons import python_frames, start, wrong_in_busy
from tests.stepping.machines import host
from tests.stepping.tracee import Tracee


def tally(interpreter, steps):
    """How often each verdict came: "right", the reason of an incomplete stack, or what was wrong and where."""
    verdicts = Counter()
    with start(interpreter, "busy.py") as workload, pyunwind.attach(workload.pid) as process:
        tracee = Tracee(host(), workload.pid, workload.pid)
        with tracee.on_one_core():
            for _ in range(steps):
                stack = process.unwind(workload.pid, tracee.registers())
                frames = [(name, line) for name, _, line in python_frames(stack)]
                wrong = stack.complete and wrong_in_busy(frames)
                where = wrong and f"wrong at {stack.frames[0].pc:#x}: {wrong} in {frames}"
                verdicts[where or ("right" if stack.complete else str(stack.reason))] += 1
                tracee.step()
        workload.popen.kill()
        tracee.close()
    return verdicts


if __name__ == "__main__":
    for interpreter in sys.argv[2:]:
        print(interpreter, *tally(interpreter, int(sys.argv[1])).most_common(12), sep="\n  ")
