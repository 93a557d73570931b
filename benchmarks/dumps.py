"""The time of a dump, start-up included, beside the JDK's tools; and how the API's calls grow with their input.

python -m benchmarks.dumps [--rounds 7]
"""

import argparse
import os
import subprocess
import time
from pathlib import Path

import pyunwind
from benchmarks.results import Row, print_rows
from tests.hotspot.test_dumps import parked, waiters
from tests.support.runtimes import jdk
from tests.support.workloads import pyunwind_command

# An installed package has its bytecode compiled.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def milliseconds(function):
    start = time.perf_counter()
    function()
    return (time.perf_counter() - start) * 1000


def runs(*command):
    return lambda: subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True, env=ENVIRONMENT)


def interleaved(functions, rounds):
    """For each function its times, after a first call that is not counted."""
    return list(zip(*[[milliseconds(function) for function in functions] for _ in range(rounds + 1)][1:], strict=True))


def beside_the_jdk(rounds):
    tools = Path(jdk(17)) / "bin"
    with parked(17, threads=200, depth=50) as workload:
        pid = workload.pid
        commands = [runs(*pyunwind_command("dump", pid)), runs(tools / "jstack", pid)]
        ours, jstack, jhsdb = interleaved([*commands, runs(tools / "jhsdb", "jstack", "--pid", pid)], rounds)
    return [
        Row("`dump` of 200 threads", "ms", ours, *peer) for peer in (("`jstack`", jstack), ("`jhsdb jstack`", jhsdb))
    ]


def growth(threads, depth, rounds):
    with parked(17, "-Xss4m", threads=threads, depth=depth) as workload, pyunwind.attach(workload.pid) as process:
        calls = {
            "`dump`": runs(*pyunwind_command("dump", workload.pid)),
            "`attach`": lambda: pyunwind.attach(workload.pid).close(),
            "`process.dump()`": process.dump,
            "`thread.stack()`": waiters(process)[0].stack,
        }
        times = interleaved(calls.values(), rounds)
    return [
        Row(f"{name}, {threads:,} threads at depth {depth:,}", "ms", ms) for name, ms in zip(calls, times, strict=True)
    ]


def measure(rounds):
    sizes = [(10, 10), (2000, 10), (10, 10_000)]
    return beside_the_jdk(rounds) + [row for size in sizes for row in growth(*size, rounds)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    print_rows(measure(parser.parse_args().rounds))
