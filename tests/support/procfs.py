"""What the kernel says of a process, read without pyunwind."""

import re
from contextlib import suppress
from pathlib import Path

from tests.support.workloads import wait_until


def task_files(pid, name):
    return {int(task.name): (task / name).read_text() for task in Path(f"/proc/{pid}/task").iterdir()}


def state_of(tid):
    """As ps shows it."""
    return Path(f"/proc/{tid}/stat").read_text().rpartition(") ")[2][0]


def states(pid):
    """Threads that exit meanwhile are left out."""
    found = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            found.append(state_of(task.name))
    return found


def status_field(pid, name):
    return re.search(rf"^{name}:\s*(\S*)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)[1]


def children(pid):
    return [int(word) for text in task_files(pid, "children").values() for word in text.split()]


def wait_for_sleepers(pid, count):
    wait_until(lambda: states(pid).count("S") >= count)


def schedstats(pid, tids):
    """They change whenever one of the threads runs."""
    return [Path(f"/proc/{pid}/task/{tid}/schedstat").read_text() for tid in tids]


def cpu_seconds(pid):
    return sum(int(text.split()[0]) for text in task_files(pid, "schedstat").values()) / 1e9


def let_run(pid, seconds):
    """Wait until the process has used this much more CPU time."""
    end = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) > end)
