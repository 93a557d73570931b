"""Short runs of the harness. Each goes on until it has met every kind of code that it is meant to."""

import platform
import re

import pytest

from tests.stepping import jvm
from tests.stepping.report import Report
from tests.support.runtimes import JDKS

MOST_STEPS = 300_000

# Each case, and the kinds of code that it is there for.
CASES = {
    "Calls.adapters": ["interpreted", "C1", "C2", "I2C/C2I adapters"],
    "Calls.dispatch": ["vtable"],
    "Calls.upcall": ["native wrapper", "call_stub", "libnatives"],
    "Calls.osr": ["OSR"],
    "Calls.clocks": ["vdso"],
    "Faults.exceptions": ["ExceptionBlob", "unwind_exception"],
    "Faults.mixedExceptions": ["exception handling"],
    "Faults.nullChecks": ["UncommonTrap", "signal handler"],
    "Faults.invalidation": ["Deoptimization"],
    "Intrinsics.arraycopy": ["jlong_.*arraycopy"],
}
SINCE = {
    21: {"Yields.continuation": ["(?i)cont.?thaw", "(?i)cont.*barrier"]},
    25: {"Foreign.up": ["nep_invoker", "upcall_stub"]},
}


def step_through(version, cases, flags=()):
    report = Report()
    wanted = [pattern for patterns in cases.values() for pattern in patterns]
    with jvm.driven(version, report, cases, flags) as stepper:
        while wanted and report.steps < MOST_STEPS and not report.descriptions:
            stepper.step_marked_calls(report.steps + 2000)
            met = [*report.kinds, *["signal handler"] * bool(report.signals)]
            wanted = [pattern for pattern in wanted if not any(re.search(pattern, kind) for kind in met)]
    assert not report.descriptions, report.descriptions[0]
    assert not wanted, report.summary()


@pytest.mark.parametrize("version", JDKS)
def test_stack_is_right_at_every_instruction(version):
    extras = {case: kinds for since, cases in SINCE.items() if version >= since for case, kinds in cases.items()}
    step_through(version, CASES | extras)


def test_stack_is_right_where_a_barrier_calls_out_of_a_half_built_interpreter_frame():
    step_through(25, {"Calls.adapters": CASES["Calls.adapters"]}, ["-XX:+UseZGC"])


def test_stack_is_right_in_method_handle_linkers_and_safepoint_handlers():
    step_through(17, {"Linkage.handles": ["method handle linker", "MethodHandles adapters", "SafepointBlob"]})


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the intrinsic is x86-64's")
def test_stack_is_right_in_sha256_without_the_sha_instructions():
    report, instructions = Report(), set()
    with jvm.driven(17, report, ["Intrinsics.SHA-256"], [jvm.without_sha_instructions(17)]) as stepper:
        stepper.on_right_stack = lambda burst: "sha256" in burst.code and instructions.add(burst.instruction.shape)
        while "and rsp, _" not in instructions and report.steps < MOST_STEPS:
            stepper.step_marked_calls(report.steps + 1)
    assert not report.descriptions, report.descriptions[0]
    assert any(shape.startswith("rorx") for shape in instructions)


def test_shadow_stack_alone_passes_javac(tmp_path):
    report = Report()
    sources = jvm.JAVAC_INPUT
    jvm.step_program(17, report, ["com.sun.tools.javac.Main", "-d", tmp_path, *sources], steps=15_000)
    assert not report.descriptions, report.descriptions[0]
    assert {"interpreted", "native libjvm.so"} <= set(report.kinds)
