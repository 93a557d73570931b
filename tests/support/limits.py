"""Runs the command line where a reader that trusts a file's sizes would be killed."""

import os
import resource

from tests.support.workloads import run_pyunwind

MEMORY_BYTES = 400 << 20
CPU_SECONDS = 20


def cap():
    # ASan's shadow memory would count against the cap.
    if "asan" not in os.environ.get("LD_PRELOAD", ""):
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def run_capped(*words):
    """The one line with which the command fails."""
    [message] = run_pyunwind(*words, status=1, preexec_fn=cap).stderr.splitlines()
    return message
