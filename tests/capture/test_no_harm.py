import os
import signal
import subprocess
import sys

from pyunwind.recorder import Recorder
from tests.capture.harm import MODES, check_unharmed, counts
from tests.capture.support import program, record
from tests.support.procfs import children, status_field
from tests.support.workloads import PATIENCE_SECONDS, ROOT, Workload, wait_until


def test_killing_or_stopping_us_leaves_the_target_unharmed():
    command = [sys.executable, "-m", "tests.capture.harm", "--rounds", "6", "--seconds", "0"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.stdout.count("unharmed after 6 rounds") == len(MODES), done.stderr


def test_stops_cause_no_eintr_and_let_timeouts_expire():
    with Workload(program("fragile", "deep")) as target, Recorder(target.pid, rate=5000, event="wall") as recorder:
        before = counts(target)["timeouts"]
        wait_until(lambda: recorder.stats()["stops"] > 2000 and counts(target)["timeouts"] > before + 20)
        recorder.close()
        check_unharmed(target)


def test_a_helper_that_is_stopped_is_woken_again():
    with Workload(program("fragile", "deep")) as target, Recorder(target.pid, rate=1000) as recorder:
        wait_until(lambda: recorder.stats()["stops"])
        (helper,) = (pid for pid in children(os.getpid()) if status_field(pid, "Name") == "stack-copier")
        os.kill(helper, signal.SIGSTOP)
        before = recorder.stats()["stops"]
        wait_until(lambda: recorder.stats()["stops"] > before + 10)


def test_recording_without_perf_does_no_harm():
    with Workload(program("fragile")) as target:
        lines = record("-p", target.pid, "-d", 0.5, "-r", 5000, restrictions="no-perf")
        check_unharmed(target)
    assert lines.stats["stops"] > 0
