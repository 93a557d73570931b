"""The calls that a stepped thread has made and not returned from, and whether a stack agrees with them.

A call that was seen fixes its frame's pc and sp. Frames that were not seen being built (they are older than the burst,
or were made by an exception, a deoptimisation or a thaw) are a gap. Once the thread is back in a Java method the gap
is filled with the walker's frames, as claims: every later stack, and the returns themselves, must bear them out.
"""

from collections import Counter, deque
from typing import NamedTuple

from pyunwind.frames import Kind, Reason
from tests.stepping.machines import CALL, INDIRECT_JUMP, RETURN

JAVA = (Kind.INTERPRETED, Kind.COMPILED)
ADDRESS = 2**48 - 1
ADAPTER_SLACK = 2048
CONTINUATION_ENTRY = "jdk.internal.vm.Continuation.enterSpecial"


class Call(NamedTuple):
    pc: int
    sp: int
    limit: int
    """The caller's frame is gone once sp is above this."""
    name: str | None
    """The function that was running when it called, unless only a stub was."""
    optional: bool = False
    """The call is made by a stub, or stays within one frame."""
    fp: int | None = None


class Gap(NamedTuple):
    limit: int
    name: str | None = None
    """A method that is known to be in the gap."""


def physical(stack):
    return [frame for frame in stack.frames if frame.kind is not Kind.INLINED]


def goes_by_fp(frame):
    """Such a frame lets its callee's adapter move its sp, and takes it back from fp."""
    return frame.kind is Kind.INTERPRETED or frame.name == "call_stub"


