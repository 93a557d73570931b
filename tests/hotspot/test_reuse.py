"""Methods and compiled code die during a recording, and others take their addresses."""

import os
import random
import signal
import subprocess
import sys
import time
import zipfile

import pytest

import pyunwind
from pyunwind.recorder import Recorder
from tests.capture.support import wait_until_sampling
from tests.hotspot.churn import check_victims, churning, function_count
from tests.hotspot.programs import parked
from tests.support.procfs import let_run
from tests.support.workloads import ROOT, pyunwind_command, run_pyunwind, wait_until


@pytest.mark.parametrize(("version", "redefine"), [(8, False), (17, False), (17, True), (25, False)])
def test_a_frame_never_gets_the_name_of_another_method(version, redefine, tmp_path):
    with zipfile.ZipFile(tmp_path / "agent.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: Churn\nCan-Redefine-Classes: true\n")
    with churning(version, *[f"-javaagent:{tmp_path / 'agent.jar'}"] * redefine) as workload:
        run_pyunwind("record", "-p", workload.pid, "-d", 2, "-r", 1000, "-o", tmp_path / "out.collapsed")
    assert len(check_victims((tmp_path / "out.collapsed").read_text())) >= 3


@pytest.mark.parametrize("version", [11, 21])
def test_code_that_takes_the_place_of_an_unloaded_class_does_not_lend_it_its_name(version, tmp_path):
    with churning(version, "-Dahead=300", "-Dcalls=30000", "-XX:TieredStopAtLevel=1") as workload:
        let_run(workload.pid, 1.5)
        run_pyunwind("record", "-p", workload.pid, "-d", 2.5, "-r", 1000, "-o", tmp_path / "out.collapsed")
    assert len(check_victims((tmp_path / "out.collapsed").read_text())) >= 3


def test_samples_that_wait_while_the_jvm_exits_get_no_name_of_an_earlier_class(tmp_path):
    with churning(17) as workload:
        command = pyunwind_command("record", workload.pid, "-r", 1000, "-o", tmp_path / "out.collapsed")
        with subprocess.Popen(command, cwd=ROOT) as recorder:
            wait_until_sampling(recorder.pid)
            let_run(workload.pid, 0.5)
            recorder.send_signal(signal.SIGSTOP)
            let_run(workload.pid, 0.06)
            workload.end()
            recorder.send_signal(signal.SIGCONT)
    assert check_victims((tmp_path / "out.collapsed").read_text())


def test_a_recorder_that_is_held_up_within_its_walks_gives_no_wrong_name(tmp_path):
    """Classes then die between the reading of a method and of its names, or of its compiled code."""
    chance = random.Random(1)
    with churning(17) as workload:
        command = pyunwind_command("record", workload.pid, "-d", 5, "-r", 4000, "-o", tmp_path / "out.collapsed")
        with subprocess.Popen(command, cwd=ROOT) as recorder:
            while recorder.poll() is None:
                for number, longest_pause in (signal.SIGSTOP, 0.004), (signal.SIGCONT, 0.002):
                    recorder.send_signal(number)
                    time.sleep(chance.uniform(0, longest_pause))
    assert check_victims((tmp_path / "out.collapsed").read_text())


def test_a_dump_gives_no_wrong_name_while_classes_come_and_go():
    with churning(17) as workload, pyunwind.attach(workload.pid) as process:
        (main,) = (thread for thread in process.threads() if thread.name == "main")
        stacks = [main.stack() for _ in range(2000)]
    whole = [";".join(frame.name for frame in stack.frames) for stack in stacks if stack.complete]
    assert check_victims("\n".join(whole))


def test_the_names_of_dead_classes_go_with_their_samples_and_waiting_threads_keep_theirs(tmp_path):
    def period():
        before = recorder.counts()["samples"]
        wait_until(lambda: recorder.counts()["samples"] > before + 10_000)
        recorder.take().save(tmp_path / "period.collapsed")
        text = (tmp_path / "period.collapsed").read_text()
        return check_victims(text), {line.rpartition(" ")[0] for line in text.splitlines() if "CleanerImpl.run" in line}

    with churning(17) as workload, Recorder(workload.pid, rate=1000, event="wall") as recorder:
        victims, waiting = period()
        while function_count(recorder.programs.names) > len(victims):
            assert len(victims) < 20_000
            victims |= period()[0]
        later_victims, later_waiting = period()
    assert later_victims and min(later_victims) > min(victims)
    assert later_waiting == waiting != set()


REPLACE_A_LIBRARY_AND_LEAVE = """
import gc, sys, pyunwind
process = pyunwind.attach(int(sys.argv[1]))
code = next(it for it in process.target.mappings() if "x" in it.permissions and it.path.endswith("libjava.so"))
process.unwinder.modules.mapped(code._replace(inode=code.inode + 1, path="/another.so"))
assert "libjava.so" not in [module.name for module in process.unwinder.modules]
del process
gc.collect()
"""


def test_a_library_that_goes_after_the_last_walk_touches_no_freed_memory():
    scribbling = {**os.environ, "MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    with parked(17, threads=1) as workload:
        command = [sys.executable, "-c", REPLACE_A_LIBRARY_AND_LEAVE, str(workload.pid)]
        assert subprocess.run(command, cwd=ROOT, env=scribbling).returncode == 0
