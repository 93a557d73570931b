"""The harness is only worth anything if it fails a walker that is wrong."""

import pytest

from pyunwind.frames import Kind
from tests.stepping import jvm
from tests.stepping.report import Report

RECURSIVE = "Calls.farRecurse"


def without(frames, index):
    return frames[:index] + frames[index + 1 :]


# Each spoils the youngest of several calls of a recursive method, where the call graph alone would see nothing.
SPOILERS = {
    "missing frame": without,
    "extra frame": lambda frames, i: [*frames[:i], frames[i]._replace(pc=frames[i].pc + 4), *frames[i:]],
    "impossible call": lambda frames, i: [*frames[:i], frames[i]._replace(name="Calls.farLoop"), *frames[i + 1 :]],
    "wrong root": lambda frames, i: frames[:-4],
}


@pytest.fixture(scope="module")
def stepper():
    with jvm.driven(17, Report(), ["Calls.recursion"]) as stepper:
        yield stepper


@pytest.mark.parametrize("kind", [Kind.INTERPRETED, Kind.COMPILED])
@pytest.mark.parametrize("fault", SPOILERS)
def test_judge_catches_a_spoiled_stack(stepper, monkeypatch, fault, kind):
    unwind, spoiled = stepper.unwind, []

    def spoil(tid, registers):
        stack = unwind(tid, registers)
        calls = [index for index, frame in enumerate(stack.frames) if (frame.name, frame.kind) == (RECURSIVE, kind)]
        if len(calls) < 3:
            return stack
        spoiled.append(stack)
        return stack._replace(frames=SPOILERS[fault](stack.frames, calls[1]))

    monkeypatch.setattr(stepper, "unwind", spoil)
    report = stepper.report = Report()
    while not report.wrong and len(spoiled) < 2000 and report.steps < 200_000:
        stepper.step_marked_calls(report.steps + 1)
    assert spoiled
    assert report.wrong
