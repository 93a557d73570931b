"""The time of a dump, start-up included, beside the JDK's tools.

python -m benchmarks.dumps [--rounds 7]
"""

import argparse
import os
import subprocess
import time
from pathlib import Path

from benchmarks.results import Row, print_rows
from tests.hotspot.programs import parked
from tests.support.runtimes import jdk
from tests.support.workloads import ROOT, pyunwind_command

# An installed package has its bytecode compiled.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": ROOT, "env": ENVIRONMENT}


def milliseconds(function):
    start = time.perf_counter()
    function()
    return (time.perf_counter() - start) * 1000


def runs(*command):
    return lambda: subprocess.run(list(map(str, command)), check=True, **QUIET)


def interleaved(functions, rounds):
    """For each function its times, after a first call that is not counted."""
    return list(zip(*[[milliseconds(function) for function in functions] for _ in range(rounds + 1)][1:], strict=True))


def measure(rounds):
    tools = Path(jdk(17)) / "bin"
    with parked(17, threads=200, depth=50) as workload:
        pid = workload.pid
        commands = [runs(*pyunwind_command("dump", pid)), runs(tools / "jstack", pid)]
        ours, jstack, jhsdb = interleaved([*commands, runs(tools / "jhsdb", "jstack", "--pid", pid)], rounds)
    return [
        Row("`dump` of 200 threads", "ms", ours, *peer) for peer in (("`jstack`", jstack), ("`jhsdb jstack`", jhsdb))
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    print_rows(measure(parser.parse_args().rounds))
