"""What recording and dumping cost: the target's time and pauses, and the recorder's CPU and memory.

python -m benchmarks.overhead [--asprof PATH] [--samply PATH] [--seconds 20] [--rounds 3] [MEASURE ...]

It needs two idle CPUs: the measured threads get the last one, and the tools the others. A bare timer is `perf record`
with no stacks.
"""

import argparse
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import workloads
from benchmarks.dumps import ENVIRONMENT, QUIET, runs
from benchmarks.results import Row, print_rows
from pyunwind.recorder import Recorder
from pyunwind.target.permissions import PARANOID
from tests.capture.support import shares
from tests.support.build import compile_c, java_command
from tests.support.procfs import cpu_seconds, task_files
from tests.support.runtimes import jdk
from tests.support.workloads import ROOT, Workload, pyunwind_command

RATE = 1000
PERIOD_NS = 10**9 // RATE
SETTLE_SECONDS = 1
WINDOW_SECONDS = 0.2
LONG_RECORDING_SECONDS = 30
MEMORY_SECONDS = 60


class Reading(NamedTuple):
    cpu_ns: int
    short_gaps_ns: int
    longest_gap_ns: int
    round_trips: int


def read(target):
    target.send()
    return Reading(*map(int, target.read_line().split()))


@contextmanager
def delays(mode, parked=0):
    """Delays.java, with its measured threads alone on a CPU."""
    cpus = os.sched_getaffinity(0)
    with Workload(java_command(workloads.PROGRAMS / "Delays.java", mode, parked)) as target:
        for tid, name in task_files(target.pid, "comm").items():
            os.sched_setaffinity(tid, {max(cpus)} if name == "measured\n" else cpus - {max(cpus)})
        os.sched_setaffinity(0, cpus - {max(cpus)})
        try:
            yield target
        finally:
            os.sched_setaffinity(0, cpus)


def call(*command):
    runs(*command)()


@contextmanager
def until_interrupted(*command):
    with Workload(command, ready=None, **QUIET) as tool:
        yield
        if tool.popen.poll() is not None:
            sys.exit(f"{command[0]} gave up; run it by hand to see why")
        os.kill(tool.pid, signal.SIGINT)
        tool.popen.wait()


@contextmanager
def async_profiler(asprof, pid):
    call(asprof, "start", "-e", "cpu", "-i", PERIOD_NS, pid)
    yield
    call(asprof, "stop", pid)


def perf_record(pid, output, *flags):
    return until_interrupted("perf", "record", "-e", "cpu-clock", "-c", PERIOD_NS, "-p", pid, "-o", output, *flags)


def typical_speed(target, profiler, seconds, speed_of):
    with profiler:
        time.sleep(SETTLE_SECONDS)
        read(target)
        readings = [time.sleep(WINDOW_SECONDS) or read(target) for _ in range(round(seconds / WINDOW_SECONDS))]
    return median(speed_of(reading) for reading in readings if reading.cpu_ns)


def added_time(options):
    """A sample stands for a millisecond, so each thousandth of speed that the program loses is a microsecond."""
    programs = {
        "CPU-bound": ("spin", lambda reading: 1 - reading.short_gaps_ns / reading.cpu_ns),
        "switch-heavy": ("switch", lambda reading: reading.round_trips / reading.cpu_ns),
    }
    for title, (mode, speed_of) in programs.items():
        added = defaultdict(list)
        with delays(mode) as target:
            profilers = {
                "none": nullcontext,
                "timer": lambda: perf_record(target.pid, os.devnull),
                "ours": lambda: Recorder(target.pid, rate=RATE),
                **({"peer": lambda: async_profiler(options.asprof, target.pid)} if options.asprof else {}),
            }
            for _ in range(options.rounds):
                speeds = {
                    name: typical_speed(target, start(), options.seconds / 8, speed_of)
                    for name, start in profilers.items()
                }
                for name, speed in speeds.items():
                    baseline = speeds["none" if name == "timer" else "timer"]
                    added[name].append((1 - speed / baseline) * PERIOD_NS / 1000)
        unit = "µs a sample"
        yield Row(f"Time added beyond a bare timer, {title}", unit, added["ours"], "async-profiler", added["peer"])
        yield Row(f"The bare timer itself, {title}", unit, added["timer"])


def own_cpu_percent(pid, seconds, of_target=True, **options):
    with Recorder(pid, **options):
        time.sleep(seconds / 2)
        target = cpu_seconds(pid) if of_target else 0
        start = time.process_time()
        time.sleep(seconds / 2)
        own = time.process_time() - start
        return 100 * own / (cpu_seconds(pid) - target if of_target else seconds / 2)


