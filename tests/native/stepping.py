"""Single-steps a native program from its first instruction, and holds each stack against the calls that were seen.

Run `python -m tests.native.stepping PROGRAM` to step all of it, the dynamic loader included.
"""

import os
import struct
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

from pyunwind._core.samples import Sample, walk_samples
from pyunwind.runtimes import Unwinder
from pyunwind.target.live import LiveTarget
from tests.stepping import machines
from tests.stepping.tracee import CONT, DETACH, INTERRUPTED, TRAP, Exited, Tracee
from tests.support.workloads import Workload

SET_OPTIONS, TRACE_CLONE, TRACE_EXEC = 0x4200, 0x8, 0x10
AT_ENTRY = 9
STEPS_AT_EACH_START = 400
COPIED_BYTES = 65536


class Stopped(Tracee):
    """A thread that is traced already."""

    def __init__(self, other, tid):
        vars(self).update(vars(other), tid=tid, _memory=os.open(f"/proc/{tid}/mem", os.O_RDONLY))


class Tally:
    def __init__(self):
        self.steps = 0
        self.wrong = []
        self.incomplete = Counter()
        """By the last frame's name."""
        self.incomplete_when_blocked = Counter()
        """At a system call, given only pc and sp."""
        self.names = set()


class Stepper:
    def __init__(self, pid, visit=None):
        self.machine = machines.host()
        self.unwinder = Unwinder(LiveTarget(pid))
        self.pid, self.visit = pid, visit
        self.entry = entry_point(pid)
        self.threads = {pid}
        self.tally = Tally()

    def _walk(self, tid, registers, calls, incomplete):
        """Only what perf copies is given: nothing below sp. Another stack than sp's has to be read in place."""
        pc, sp = registers[self.machine.pc], registers[self.machine.sp]
        memory = self.unwinder.target.memory
        held = memory if calls and not 0 <= calls[0][1] - sp < COPIED_BYTES else None
        sample = Sample(tid, registers, sp, memory.read_some(sp, COPIED_BYTES))
        [stack] = walk_samples(self.unwinder.walker, [sample], held)
        found, expected = [(frame.pc, frame.sp) for frame in stack.frames], [(pc, sp), *reversed(calls)]
        if found != (expected if stack.complete else expected[: len(found)]):
            self.tally.wrong.append(
                (len(registers), [(frame.name, hex(frame.pc)) for frame in stack.frames], stack.reason)
            )
        elif not stack.complete:
            last = stack.frames[-1].name if stack.frames else ""
            incomplete[last, str(stack.reason)] += 1
        return stack

    def _check(self, tid, registers, calls, after_system_call):
        self.tally.steps += 1
        stack = self._walk(tid, registers, calls, self.tally.incomplete)
        self.tally.names.update(frame.name for frame in stack.frames)
        bare = {name: registers[name] for name in (self.machine.pc, self.machine.sp)}
        self._walk(tid, bare, calls, self.tally.incomplete_when_blocked if after_system_call else Counter())
        if self.visit:
            self.visit(tid, registers, stack)

    def step(self, tracee, most=sys.maxsize):
        machine, calls, signal, after_system_call = self.machine, [], 0, False
        registers = tracee.registers()
        for _ in range(most):
            self._check(tracee.tid, registers, calls, after_system_call)
            before = registers[machine.pc], registers[machine.sp]
            instruction = machine.decode(tracee.read(before[0], machine.longest))
            stop = tracee.step(signal)
            registers = tracee.registers()
            now = registers[machine.pc], registers[machine.sp]
            after_system_call = instruction.text in ("syscall", "svc #0") and now[0] == before[0] + instruction.size
            if signal:
                calls += [before, machine.pending_return(registers, tracee.word)]
            elif stop == TRAP and instruction.flow == machines.CALL and now != before:
                calls.append(machine.pending_return(registers, tracee.word))
            elif calls and now == calls[-1]:
                calls.pop()
            if now[0] == self.entry:
                # musl's loader leaves its frames by resetting sp.
                calls.clear()
            signal = 0 if stop == TRAP else stop
            if after_system_call and tracee.tid == self.pid:
                self._step_new_threads(tracee)

    def _step_new_threads(self, parent):
        for tid in set(self.unwinder.target.thread_ids()) - self.threads:
            self.threads.add(tid)
            child = Stopped(parent, tid)
            child._wait()
            self.step(child, STEPS_AT_EACH_START)
            child._request(DETACH)
            os.close(child._memory)


def entry_point(pid):
    return dict(struct.iter_unpack("<QQ", Path(f"/proc/{pid}/auxv").read_bytes()))[AT_ENTRY]


def step_program(program, whole_loader=False, visitor=None):
    """`visitor(pid)` gives a function that sees each step's thread id, registers and stack."""
    with Workload(["/bin/sh", "-c", 'echo ready; read line; exec "$0"', program], env={}) as workload:
        shell = Tracee(machines.host(), workload.pid, workload.pid)
        shell._request(SET_OPTIONS, 0, TRACE_CLONE | TRACE_EXEC)
        workload.send()
        while not os.path.samefile(f"/proc/{workload.pid}/exe", program):
            assert shell._resume(CONT) == INTERRUPTED
        tracee = Stopped(shell, workload.pid)
        os.close(shell._memory)
        stepper = Stepper(workload.pid, visitor and visitor(workload.pid))
        try:
            with tracee.on_one_core(), suppress(Exited):
                if not whole_loader and tracee.registers()[stepper.machine.pc] != stepper.entry:
                    stepper.step(tracee, STEPS_AT_EACH_START)
                    with tracee.breakpoint(stepper.entry):
                        tracee.run([TRAP])
                stepper.step(tracee)
        finally:
            with suppress(ProcessLookupError):
                os.kill(workload.pid, 9)
            tracee.close()
        return stepper.tally


if __name__ == "__main__":
    for path in sys.argv[1:]:
        tally = step_program(path, whole_loader=True)
        print(f"{path}: {tally.steps} steps, {len(tally.wrong)} wrong, {tally.incomplete.total()} incomplete")
        print(
            *{wrong[1][0][0]: wrong for wrong in tally.wrong if wrong[1]}.values(),
            tally.incomplete.most_common(12),
            f"given only pc and sp: {tally.incomplete_when_blocked}",
            sep="\n",
        )
