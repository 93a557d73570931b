"""The time that an allocation profile adds to a malloc-heavy program, beside async-profiler's nativemem.

Run as `python -m benchmarks.allocations [--asprof PATH]`. The program times its own work, so no start-up is counted.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from pyunwind.allocations.channel import DEFAULT_INTERVAL
from tests.support.build import compile_c
from tests.support.workloads import pyunwind_command


def contenders(program, interval, asprof, folder):
    """Each is a command and what it adds to the environment."""
    record = pyunwind_command("record", "-e", "alloc", "--interval", interval, "-o", folder / "out.collapsed", "--")
    yield "alone", (program, {})
    yield "pyunwind", (record + program, {})
    if asprof:
        library = str(asprof.resolve().parent.parent / "lib" / "libasyncProfiler.so")
        # Without frees it cannot find a leak, but that is the least that it can cost.
        for name, option in (("async-profiler", ""), ("async-profiler, nofree", ",nofree")):
            command = f"start,nativemem={interval}{option},cstack=dwarf,file={folder / 'out.jfr'}"
            yield name, (program, {"LD_PRELOAD": library, "ASPROF_COMMAND": command})


def timed(command, environment):
    done = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True, check=True)
    [line] = [line for line in done.stdout.splitlines() if line.startswith("seconds ")]
    return [float(word) for word in line.split()[1:]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--asprof", type=Path, help="async-profiler's asprof, with its library in ../lib")
    parser.add_argument("--interval", type=int, default=DEFAULT_INTERVAL)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--allocations", type=int, default=10_000_000, help="in each thread")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    churn = compile_c(Path(__file__).parent / "programs" / "churn.c")
    program = [str(churn), str(options.threads), str(options.allocations)]
    with tempfile.TemporaryDirectory() as folder:
        chosen = dict(contenders(program, options.interval, options.asprof, Path(folder)))
        runs = [{name: timed(*how) for name, how in chosen.items()} for _ in range(options.runs)]
    medians = {name: [median(run[name][clock] for run in runs) for clock in (0, 1)] for name in chosen}
    print(f"{options.threads} x {options.allocations} mallocs and frees, a sample each {options.interval} bytes")
    print(f"{f'median of {options.runs}':24}{'wall s':>9}{'added':>9}{'CPU s':>9}{'added':>9}")
    for name, (wall, cpu) in medians.items():
        print(f"{name:24}{wall:9.3f}{wall - medians['alone'][0]:9.3f}{cpu:9.3f}{cpu - medians['alone'][1]:9.3f}")


if __name__ == "__main__":
    main()
