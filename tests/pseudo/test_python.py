"""Expected stacks are what Python says of itself, what py-spy says, and the call graph in a program's source."""

import json
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

import pyunwind
from pyunwind.errors import RuntimeNotUnderstoodWarning
from tests.pseudo import programs, stepping
from tests.pseudo.pythons import VERSIONS, check_parked, own_account, python, python_frames, settled_dump, start
from tests.pseudo.workloads.busy import CALLERS
from tests.support.build import compile_c
from tests.support.collapsed import Lines
from tests.support.procfs import children
from tests.support.runtimes import installed
from tests.support.workloads import Workload, main_thread, run_pyunwind, wait_until

CONTAINER = ["unshare", "--map-root-user", "--pid", "--fork"]
every_version = pytest.mark.parametrize("version", VERSIONS)
every_grouping = pytest.mark.parametrize("version", ["3.10", "3.11", "3.14"])


def last_descendant(pid):
    return next(map(last_descendant, children(pid)), pid)


def stacks_of(dump):
    return [stack for _, stack in dump]


def record_at_least(process, samples, within=None, **options):
    """Weighted stacks, of which that many hold the function `within`. A loaded machine takes longer to give them."""
    stacks = []

    def are_enough():
        stacks.extend(Lines.of(process.record(0.3, 1000, **options)).stacks)
        return total((stack, weight) for stack, weight in stacks if not within or within in stack) >= samples

    wait_until(are_enough)
    return stacks


def total(stacks):
    return sum(weight for _, weight in stacks)


def is_incomplete(stack):
    return stack[0].startswith("[")


@every_version
def test_a_dump_agrees_with_python_and_with_py_spy(version):
    spy = Path(sys.executable).with_name("py-spy")
    with start(python(version), "parked.py") as workload, pyunwind.attach(workload.pid) as process:
        dump = settled_dump(process)
        command = [spy if spy.exists() else installed("py-spy"), "dump", "--json", "--pid", str(workload.pid)]
        spied = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    check_parked(workload, stacks_of(dump))
    ours = {thread.name: python_frames(stack) for thread, stack in dump}
    assert ours == own_account(workload)["stacks"] | {"MainThread": ours["MainThread"]}
    theirs = [[[frame["name"], frame["filename"], frame["line"]] for frame in thread["frames"]] for thread in spied]
    # py-spy miscounts lines in a thread's own copy of the bytecode, which only a build without the GIL makes.
    fields = 2 if version.endswith("t") else 3
    cut = [sorted([frame[:fields] for frame in stack] for stack in side) for side in (theirs, ours.values())]
    assert cut[0] == cut[1]


def test_an_interpreter_in_libpython_or_the_systems_own_is_read_too():
    for interpreter in {sys.executable, installed("/usr/bin/python3")}:
        with start(interpreter, "parked.py") as workload, pyunwind.attach(workload.pid) as process:
            check_parked(workload, stacks_of(settled_dump(process)))


@every_grouping
def test_a_stack_of_twenty_thousand_frames_is_whole(version):
    with start(python(version), "parked.py", "deep") as workload, pyunwind.attach(workload.pid) as process:
        check_parked(workload, stacks_of(settled_dump(process)))


@every_grouping
def test_a_forked_child_in_another_pid_namespace_is_read(version):
    with start(python(version), "parked.py", "fork", prefix=CONTAINER) as workload:
        child = last_descendant(workload.pid)
        dump = settled_dump(pyunwind.attach(child))
    check_parked(workload, stacks_of(dump))
    assert python_frames(next(stack for thread, stack in dump if thread.tid == child))[0][0] == "main"


def test_a_snapshot_saved_after_earlier_dumps_replays_alone(tmp_path):
    with start(python("3.12"), "parked.py") as workload, pyunwind.attach(workload.pid) as process:
        settled_dump(process)
        process.save(tmp_path / "python.snapshot")
    with pyunwind.load(tmp_path / "python.snapshot") as saved:
        check_parked(workload, [thread.replayed for thread in saved.threads()])


@every_version
def test_no_instruction_gives_a_wrong_stack(version):
    verdicts = stepping.tally(python(version), 1)
    assert not [verdict for verdict in verdicts if verdict.startswith("wrong")]
    assert verdicts["right"] >= 0.99 * verdicts.total()


