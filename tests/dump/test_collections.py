"""Python's garbage collector is paused for the whole process while frames are made."""

import gc
import io
import subprocess
import sys

import pytest

from pyunwind.target.snapshot.decoding import read_snapshot
from tests.support.workloads import ROOT

FORK_DURING_A_PAUSE = """
import gc, os, sys, threading
from pyunwind._core.bulk import no_collections

def pause():
    with no_collections():
        paused.set()
        threading.Event().wait()

getattr(gc, sys.argv[1])()
paused = threading.Event()
threading.Thread(target=pause, daemon=True).start()
paused.wait()
if not os.fork():
    print(gc.isenabled(), flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.parametrize(("before", "in_child"), [("enable", "True"), ("disable", "False")])
def test_a_child_forked_during_another_threads_pause_has_the_collector_as_it_was(before, in_child):
    command = [sys.executable, "-c", FORK_DURING_A_PAUSE, before]
    assert subprocess.check_output(command, cwd=ROOT, text=True, timeout=60).strip() == in_child


def test_the_collector_runs_while_a_snapshot_file_is_read():
    was_on = set()

    class File(io.BytesIO):
        def read(self, *size):
            was_on.add(gc.isenabled())
            return super().read(*size)

    assert read_snapshot("saved", File((ROOT / "tests/snapshots/x86_64/native-threads.snapshot").read_bytes())).moments
    assert was_on == {True}
