"""JVMs on which tools that go through the attach mechanism, or through files on disk, give up."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import pyunwind
from tests.capture.support import states, task_files
from tests.dump.programs import SMALL_AND_STEADY, check_states
from tests.hotspot.jstack import java_frames
from tests.hotspot.test_dumps import PARKED, expected_names, parked, waiters
from tests.support.build import compile_c, compile_java, java_command
from tests.support.runtimes import jdk
from tests.support.workloads import Workload, run_pyunwind, wait_until

HERE = Path(__file__).parent
DEPTH = 20


def libjvm(version):
    return jdk(version) / "lib" / "server" / "libjvm.so"


def copy_of_libjvm(version, folder):
    """The copy, and the options that run it. A JVM finds the rest of its JDK from where it lies."""
    home = shutil.copytree(jdk(version), folder / "jdk", copy_function=os.symlink, ignore_dangling_symlinks=True)
    copy = home / libjvm(version).relative_to(jdk(version))
    copy.unlink()
    shutil.copy(libjvm(version), copy)
    return copy, [f"-XXaltjvm={copy.parent}", f"-Dsun.boot.library.path={jdk(version)}/lib"]


def assert_waiters_are_whole(pid):
    with pyunwind.attach(pid) as process:
        threads, stacks = waiters(process), process.stacks()
    assert {thread.name for thread in threads} == expected_names(7)
    for thread in threads:
        names = [name for name, _ in java_frames(stacks[thread.tid])]
        assert stacks[thread.tid].complete
        assert names.count("Parked.descend") + names.count("Parked.small") == DEPTH + 1


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def test_a_stopped_jvm_with_attach_disabled_is_dumped_and_stays_stopped():
    with parked(17, "-XX:+DisableAttachMechanism", "-XX:-UsePerfData", threads=7, depth=DEPTH) as workload:
        os.kill(workload.pid, signal.SIGSTOP)
        wait_until(lambda: all(state_of(tid) == "T" for tid in os.listdir(f"/proc/{workload.pid}/task")))
        assert_waiters_are_whole(workload.pid)
        assert state_of(workload.pid) == "T"


def test_the_thread_that_holds_up_a_safepoint_is_shown():
    options = ["-XX:+UseParallelGC", "-XX:-TieredCompilation", "-Xbatch"]
    with Workload(java_command(HERE / "Stuck.java", options=options)) as workload:
        process = pyunwind.attach(workload.pid)

        def names_by_thread():
            stacks = process.stacks()
            found = {thread.name: [frame.name for frame in stacks[thread.tid].frames] for thread in process.threads()}
            return "SafepointSynchronize::begin" in found["VM Thread"] and "Stuck.culprit" in found["culprit"] and found

        found = wait_until(names_by_thread)
    assert "java.lang.Thread.run" in found["culprit"]
    assert "java.lang.Runtime.gc" in found["main"]


def test_a_jdk_that_was_upgraded_on_disk(tmp_path):
    copy, options = copy_of_libjvm(17, tmp_path)
    with parked(17, *options, threads=7, depth=DEPTH) as workload:
        copy.unlink()
        shutil.copy(libjvm(21), copy)
        assert_waiters_are_whole(workload.pid)


@pytest.mark.parametrize("version", [17, 25])
def test_a_stripped_libjvm(version, tmp_path):
    copy, options = copy_of_libjvm(version, tmp_path)
    subprocess.run(
        ["strip", "--remove-section=.note.gnu.build-id", "--remove-section=.gnu_debuglink", copy], check=True
    )
    with parked(version, *options, threads=7, depth=DEPTH) as workload:
        assert_waiters_are_whole(workload.pid)


def test_a_missing_field_is_named_and_native_frames_still_work(tmp_path):
    copy, options = copy_of_libjvm(17, tmp_path)
    copy.write_bytes(copy.read_bytes().replace(b"_scopes_pcs_offset\0", b"_scopes_new_offset\0"))
    with parked(17, *options, threads=1) as workload:
        done = run_pyunwind("dump", workload.pid)
    assert done.stderr.count("nmethod::_scopes_pcs_offset") == 1
    assert "Unsafe_Park" in done.stdout
    assert "Parked.descend" not in done.stdout


def test_a_jvm_that_another_program_loads_after_we_attach():
    includes = [f"-I{jdk(17) / folder}" for folder in ("include", "include/linux")]
    command = [compile_c(HERE / "embedder.c", *includes), libjvm(17), f"-Djava.class.path={compile_java(PARKED)}"]
    with Workload(command, ready="waiting") as workload, pyunwind.attach(workload.pid) as process:
        assert process.stacks()[workload.pid].complete
        workload.send()
        workload.expect("ready")
        stack = wait_until(lambda: "sleep" in str(found := process.stacks()[workload.pid]) and found)
    names = [frame.name for frame in stack.frames]
    assert stack.complete
    assert names.index("Parked.main") < names.index("run_java") < names.index("main")


def test_a_jvm_in_its_own_pid_mount_and_user_namespaces():
    command = java_command(HERE.parent / "dump" / "States.java", 3, options=[*SMALL_AND_STEADY, "-XX:-UsePerfData"])
    with Workload(["unshare", "-rmpf", "--mount-proc", "--kill-child", *command]) as workload:
        pid = int(task_files(workload.pid, "children")[workload.pid])
        wait_until(lambda: set(states(pid)) == {"S"})
        with pyunwind.attach(pid) as process:
            threads = process.dump()
    check_states([stack for _, stack in threads])
    assert "Reference Handler" in [thread.name for thread, _ in threads]
