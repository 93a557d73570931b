"""Unwinds busy.py at every instruction. `python -m tests.pseudo.stepping ROUNDS PYTHON...` prints the tally."""

import sys
from collections import Counter

import pyunwind
from tests.pseudo.pythons import python_frames, start, wrong_in_busy
from tests.stepping.machines import host
from tests.stepping.tracee import Tracee

CALLS_IN_A_ROUND = 6
MOST_STEPS = 2_000_000


def tally(interpreter, rounds):
    """How often each verdict came in that many whole rounds of the program's loop:
    "right", the reason of an incomplete stack, or what was wrong and where."""
    verdicts, calls = Counter(), []
    with start(interpreter, "busy.py") as workload, pyunwind.attach(workload.pid) as process:
        tracee = Tracee(host(), workload.pid, workload.pid)
        with tracee.on_one_core():
            # The first call is under way already, and the last has only begun.
            while len(calls) < rounds * CALLS_IN_A_ROUND + 2:
                stack = process.unwind(workload.pid, tracee.registers())
                frames = [(name, line) for name, _, line in python_frames(stack)]
                wrong = stack.complete and wrong_in_busy(frames)
                where = wrong and f"wrong at {stack.frames[0].pc:#x}: {wrong} in {frames}"
                verdicts[where or ("right" if stack.complete else str(stack.reason))] += 1
                if stack.complete and len(frames) > 2 and calls[-1:] != [frames[-3][0]]:
                    calls.append(frames[-3][0])
                assert verdicts.total() < MOST_STEPS, "the loop's rounds were not seen"
                tracee.step()
        workload.popen.kill()
        tracee.close()
    return verdicts


if __name__ == "__main__":
    for interpreter in sys.argv[2:]:
        print(interpreter, *tally(interpreter, int(sys.argv[1])).most_common(12), sep="\n  ")
