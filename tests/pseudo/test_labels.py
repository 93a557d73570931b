import subprocess

import pytest

import pyunwind
from tests.pseudo.programs import HEADER, check_nested, labelled, own_frames
from tests.support.collapsed import Lines
from tests.support.workloads import Workload, run_pyunwind, wait_until

BUILDS = {
    "gcc": ("gcc", ["-std=c99"]),
    "unoptimised": ("gcc", ["-O0"]),
    "c++": ("g++", ["-x", "c++", "-std=c++11"]),
    "trimmed": ("gcc", ["-flto", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", "-no-pie"]),
    "clang": ("clang", []),
}


def parked_stack(program, mode):
    with Workload([program, mode]) as workload, pyunwind.attach(workload.pid) as process:
        [thread] = process.threads()
        return wait_until(lambda: (stack := thread.stack()).frames[0].name == "pause" and stack)


def names(stack):
    return [frame.name for frame in own_frames(stack)]


def own_stacks(profile):
    """Without the frames of libc and of the kernel's interrupts."""
    own = {"leaf", "spinning", "phases", "a", "b", "inside_a", "inside_b", "outside"}
    return [tuple(name for name in stack if name in own) for stack, _ in Lines.of(profile).stacks]


@pytest.mark.parametrize("build", BUILDS)
def test_labels_show_inside_their_functions_in_the_order_they_were_opened(build):
    compiler, flags = BUILDS[build]
    check_nested(parked_stack(labelled(*flags, compiler=compiler), "nested"))


def test_a_stripped_program_keeps_its_labels():
    stack = parked_stack(labelled("-s"), "nested")
    assert [frame.name for frame in stack.frames if frame.kind == "label"][-2:] == ["first", "outer"]


def test_labels_can_be_compiled_away():
    assert names(parked_stack(labelled("-DPYUNWIND_NO_LABELS", "-O0"), "nested"))[:3] == ["rest", "inner", "nested"]


def test_a_label_left_behind_by_longjmp_does_not_show():
    assert names(parked_stack(labelled(), "longjmp"))[:3] == ["rest", "cover", "main"]


def test_labels_keep_their_places_around_a_signal_stack():
    stack = parked_stack(labelled(), "signal")
    assert names(stack)[:6] == ["rest", "handling", "handler", "raising", "signalled", "main"]


def test_a_function_that_calls_nothing_shows_its_label_in_samples():
    with Workload([labelled(), "leaf"]) as workload, pyunwind.attach(workload.pid) as process:
        wait_until(lambda: process.threads()[0].stack().frames[0].name == "spinning")
        profile = wait_until(lambda: (profile := process.record(0.2, 1000, nonblocking=True)).total and profile)
    assert set(own_stacks(profile)) == {("leaf", "spinning")}


def test_every_sample_holds_exactly_the_labels_that_were_open():
    seen, leaves = set(), {("phases", "a", "inside_a"), ("phases", "b", "inside_b"), ("phases", "outside")}
    with Workload([labelled(), "phases"]) as workload, pyunwind.attach(workload.pid) as process:
        wait_until(lambda: seen.update(own_stacks(process.record(0.3, 4000))) or seen >= leaves)
    assert seen - leaves <= {(), ("phases",), ("phases", "a"), ("phases", "b")}


def test_time_under_a_label_counts_for_its_category():
    with Workload([labelled(), "phases"]) as workload, pyunwind.attach(workload.pid) as process:
        profile = wait_until(lambda: (profile := process.record(0.3, 2000)).total > 100 and profile)
    assert {"App", "native"} <= profile.categories().keys()


def test_a_build_finds_the_header():
    assert run_pyunwind("include").stdout == f"{HEADER.parent}\n" == f"{pyunwind.get_include()}\n"


def test_text_that_might_not_last_is_refused_by_the_compiler():
    source = '#include "pyunwind_labels.h"\nvoid f(const char *text) { PYUNWIND_LABEL(text, "App"); }'
    command = ["gcc", "-fsyntax-only", f"-I{HEADER.parent}", "-x", "c", "-"]
    assert subprocess.run(command, input=source, text=True, capture_output=True).returncode
    assert not subprocess.run(command, input=source.replace("LABEL(", "LABEL_DYNAMIC("), text=True).returncode
