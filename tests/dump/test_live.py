import gc
import json
import os
import pty
import subprocess

import pytest

import pyunwind
from pyunwind.errors import NoSuchProcessError, UsageError
from tests.dump.programs import MAIN, check_chain, check_states, own_frames, start_chain, start_states
from tests.support.workloads import ROOT, pyunwind_command, run_pyunwind


@pytest.fixture(scope="module")
def chain():
    with start_chain() as workload:
        yield workload


@pytest.fixture(scope="module")
def states():
    with start_states() as workload:
        yield workload


def test_each_thread_has_the_stack_of_its_source(chain):
    with pyunwind.attach(chain.pid) as process:
        threads = process.threads()
        check_chain([thread.stack() for thread in threads])
    assert [thread.tid for thread in threads] == sorted(map(int, os.listdir(f"/proc/{chain.pid}/task")))
    assert [thread.name for thread in threads].count("sleeper") == 3


def test_unwind_needs_only_the_pc_and_sp_of_a_thread_that_stands_still(chain):
    with open(f"/proc/{chain.pid}/syscall") as file:
        sp, pc = (int(word, 16) for word in file.read().split()[-2:])
    with pyunwind.attach(chain.pid) as process:
        stack = process.unwind(chain.pid, {"rip": pc, "rsp": sp, "pc": pc, "sp": sp})
        with pytest.raises(UsageError, match="needs the registers"):
            process.unwind(chain.pid, {"rax": 1})
    assert (own_frames(stack), stack.complete) == (MAIN, True)
    assert (stack.frames[0].pc, stack.frames[0].sp) == (pc, sp)


def test_the_stack_of_an_exited_thread_is_an_error():
    with start_chain() as workload, pyunwind.attach(workload.pid) as process:
        thread = next(thread for thread in process.threads() if thread.tid != process.pid)
        workload.end()
        with pytest.raises(NoSuchProcessError):
            thread.stack()


def test_text_groups_identical_stacks_and_folds_recursion(chain):
    text = run_pyunwind("dump", chain.pid).stdout
    assert text.startswith(f"Process {chain.pid}: 6 threads, 3 distinct stacks\n")
    assert "4 threads with the same stack" in text
    assert text.count("    nap (") == 1
    assert "the same frame" in text


def test_a_thread_name_cannot_write_to_the_terminal(chain):
    text = run_pyunwind("dump", "-p", chain.pid).stdout
    assert r'"\x1b[31mred\nline"' in text
    assert "\x1b" not in text


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_is_refused(chain, no_color, coloured):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    with subprocess.Popen(pyunwind_command("dump", chain.pid), stdout=theirs, env=environment, cwd=ROOT):
        assert os.read(ours, 4096).startswith(b"\x1b[1mProcess") == coloured
    os.close(ours)
    os.close(theirs)


def test_json_has_every_field(chain):
    dump = json.loads(run_pyunwind("dump", chain.pid, "--json").stdout)
    [main] = (thread for thread in dump["threads"] if thread["tid"] == chain.pid)
    assert (dump["pid"], main["name"]) == (chain.pid, "chain")
    assert (main["complete"], main["reason"]) == (True, "root")
    assert " ".join(main["frames"][0]) == "name kind language category module file line pc sp approximate"
    assert [frame["name"] for frame in main["frames"] if frame["name"] in MAIN] == MAIN


def test_nonblocking_still_gives_blocked_threads_whole(chain):
    threads = json.loads(run_pyunwind("dump", chain.pid, "--json", "--nonblocking").stdout)["threads"]
    assert [thread["complete"] for thread in threads if thread["name"] != "spinner"] == [True] * 5


def test_java_threads_have_their_full_names_and_states(states):
    with pyunwind.attach(states.pid) as process:
        dump = process.dump()
    check_states([stack for _, stack in dump])
    state = {thread.name: thread.state for thread, _ in dump}
    assert state["parked-with-a-long-name-2"].startswith("WAITING")
    assert state["sleeping"].startswith("TIMED_WAITING")
    assert state["blocked"].startswith("BLOCKED")
    assert state["main"].startswith("RUNNABLE")
    assert '"blocked": BLOCKED' in run_pyunwind("dump", states.pid).stdout


def test_dump_imports_nothing_that_is_slow_to_load(states):
    imports = run_pyunwind("dump", states.pid, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "pyunwind.process" in loaded
    assert not loaded & {"numpy", "rich", "elftools", "capstone", "subprocess", "dataclasses"}


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "is required"),
        ([2**22 + 1], 1, "check the pid"),
        ([10**30], 1, "check the pid"),
        (["no-such-file"], 1, "No such file"),
        (["tests"], 1, "not a regular file"),
        (["README.md"], 1, "neither a core file nor a snapshot"),
        (["/bin/sh"], 1, "not a core file"),
        (["README.md", "--save", "README.md"], 2, "would overwrite"),
    ],
)
def test_a_wrong_target_gets_one_clear_message(words, status, message):
    done = run_pyunwind("dump", *words, status=status)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("is_on", [True, False])
def test_the_garbage_collector_is_left_as_it_was(chain, is_on):
    thresholds = gc.get_threshold()
    (gc.enable if is_on else gc.disable)()
    try:
        with pyunwind.attach(chain.pid) as process:
            assert process.stacks()
        assert (gc.isenabled(), gc.get_threshold()) == (is_on, thresholds)
    finally:
        gc.enable()
