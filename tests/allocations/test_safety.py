"""The hook neither harms the program nor loses events unnoticed."""

import os
import shutil
import signal

import pytest

from tests.allocations.recording import (
    EACH,
    allocator_library,
    leaks,
    leaks_program,
    record_allocations,
    record_words,
    results,
    totals,
)
from tests.support.build import compile_c
from tests.support.workloads import ROOT, Workload, pyunwind_command, run_pyunwind


@pytest.mark.parametrize("followed", [False, True])
def test_children_of_a_fork_run_on_and_are_recorded_on_request(tmp_path, followed):
    profile, stats = record_allocations(tmp_path, [leaks_program(), "forks"], options=["--subprocesses"] * followed)
    assert leaks(profile) == ({"leak_in_child": 5 * 1110} if followed else {})
    assert not {"tidy", "make"} & totals(profile).keys()
    assert totals(profile.summary("freed"))["make"] == 5 * 900
    assert stats["lost"] == 0


def test_both_sides_of_an_exec_are_recorded(tmp_path):
    profile, stats = record_allocations(tmp_path, [leaks_program(), "execs"])
    assert leaks(profile) == {"leak_before_exec": 2220, **EACH}
    assert stats["incomplete"] == 0


def test_a_library_is_named_though_it_is_unloaded_at_once(tmp_path):
    library = shutil.copy(leaks_program("-shared", "-fPIC"), tmp_path / "plugin.so")
    profile, _ = record_allocations(tmp_path, [leaks_program(), "unloads", library])
    assert [(row.module, row.self) for row in profile.functions() if row.name == "leak_malloc"] == [
        ("plugin.so", 10_000)
    ]


def test_a_coroutine_stack_is_copied_without_a_fault(tmp_path):
    profile, _ = record_allocations(tmp_path, [leaks_program(), "coroutine"])
    assert leaks(profile) == {"leak_on_other_stack": 3330}


def test_a_stack_of_ten_thousand_frames_is_whole(tmp_path):
    profile, stats = record_allocations(tmp_path, [leaks_program(), "deep"])
    assert totals(profile)["deep"] == 10_000
    assert stats["incomplete"] == 0


def test_allocations_before_the_hook_is_initialised_are_seen(tmp_path):
    (tmp_path / "early.c").write_text("""
        #include <stdlib.h>
        void *volatile kept;
        __attribute__((constructor)) void leak_early(void) { kept = calloc(1, 777); kept = NULL; }
    """)
    early = compile_c(tmp_path / "early.c", "-shared", "-fPIC")
    profile, _ = record_allocations(tmp_path, [leaks_program("-Wl,--no-as-needed", early), "deep"])
    assert leaks(profile)["leak_early"] == 777


def start_flood(folder):
    return Workload(pyunwind_command(*record_words(folder, [leaks_program(), "floods"])), cwd=ROOT)


def test_the_program_runs_on_when_the_recorder_is_killed(tmp_path):
    with start_flood(tmp_path) as recorder:
        os.kill(recorder.pid, signal.SIGKILL)
        recorder.send()
        assert recorder.read_line() == "done"
        recorder.send()
        with pytest.raises(EOFError):
            recorder.read_line()


def test_the_program_runs_on_when_the_recorder_is_stopped_and_the_loss_is_counted(tmp_path):
    with start_flood(tmp_path) as recorder:
        os.kill(recorder.pid, signal.SIGSTOP)
        recorder.send()
        assert recorder.read_line() == "done"
        os.kill(recorder.pid, signal.SIGCONT)
        recorder.send()
        assert recorder.popen.wait() == 0
    profile, stats = results(tmp_path)
    assert profile.metadata.lost == stats["lost"] > 0
    # Each round is two allocations and two frees, and the program makes a few others.
    assert stats["lost"] + stats["samples"] == pytest.approx(4 * 20_000, abs=20)
    assert "lost" in run_pyunwind("report", tmp_path / "profile.json").stdout


def test_a_program_that_cannot_be_hooked_gets_a_clear_message(tmp_path):
    (tmp_path / "plain.c").write_text("int main(void) { return 0; }")
    (tmp_path / "own.c").write_text("""
        #include <stddef.h>
        void *__libc_malloc(size_t);
        void *malloc(size_t size) { return __libc_malloc(size); }
        int main(void) { return 0; }
    """)
    static = compile_c(tmp_path / "plain.c", "-static")
    (tmp_path / "script").write_text(f"#!{static}\n")
    (tmp_path / "script").chmod(0o755)
    messages = {
        static: "statically linked",
        compile_c(tmp_path / "plain.c", compiler="musl-gcc"): "another C library",
        compile_c(tmp_path / "own.c", "-rdynamic"): "has its own malloc",
        tmp_path / "script": "did not load the allocation hook",
    }
    for program, message in messages.items():
        assert message in run_pyunwind(*record_words(tmp_path, [program]), status=1).stderr
        assert not (tmp_path / "profile.json").exists()


def test_attaching_is_refused_with_the_reason(tmp_path):
    with Workload([leaks_program(), "floods"]) as workload:
        done = run_pyunwind("record", "-e", "alloc", "-p", workload.pid, "-o", tmp_path / "out.json", status=2)
    assert "-- COMMAND" in done.stderr


def test_an_allocator_that_a_script_hides_gets_a_warning(tmp_path):
    program = leaks_program("-Wl,--no-as-needed", allocator_library("jemalloc"))
    done = run_pyunwind(*record_words(tmp_path, ["sh", "-c", f"exec {program} deep"]))
    assert "new and delete were not seen" in done.stderr
    assert "not seen" not in run_pyunwind(*record_words(tmp_path, [program, "deep"])).stderr


def test_a_plain_script_has_no_such_warning_and_keeps_its_output(tmp_path):
    done = run_pyunwind(*record_words(tmp_path, ["sh", "-c", "echo a b | tr a-z A-Z"], options=["--subprocesses"]))
    assert (done.stdout, "not seen" in done.stderr) == ("A B\n", False)