class Shadow:
    def __init__(self, machine, word):
        self.machine, self.word = machine, word
        self.entries = [Gap(ADDRESS)]
        self.changes = 0
        self._results = deque(maxlen=3)
        self.restorer = None
        """Where signal handlers return to."""
        self._java_names = set()
        self._signal = self._running = self._unexpected_return = None

    def _push(self, entry):
        self.entries.append(entry)
        self.changes += 1

    def _cut(self, count):
        del self.entries[count:]
        self.changes += 1

    def _lose_track(self, sp, slack=16):
        """Control went somewhere that no call explains. The youngest caller may be running again.

        If it goes by fp, an adapter may have left sp up to `slack` below where it was at the call.
        """
        while self.entries[-1].limit < sp and len(self.entries) > 1:
            self.entries.pop()
        index, call = self._youngest_call()
        if call and (call is self.entries[-1] or call.sp <= sp + (slack if call.limit != call.sp else 16)):
            self._cut(index)
            self._push(Gap(call.limit, call.name if call.sp >= sp and call.name in self._java_names else None))

    def _youngest_call(self):
        indexes = range(len(self.entries) - 1, 0, -1)
        return next(((i, self.entries[i]) for i in indexes if type(self.entries[i]) is Call), (None, None))

    def _call(self, pc, sp, fp, frames, within_frame=False):
        interpreted = bool(frames) and goes_by_fp(frames[0])
        optional = within_frame or not frames or frames[0].kind is Kind.STUB or frames[0].name != self._running
        if self._running == CONTINUATION_ENTRY:
            # Its callees are put back by a thaw, and made to return to one place in it.
            self._push(Gap(sp))
            return
        # What the interpreter calls may take over its expression stack.
        self._push(Call(pc, sp, max(fp, sp) if interpreted else sp, self._running, optional, fp))

    def _jump(self, previous, instruction, registers, stack):
        machine, top = self.machine, self.entries[-1]
        pc, sp, fp = registers[machine.pc], registers[machine.sp], registers[machine.fp]
        if machine.enters_method(previous, instruction, registers):
            # A method handle's linker jumps the same way, but only passes a call on.
            if stack.frames and stack.frames[0].kind is Kind.INTERPRETED:
                self._call(*machine.pending_return(registers, self.word), fp, physical(stack))
        elif type(top) is Call and top.pc == pc and sp >= top.sp:
            self._cut(-1)
        # The VM answers with the address of an exception's handler.
        elif pc in self._results or (
            type(top) is Call and sp >= top.sp and machine.pending_return(registers, self.word) != (top.pc, sp)
        ):
            self._lose_track(sp, ADAPTER_SLACK if pc in self._results else 16)

    def _return(self, registers, stack):
        pc, sp, top = registers[self.machine.pc], registers[self.machine.sp], self.entries[-1]
        self._results.append(registers[self.machine.result])
        index, call = self._youngest_call()
        if call and call.pc == pc and (call is top or call.sp == sp):
            self._cut(index)
            return
        frames = physical(stack)
        leaves_function = stack.complete and frames[0].kind in (Kind.NATIVE, Kind.COMPILED)
        if leaves_function and all(frame.pc != pc and frame.sp != sp for frame in frames):
            self._unexpected_return = pc
        self._lose_track(sp, ADAPTER_SLACK if call and call.pc == pc else 16)
        self.changes += 1

    def follow(self, previous, instruction, registers, stack):
        """Takes in one instruction. `stack` is from before it ran, `registers` from after."""
        machine, flow = self.machine, instruction.flow
        if flow == CALL:
            back, sp = machine.pending_return(registers, self.word)
            self._call(back, sp, registers[machine.fp], physical(stack), 0 <= registers[machine.pc] - back < 8)
        elif flow == RETURN:
            self._return(registers, stack)
        elif flow == INDIRECT_JUMP:
            self._jump(previous, instruction, registers, stack)
        if registers[machine.sp] > self.entries[-1].limit:
            self._lose_track(registers[machine.sp])
        if self._signal:
            self._watch_signal()

    def enter_handler(self, before, registers):
        machine = self.machine
        self._signal = len(self.entries), machine.saved_pc_slot(registers), before[machine.pc]
        self._push(Gap(self.entries[-1].limit, self._running))
        self.restorer, sp = machine.pending_return(registers, self.word)
        self._push(Call(self.restorer, sp, sp, None))

    def _watch_signal(self):
        """The interrupted function stays on the stack, unless the handler sends the thread elsewhere."""
        index, slot, pc = self._signal
        if index + 1 >= len(self.entries) or self.word(slot) != pc:
            self._signal = None
            if index < len(self.entries):
                self.entries[index] = Gap(self.entries[index].limit)
                self.changes += 1

    def skip_to(self, sp, registers):
        """The thread has run unwatched, until native code returned to the frame at `sp`."""
        self._results.append(registers[self.machine.result])
        while self.entries[-1].limit < sp:
            self._cut(-1)
        while type(self.entries[-1]) is Call and self.entries[-1].sp <= sp:
            last = self.entries[-1].sp == sp
            self._cut(-1)
            if last:
                break
        if self._signal:
            self._watch_signal()

    def _adopt(self, frames):
        entries = []
        places = Counter(frame.sp for frame in frames[1:])
        for frame in frames[:0:-1]:
            limit = entries[-1].limit if entries else ADDRESS
            if places[frame.sp] > 1:
                # A virtual thread's frames on the heap are all given the sp of its entry frame.
                entries.append(Gap(frame.sp))
            else:
                limit = limit - 1 if goes_by_fp(frame) else frame.sp
                stub = frame.kind is Kind.STUB
                entries.append(Call(frame.pc, frame.sp, limit, None if stub else frame.name, stub))
        self.entries = [Gap(ADDRESS), *entries]
        self.changes += 1

    def _find(self, call, frames, start, after_gap):
        """Interpreted frames share their pcs. The next one is meant, or after a gap the nearest."""
        near = []
        for index in range(start, len(frames)):
            frame = frames[index]
            if frame.pc == call.pc and goes_by_fp(frame) and abs(frame.sp - call.sp) <= ADAPTER_SLACK:
                if not after_gap:
                    return index
                near.append((abs(frame.sp - call.sp), index))
            elif frame.sp == call.sp and (frame.pc == call.pc or self._was_patched(call, frame)):
                return index
        return min(near)[1] if near else None

    def _was_patched(self, call, frame):
        """The JVM redirects the return to a frame that it has deoptimised."""
        slots = range(call.sp - 8, call.sp - 512, -8)
        same = frame.kind is Kind.COMPILED and frame.name == call.name
        return same and any(self.word(slot) & ADDRESS == frame.pc for slot in slots)

    def judge(self, stack, pc):
        """What is wrong with a stack, or None."""
        frames = physical(stack)
        self._running = frames[0].name if frames and frames[0].kind is not Kind.STUB else None
        self._java_names.update(frame.name for frame in frames if frame.kind in JAVA)
        if stack.reason is Reason.DEOPTIMIZING and len(frames) == 1:
            self._lose_track(frames[0].sp)
        returned_to, self._unexpected_return = self._unexpected_return, None
        if self._running and frames[0].pc == returned_to and frames[0].kind is not Kind.INTERPRETED:
            return f"missing frame: the thread returned to {self._running}, which was not among the callers"
        interrupted = int(bool(frames) and frames[0].pc == pc and frames[0].kind is not Kind.STUB)
        at, gaps, spare, youngest = 0, [], None, True
        for entry in reversed(self.entries):
            found = None if type(entry) is Gap else self._find(entry, frames, max(at, interrupted), gaps)
            if type(entry) is Gap:
                gaps.append(entry)
            elif found is None and entry.optional:
                spare = spare or entry.name
            elif found is None and stack.complete:
                return f"missing frame: {entry.name} with pc {entry.pc:#x} and sp {entry.sp:#x}"
            else:
                between = [frame.name for frame in frames[at:found] if frame.kind is not Kind.STUB]
                if youngest:
                    self._running = between[0] if between else None
                fault = self._judge_between(between, gaps, between[0] if youngest and between else spare, found)
                if fault or found is None:
                    return fault
                is_stub = frames[found].kind is Kind.STUB
                if entry.name and not is_stub and frames[found].name != entry.name:
                    return f"misnamed frame: {frames[found].name} was {entry.name} when it made its call"
                at, gaps, spare, youngest = found + 1, [], entry.name if is_stub else None, False
        if type(self.entries[-1]) is Gap and stack.complete and frames[0].kind in JAVA:
            self._adopt(frames)
        return None

    @staticmethod
    def _judge_between(names, gaps, spare, found):
        """Judges the frames that lie between two calls. Only `spare`, which jumped to a stub, needs no call."""
        for gap in gaps:
            if gap.name and gap.name not in names and found is not None:
                return f"missing frame: {gap.name}"
        if not gaps and names and names != [spare]:
            return f"extra frame: {names[-1]}"
        return None
