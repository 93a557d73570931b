"""A snapshot of each source, checked as the live tests check it."""

import tempfile
from pathlib import Path

import pyunwind
from pyunwind.snapshots import SnapshotWriter
from tests.pseudo import firefox, programs, pythons
from tests.support.workloads import Workload, main_thread, wait_until


def save(pid, path, check, is_there=lambda stack: True):
    """The main thread's stack comes first."""
    main = main_thread(pyunwind.attach(pid))
    wait_until(lambda: is_there(main.stack()))
    writer = SnapshotWriter(pid)
    stacks = writer.add_threads()
    check([stacks.pop(pid), *stacks.values()])
    assert writer.faithful
    writer.save(path)


def python_recorder(version):
    def record(path):
        with pythons.start(pythons.python(version), "parked.py") as workload:
            pythons.settled_dump(pyunwind.attach(workload.pid))
            save(workload.pid, path, lambda stacks: pythons.check_parked(workload, stacks))

    return record


def record_labels(path):
    with Workload([programs.labelled(), "nested"]) as workload:
        save(workload.pid, path, lambda s: programs.check_nested(s[0]), lambda stack: stack.frames[0].name == "pause")


def record_bridge(path):
    with programs.start_bridge() as workload:
        save(workload.pid, path, lambda stacks: programs.check_bridge(stacks[0]), programs.is_asleep_in_java)


def record_firefox(path):
    with tempfile.TemporaryDirectory() as folder:  # noqa: SIM117
        with firefox.firefox(Path(folder), firefox.NO_JIT, firefox.JS_ENTRIES) as browser:
            save(firefox.page_process(browser), path, lambda s: firefox.check_page(s[0]), firefox.is_spinning)


RECORDERS = {
    **{f"x86_64/python{version}-threads": python_recorder(version) for version in pythons.VERSIONS},
    "x86_64/python-java-bridge": record_bridge,
    "x86_64/labels-nested": record_labels,
    "x86_64/firefox-page": record_firefox,
}
