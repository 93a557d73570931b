"""The two ways to make a core of a workload."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.runtimes import installed


def gcore(workload, folder):
    subprocess.run([installed("gcore"), "-o", folder / "core", str(workload.pid)], check=True, capture_output=True)
    return folder / f"core.{workload.pid}"


def kernel_core(workload, folder):
    hard_limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if Path("/proc/sys/kernel/core_pattern").read_text().startswith(("|", "/", "@")) or not hard_limit:
        pytest.skip("this kernel does not write cores into the working directory")
    before = set(folder.iterdir())
    resource.prlimit(workload.pid, resource.RLIMIT_CORE, (hard_limit, hard_limit))
    os.kill(workload.pid, signal.SIGABRT)
    workload.popen.wait()
    [core] = set(folder.iterdir()) - before
    return core