@every_version
def test_a_recording_follows_the_call_graph(version):
    with start(python(version), "busy.py") as workload, pyunwind.attach(workload.pid) as process:
        stacks = record_at_least(process, 200, "<module>")
    # A tick that a loaded machine makes the recorder miss is not the walk's failure.
    stacks = [(stack, weight) for stack, weight in stacks if stack[0] != "[incomplete: not_captured]"]
    assert total((stack, weight) for stack, weight in stacks if is_incomplete(stack)) <= 0.05 * total(stacks)
    for stack in (stack for stack, _ in stacks if not is_incomplete(stack)):
        names = [name for name in (name.rpartition(".")[2] for name in stack) if name in CALLERS or name == "<module>"]
        names = names[names.index("<module>") :]
        assert names[1] == "main"
        assert all(caller in CALLERS[callee] for caller, callee in pairwise(names))


@every_grouping
def test_code_that_is_freed_never_lends_its_name_to_its_successor(version):
    with start(python(version), "busy.py", "churn") as workload, pyunwind.attach(workload.pid) as process:
        stacks = record_at_least(process, 200, "<module>")
    numbered = [[name for name in stack if re.fullmatch(r"(lasting|fleeting)\d+", name)] for stack, _ in stacks]
    pairs = {tuple(names) for names in numbered if len(names) == 2}
    assert len(pairs) > 10
    assert all(fleeting == lasting.replace("lasting", "fleeting") for lasting, fleeting in pairs)


@every_grouping
def test_threads_that_live_for_a_moment_in_a_container_are_recorded_whole(version):
    with start(python(version), "busy.py", "threads", prefix=CONTAINER) as workload:
        stacks = record_at_least(pyunwind.attach(last_descendant(workload.pid)), 40, "short_lived")
    whole = total((stack, weight) for stack, weight in stacks if "short_lived" in stack)
    in_python = [(stack, weight) for stack, weight in stacks if "_PyEval_EvalFrameDefault" in stack]
    lacking = total((stack, weight) for stack, weight in in_python if stack[0] == "[incomplete: heap_frames]")
    assert lacking < 0.1 * whole


def test_without_stops_a_running_thread_shows_no_python_frames_and_says_so():
    with start(python("3.13"), "busy.py") as workload, pyunwind.attach(workload.pid) as process:
        stacks = record_at_least(process, 100, nonblocking=True)
    assert all(is_incomplete(stack) and "<module>" not in stack for stack, _ in stacks)
    assert any(stack[0] == "[incomplete: heap_frames]" for stack, _ in stacks)


def test_a_command_is_recorded_from_its_start(tmp_path):
    script = "import json\ndef work(): sum(i for i in range(6_000_000))\nwork()"
    run_pyunwind("record", "-r", 500, "-o", tmp_path / "out.collapsed", "--", python("3.13"), "-c", script)
    assert ";<module>;work;" in (tmp_path / "out.collapsed").read_text()


def test_an_older_python_says_so_once_and_gives_native_frames():
    script = "import sys; print('ready', flush=True); sys.stdin.read()"
    with Workload([python("3.9"), "-c", script]) as workload:
        done = run_pyunwind("dump", workload.pid)
    assert done.stderr.count("Python 3.9 or older is not understood") == 1
    assert "_PyEval_EvalFrameDefault" in done.stdout


def test_python_and_java_calling_each_other_are_one_stack():
    with programs.start_bridge() as workload, pyunwind.attach(workload.pid) as process:
        main = main_thread(process)
        programs.check_bridge(wait_until(lambda: programs.is_asleep_in_java(stack := main.stack()) and stack))


def test_a_version_that_could_not_be_read_at_first_is_refused_aloud():
    with Workload([compile_c(Path(__file__).parent / "workloads" / "late_version.c", "-rdynamic")]) as workload:
        process = pyunwind.attach(workload.pid)
        workload.send()
        workload.read_line()
        with pytest.warns(RuntimeNotUnderstoodWarning, match="Python 3.99 is not understood"):
            process.threads()
