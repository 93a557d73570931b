"""Each runtime's reader, on a program that has a secret right beside the bytes that are needed."""

import os
import signal
from pathlib import Path

import pytest

import pyunwind
from pyunwind.snapshots import QUICKEST, SnapshotWriter
from pyunwind.target.live import LiveTarget
from tests.dump.programs import SMALL_AND_STEADY, pieces_in
from tests.pseudo import firefox
from tests.pseudo.pythons import python
from tests.support.build import compile_c, java_command
from tests.support.procfs import states
from tests.support.workloads import Workload, wait_until

HERE = Path(__file__).parent
TOKEN = "Zq7vK2mXw9RbT4nLc8HdY3fJs6PgA5eUo1iWk0Bx"
"""Neighbours.java has it too."""

# Gecko describes a function by its name and URL when it first runs. All these descriptions are of one size.
SCRIPT = "functions.push(function calling(next) { if (next) next(); });\n" * 200
PAGE = f"""<script>const functions = [];</script>
<script src="script.js?{"x" * len(TOKEN)}"></script><script src="script.js?{TOKEN}"></script>
<script>
for (let i = 0; i < 200; i++) functions[i](functions[200 + i]);
function innermost() {{
  dump("ready\\n");
  for (;;);
}}
setTimeout(functions.slice(150, 200).reduce((next, call) => call.bind(null, next), innermost), 0);
</script>"""


# A bytes object's text starts where a string's flags are, and those of a plain ASCII string read as the letter d.
NAME_OVER_A_SECRET = """
import os, sys
def waiting():
    print("ready", flush=True)
    sys.stdin.read()
freed = [os.environb[b"TOKEN"].ljust(300) for _ in range(50)]
del freed[25]
waiting.__code__ = waiting.__code__.replace(co_filename="file".ljust(292))
waiting()
"""


class WithoutEnvironment(LiveTarget):
    def environment(self):
        return range(0)


def from_copies(target, tid):
    """As `dump --save` does for a live process."""
    writer = SnapshotWriter(target)
    writer.add_threads()
    return writer


def from_memory(target, tid):
    """As for a core file, where the stack and the heap's frames are read like any other memory."""
    [moment] = from_copies(target, tid).snapshot().moments
    writer = SnapshotWriter(target)
    writer.unwind(tid, next(thread.sample.registers for thread in moment.threads if thread.sample.tid == tid))
    return writer


def check_kept_out(pid, names, path, secret=TOKEN):
    """One thread has frames with these names. They replay, and only redaction keeps the secret out."""

    def has_names(stack):
        return stack.complete and set(names) <= {frame.name for frame in stack.frames}

    with pyunwind.attach(pid) as process:
        [tid] = wait_until(lambda: [tid for tid, stack in process.stacks().items() if has_names(stack)])
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: set(states(pid)) == {"T"})
    for write in (from_copies, from_memory):
        write(WithoutEnvironment(pid), tid).save(path, QUICKEST)
        assert pieces_in(path, secret), write.__name__
        write(LiveTarget(pid), tid).save(path, QUICKEST)
        assert not pieces_in(path, secret), write.__name__
        [thread] = (thread for thread in pyunwind.load(path).threads() if thread.tid == tid)
        assert has_names(thread.replayed) and thread.replayed == thread.saved.expected, write.__name__


def start_reading(command, **environment):
    workload = Workload(command, env={**os.environ, "TOKEN": TOKEN, **environment})
    wait_until(lambda: set(states(workload.pid)) == {"S"})
    return workload


@pytest.mark.parametrize("version", [8, 25])
def test_a_literal_that_follows_the_name_of_a_java_method_is_zeroed(version, tmp_path):
    with start_reading(java_command(HERE / "Neighbours.java", version=version, options=SMALL_AND_STEADY)) as workload:
        check_kept_out(workload.pid, ["Neighbours.inner", "Neighbours.outer"], tmp_path / "saved")


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.14"])
def test_strings_among_pythons_names_and_generators_are_zeroed(version, tmp_path):
    with start_reading([python(version), "-I", HERE / "neighbours.py"]) as workload:
        check_kept_out(workload.pid, ["function".ljust(80, "_")], tmp_path / "saved")


@pytest.mark.parametrize("token", ["Zq7vK2mXw9RbT4nLc8Hd-é-Y3fJs6PgA5eUo1iW", "Zq7vK2mXw9RbT4nLc8Hd-\U0001f511"])
def test_a_secret_that_python_stores_in_latin_1_or_utf_32_is_zeroed(token, tmp_path):
    with start_reading([python("3.14"), "-I", HERE / "neighbours.py"], TOKEN=token) as workload:
        check_kept_out(workload.pid, ["function".ljust(80, "_")], tmp_path / "saved", token)


def test_a_python_name_that_was_written_over_a_secret_still_replays(tmp_path):
    with start_reading([python("3.12"), "-I", "-c", NAME_OVER_A_SECRET], TOKEN=f"d{TOKEN}") as workload:
        from_copies(LiveTarget(workload.pid), workload.pid).save(tmp_path / "saved", QUICKEST)
    [thread] = pyunwind.load(tmp_path / "saved").threads()
    assert thread.replayed.complete and thread.replayed == thread.saved.expected


def test_what_lies_behind_a_labels_text_is_zeroed_while_text_from_the_environment_stays(tmp_path):
    flags = [f"-I{pyunwind.get_include()}", f'-DDEFAULT_TOKEN="{TOKEN}"', "-O0"]
    with start_reading([compile_c(HERE / "neighbours.c", *flags)], ROUTE="/named/by/the/environment") as workload:
        check_kept_out(workload.pid, ["GET /", "/named/by/the/environment", "waiting"], tmp_path / "saved")


def test_a_url_that_follows_the_description_of_a_function_in_firefox_is_zeroed(tmp_path):
    (tmp_path / "script.js").write_text(SCRIPT)
    with firefox.firefox(tmp_path, firefox.NO_JIT, {**firefox.JS_ENTRIES, "TOKEN": TOKEN}, PAGE) as browser:
        check_kept_out(firefox.page_process(browser), ["innermost", "calling"], tmp_path / "saved")
