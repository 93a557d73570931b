"""What a run met: counts by kind of code, and one description of each distinct fault."""

import re
from collections import Counter

from pyunwind.frames import Kind, Reason

# A collection only runs while the thread is in one of these.
WAITS_IN_THE_JVM = {"SafepointSynchronize::block", "Mutex::lock_contended", "Monitor::wait"}


def documented_window(stack, uses_zgc):
    """Which of the places it is where the JVM is rewriting or moving the frames, if any."""
    if stack.reason is Reason.HEAP_FRAMES and any(frame.name in WAITS_IN_THE_JVM for frame in stack.frames):
        return "while a collection stops the world"
    return _rewriting_stub(stack) or (uses_zgc and stack.reason is Reason.HEAP_FRAMES and "behind a stale ZGC link")


def _rewriting_stub(stack):
    """The walk must end in the stub that does it, under nothing but native code."""
    *callees, last = stack.frames or [None]
    if last is None or last.kind is not Kind.STUB or any(frame.kind is not Kind.NATIVE for frame in callees):
        return None
    if stack.reason is Reason.DEOPTIMIZING and re.search("Deoptimization|UncommonTrap", last.name):
        return "while frames are deoptimised"
    if stack.reason is Reason.HEAP_FRAMES and callees and re.search("(?i)cont.?(thaw|return)", last.name):
        return "while frames are thawed"
    return None


class Report:
    def __init__(self, show=None):
        self.steps = self.bursts = self.signals = 0
        self.kinds, self.wrong, self.incomplete = Counter(), Counter(), Counter()
        self.windows = Counter()
        """Incomplete stacks in the places that the documentation lists, which `incomplete` leaves out."""
        self.descriptions = []
        self.uses_zgc = False
        self._show = show
        self._last = None, None, None

    def add_fault(self, fault, code, instruction, stack, describe):
        """`fault` says what is wrong. Without one, the stack is only incomplete."""
        last = stack.frames[-1] if stack.frames else None
        if not fault and (window := documented_window(stack, self.uses_zgc)):
            self.windows[window] += 1
            return
        # A fault that goes on from the step before belongs to the instruction where it began.
        symptom = re.match("[a-z ]*", fault or "")[0].strip(), stack.reason
        goes_on = self._last[:2] == (self.steps - 1, symptom)
        if code.startswith("native"):
            below = next((frame for frame in stack.frames if frame.kind is not Kind.NATIVE), None)
            place = f"{code} above {below and (below.name if below.kind is Kind.STUB else below.kind)}"
        else:
            place = f"{code} at `{instruction.shape}`"
        if fault:
            counts, key = self.wrong, f"{symptom[0]} from {place}"
        else:
            end = last and (last.name if last.kind is Kind.STUB else last.kind)
            counts, key = self.incomplete, f"{stack.reason} after {end} from {place}"
        key = self._last[2] if goes_on else key
        self._last = self.steps, symptom, key
        counts[key] += 1
        if counts[key] == 1:
            self.descriptions.append(f"{'WRONG' if fault else 'INCOMPLETE'}: {key}\n  {fault or ''}\n{describe()}")
            if self._show:
                self._show(self.descriptions[-1])

    def faults(self):
        kinds = ("wrong", self.wrong), ("incomplete", self.incomplete)
        return [f"{count:9} {word}: {key}" for word, counts in kinds for key, count in counts.most_common(40)]

    def totals(self):
        windows = "".join(f", {count} more {window}" for window, count in self.windows.items())
        return (
            f"{self.steps} steps in {self.bursts} bursts, through {self.signals} signals: "
            f"{self.wrong.total()} wrong, {self.incomplete.total()} incomplete{windows}"
        )

    def summary(self):
        kinds = [f"{count:9} {kind}" for kind, count in sorted(self.kinds.items())]
        return "\n".join([*kinds, *self.faults(), self.totals()])


def describe(tracee, registers, stack, trail):
    """The frames, the registers, the stack's top, and the instructions that led here and that come next."""
    machine = tracee.machine
    pc, sp = registers[machine.pc], registers[machine.sp]
    lines = [
        f"    {frame.pc or 0:#x} sp {frame.sp or 0:#x} {frame.kind} {frame.name}"
        f"{f':{frame.line}' * bool(frame.line)}{' (approximate)' * frame.approximate}"
        for frame in stack.frames[:14]
    ]
    lines.append(f"    {len(stack.frames)} frames, then: {stack.reason}")
    values = [f"{name}={value:x}" for name, value in registers.items()]
    lines += ["  " + " ".join(values[start : start + 7]) for start in range(0, len(values), 7)]
    lines.append("  at sp: " + " ".join(f"{tracee.word(sp + 8 * slot):x}" for slot in range(8)))
    for address in trail:
        lines += _listing(tracee, address, 1, "ran")
    lines += _listing(tracee, pc, 10, "   ")
    return "\n".join(lines).replace(f"      {pc:#x} ", f"  =>  {pc:#x} ")


def _listing(tracee, address, count, mark):
    instructions = tracee.machine.capstone.disasm_lite(tracee.read(address, 15 * count), address, count)
    return [f"  {mark} {at:#x} {mnemonic} {operands}" for at, _, mnemonic, operands in instructions]