def own_cpu(options):
    for name in ("javac", "h2"):
        with workloads.start(name, options.jdk) as target:
            time.sleep(options.seconds / 2)
            found = [own_cpu_percent(target.pid, options.seconds / 2, rate=RATE) for _ in range(options.rounds)]
        yield Row(f"Recorder's CPU at 1 kHz, {name}", "% of the target's", found)
    with Workload(shares("idle", 2000)) as target:
        found = [own_cpu_percent(target.pid, options.seconds / 4, False, event="wall") for _ in range(options.rounds)]
    yield Row("Recorder's CPU, wall time of 2,000 idle threads at 100 Hz", "% of a core", found)


def longest_pause(options):
    with delays("spin", parked=200) as target:

        def pause_ms(*command):
            read(target)
            call(*command)
            return read(target).longest_gap_ns / 1e6

        commands = [pyunwind_command("dump", target.pid), [jdk(17) / "bin/jstack", target.pid], ["sleep", 0.1]]
        rounds = [[pause_ms(*command) for command in commands] for _ in range(3 * options.rounds + 1)]
        ours, jstack, nothing = zip(*rounds[1:], strict=True)
    yield Row("Longest pause in a dump of 200 threads", "ms", ours, "`jstack`", jstack)
    yield Row("Longest pause in as long a time with no dump", "ms", nothing)


def children_cpu_seconds(action, *arguments):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    action(*arguments)
    return used() - before


def recording_cpu_seconds(profiler, seconds):
    def record():
        with profiler:
            time.sleep(seconds)

    return children_cpu_seconds(record)


def samply_may_record():
    return int(Path(PARANOID).read_text()) <= 1


def native_cpu_for(seconds, rounds, samply_path):
    found = defaultdict(list)
    program = compile_c(workloads.PROGRAMS / "busy.cpp", "-fomit-frame-pointer", compiler="g++")
    with Workload([program]) as target, tempfile.TemporaryDirectory() as folder:
        output, data = f"{folder}/out.json.gz", f"{folder}/perf.data"
        flags = ["record", "-p", target.pid, "-r", RATE, "-o", output]
        readers = {
            "`perf script`": ["perf", "script", "-i", data],
            "`perf script --no-inline`": ["perf", "script", "--no-inline", "-i", data],
            **({"`samply import`": [samply_path, "import", data, "--save-only", "-o", output]} if samply_path else {}),
        }
        for _ in range(rounds):
            found["ours"].append(recording_cpu_seconds(until_interrupted(*pyunwind_command(*flags)), seconds))
            if samply_path and samply_may_record():
                samply = until_interrupted(samply_path, *flags, "--save-only", "--unstable-presymbolicate")
                found["`samply record`"].append(recording_cpu_seconds(samply, seconds))
            recorded = recording_cpu_seconds(perf_record(target.pid, data, "--call-graph", "dwarf"), seconds)
            for name, command in readers.items():
                found[f"`perf record`, {name}"].append(recorded + children_cpu_seconds(call, *command))
    ours = found.pop("ours")
    for peer, theirs in found.items():
        yield Row(f"CPU to record {seconds:g} s of C++ at 1 kHz and write it", "s", ours, peer, theirs)


def native_cpu(options):
    """A short recording shows the fixed cost, and a long one that of each sample."""
    for seconds in (options.seconds / 2, LONG_RECORDING_SECONDS):
        yield from native_cpu_for(seconds, options.rounds, options.samply)


# The kernel's own figure for a child includes its parent's size at the fork.
REPORT_PEAK = """
import pyunwind.__main__
assert not pyunwind.__main__.run()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def peak_memory(options):
    with workloads.start("javac", options.jdk) as target, tempfile.TemporaryDirectory() as folder:
        outputs = ["-o", f"{folder}/out.json.gz", "-o", f"{folder}/out.html"]
        words = ["record", "-p", target.pid, "-d", MEMORY_SECONDS, "-r", RATE, *outputs]
        command = [sys.executable, "-c", REPORT_PEAK, *map(str, words)]
        kilobytes = int(subprocess.check_output(command, stderr=subprocess.DEVNULL, cwd=ROOT, env=ENVIRONMENT))
    yield Row(f"Peak memory, recording javac for {MEMORY_SECONDS} s at 1 kHz", "MB", [kilobytes / 1024])


MEASURES = {function.__name__: function for function in (added_time, own_cpu, longest_pause, native_cpu, peak_memory)}


def add_arguments(parser):
    """Beside those of `walks`."""
    parser.add_argument("--samply", help="the samply program; it only records with kernel.perf_event_paranoid below 2")


def measure(options, names=MEASURES):
    return (row for name in names for row in MEASURES[name](options))


if __name__ == "__main__":
    from benchmarks import walks

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    walks.add_arguments(parser)
    add_arguments(parser)
    parser.add_argument("names", nargs="*", metavar="MEASURE", default=MEASURES, help=", ".join(MEASURES))
    arguments = parser.parse_args()
    print_rows(measure(arguments, arguments.names))
