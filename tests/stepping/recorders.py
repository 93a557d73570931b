"""Keeps one register set for each distinct situation that stepping meets, once the judge has passed its stack."""

import re
from functools import cache, partial

from pyunwind.frames import Kind
from pyunwind.snapshots import SnapshotWriter
from tests.stepping import jvm
from tests.stepping.report import Report
from tests.support.runtimes import JDKS

STEPS = 200_000
TOUCHES_FRAME = re.compile(r"\b(r?sp|rbp|x29|x30)\b|^(push|pop|call|ret|leave|jmp|bl?r?\b|pac|aut)")
SIGNED = ["-XX:UseBranchProtection=pac-ret"]


@cache
def telling(shape):
    """Instructions that leave the frame alone all make the same situation."""
    return shape if TOUCHES_FRAME.search(shape) else ""


class Situations:
    def __init__(self, stepper):
        self.writer = SnapshotWriter(stepper.tracee.pid)
        self._seen = set()
        stepper.on_right_stack = self._consider

    def _consider(self, burst):
        frames = burst.stack.frames
        if frames[0].kind is Kind.NATIVE:
            # Native frames have tests of their own. What matters here is the way from them into generated code.
            below = next((frame for frame in frames if frame.kind is not Kind.NATIVE), frames[0])
            in_handler = any(frame.pc == burst.shadow.restorer for frame in frames)
            key = frames[0].module == "[vdso]", in_handler, below.name if below.kind is Kind.STUB else below.kind
        else:
            key = burst.code, telling(burst.previous.shape), telling(burst.instruction.shape)
        if key not in self._seen:
            self._seen.add(key)
            name = f"{burst.code}: {burst.instruction.text}"
            assert self.writer.unwind(burst.tracee.tid, burst.registers, name) == burst.stack, f"cold walk of {name}"


def record(version, flags, path):
    report = Report()
    with jvm.driven(version, report, flags=flags) as stepper:
        situations = Situations(stepper)
        stepper.step_marked_calls(STEPS)
        assert not report.descriptions, report.descriptions[0]
        situations.writer.save(path)


RECORDERS = {
    f"{arch}/jdk{version}-steps": partial(record, version, []) for arch in ("x86_64", "aarch64") for version in JDKS
} | {"aarch64/jdk25-signed": partial(record, 25, SIGNED)}
