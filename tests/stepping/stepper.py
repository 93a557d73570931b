"""Chooses where to step, and has every step judged."""

import random
import signal
from collections import Counter, deque

from pyunwind.frames import Kind
from tests.stepping.machines import PUSH_FLAGS
from tests.stepping.report import describe
from tests.stepping.shadow import Shadow
from tests.stepping.tracee import INTERRUPTED, TRAP

# The driver raises these around each call that is worth stepping. Nobody handles them.
BEGIN, END = int(signal.SIGURG), int(signal.SIGWINCH)


class Burst:
    """A run of consecutive steps, but for stretches of native code that are left to run."""

    def __init__(self, stepper):
        self.stepper, self.tracee, self.machine = stepper, stepper.tracee, stepper.tracee.machine
        self.shadow = Shadow(self.machine, self.tracee.word)
        self.registers = self.tracee.registers()
        self.stack = self.code = self.instruction = self.previous = None
        self._trail = deque(maxlen=8)
        self._instructions = {}
        self._verdict = None, None

    def look(self):
        """Unwinds and judges the thread where it stands."""
        stepper, pc = self.stepper, self.registers[self.machine.pc]
        instruction = self._instructions.get(pc)
        if instruction is None:
            instruction = self._instructions[pc] = self.machine.decode(self.tracee.read(pc, self.machine.longest))
        self.previous, self.instruction = self.instruction or instruction, instruction
        stack = self.stack = stepper.unwind(self.tracee.tid, self.registers)
        frames = stack.frames
        # Most steps change nothing but the youngest frame's pc.
        state = frames and (self.shadow.changes, stack.reason, frames[0][:2], frames[0].pc == pc, frames[1:])
        if not state or state != self._verdict[0]:
            self._verdict = state, self.shadow.judge(stack, pc) or stepper.judge.judge(stack)
            self.code = stepper.judge.kind_of_code(stack, pc)
        stepper.report.steps += 1
        stepper.report.kinds[self.code] += 1
        if self._verdict[1] or not stack.complete:
            self._report(self._verdict[1])
        elif stepper.on_right_stack:
            stepper.on_right_stack(self)

    def _report(self, fault):
        self.stepper.report.add_fault(
            fault,
            self.code,
            self.instruction,
            self.stack,
            lambda: describe(self.tracee, self.registers, self.stack, self._trail),
        )

    def step(self):
        """False at the driver's end mark."""
        stop = self.tracee.step()
        if stop == BEGIN:
            stop = self.tracee.step()
        if stop == END:
            return False
        registers = self.tracee.registers()
        if stop != TRAP:
            self.stepper.report.signals += 1
            self.tracee.step(deliver=stop)
            before, registers = registers, self.tracee.registers()
            self.shadow.enter_handler(before, registers)
        elif self.instruction.flow == PUSH_FLAGS:
            self.tracee.hide_trap_flag(registers[self.machine.sp])
        else:
            self.shadow.follow(self.previous, self.instruction, registers, self.stack)
        self._trail.append(self.registers[self.machine.pc])
        self.registers = registers
        return True

    def leave_native_code(self):
        """Runs on until native code returns to generated code or ends a signal's handler. False if it did not."""
        frames = self.stack.frames
        restorer = self.shadow.restorer
        goal = next((frame for frame in frames if frame.kind is not Kind.NATIVE or frame.pc == restorer), None)
        if goal is None or goal is frames[0]:
            return self.step()
        with self.tracee.breakpoint(goal.pc), self.tracee.interrupt_after(self.stepper.patience):
            stop = self.tracee.run(until=(TRAP, INTERRUPTED, END))
        self.registers = self.tracee.registers()
        self.shadow.skip_to(goal.sp, self.registers)
        self._instructions.clear()
        return stop == TRAP and self.registers[self.machine.sp] == goal.sp


class Stepper:
    def __init__(self, tracee, unwind, judge, report, seed):
        self.tracee, self.unwind, self.judge, self.report = tracee, unwind, judge, report
        self.random = random.Random(seed)
        self.on_right_stack = None
        self.disturb = None
        """Asks another thread for a safepoint or a collection."""
        self.patience = 5
        self._visits = Counter()

    def burst(self, most):
        """Steps until the end mark, or until the code has become too familiar."""
        self.judge.start_burst()
        self.report.bursts += 1
        burst, pc, stale, in_native = Burst(self), self.tracee.machine.pc, 0, 0
        # Most native code is left to run. Now and then it is all stepped, which also leads into its calls of Java.
        thorough, native_steps = self.random.random() < 0.12, self.random.choice((15, 15, 40, 150))
        disturb_at = self.random.randrange(600) if self.disturb and self.random.random() < 0.3 else None
        for count in range(most):
            burst.look()
            if count == disturb_at:
                self.disturb(self.random)
            visits = self._visits[burst.registers[pc]] = self._visits[burst.registers[pc]] + 1
            stale = stale + 1 if visits > 3 and not thorough else 0
            in_native = in_native + 1 if burst.code.startswith("native ") and burst.code != "native wrapper" else 0
            if in_native > (8 if stale > 8 else 1200 if thorough else native_steps):
                in_native = 0
                if not burst.leave_native_code():
                    return
            elif stale > 350 or not burst.step():
                return

    def step_marked_calls(self, steps):
        """Steps each call that the driver marks and, now and then, from a random moment of the warm-up after it."""
        while self.report.steps < steps:
            if self.random.random() < 0.25:
                with self.tracee.interrupt_after(self.random.uniform(0.00005, 0.003)):
                    stop = self.tracee.run(until=(BEGIN, INTERRUPTED))
            else:
                stop = self.tracee.run(until=(BEGIN,))
            self.burst(2500 if stop == BEGIN else 400)

    def step_at_random(self, steps):
        while self.report.steps < steps:
            with self.tracee.interrupt_after(self.random.uniform(0.0001, 0.01)):
                self.tracee.run(until=(INTERRUPTED,))
            self.burst(500)
