"""How each command and public call grows with its input, in milliseconds.

python -m benchmarks.growth [--rounds 3]

Commands include their start-up. `record` also includes the time that it records for, and `top` shows the CPU time of
one refresh after as long. benchmarks/profiles.py times the calls on a profile.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import pyunwind
from benchmarks.dumps import interleaved, runs
from benchmarks.results import print_columns
from benchmarks.workloads import PROGRAMS
from pyunwind.cli.top import PLAIN_ROWS, Tally, screen
from pyunwind.recorder import Recorder
from tests.capture.support import shares
from tests.dump.cores import gcore
from tests.hotspot.programs import PARKED, parked
from tests.support.build import compile_java
from tests.support.runtimes import NODES, jdk, node
from tests.support.workloads import Workload, pyunwind_command

RECORDED_SECONDS = 0.2
JVM_SIZES = [(10, 10), (200, 10), (2000, 10), (10, 1000), (10, 10_000)]
CODE_CACHE_MB = 48
"""The default of a JVM with one compiler."""


def crowded():
    flags = ["-Xcomp", "-XX:TieredStopAtLevel=1", f"-XX:ReservedCodeCacheSize={CODE_CACHE_MB}m"]
    flags += ["-XX:-UseCodeCacheFlushing", "-XX:CompileCommand=quiet"]
    flags += [f"-XX:CompileCommand=compileonly,{name}::*" for name in ("Crowded$Filler", "Parked")]
    classes = compile_java(PROGRAMS / "Crowded.java", PARKED)
    return Workload([jdk(17) / "bin/java", *flags, "-cp", classes, "Crowded", 10, 10])


def waiting_node():
    script = "console.log('ready'); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)"
    return Workload([node(NODES[0]), "-e", script])


TARGETS = {
    **{f"{n:,} threads at depth {d:,}": partial(parked, 17, "-Xss4m", threads=n, depth=d) for n, d in JVM_SIZES},
    f"A full code cache of {CODE_CACHE_MB} MB": crowded,
    "Node, a 100 MB binary": waiting_node,
}


def refreshes_of_top(pid, rounds):
    tally, times = Tally("wall"), []
    with Recorder(pid, event="wall") as recorder:
        for _ in range(rounds + 1):
            recorder.wait(RECORDED_SECONDS)
            start = time.process_time()
            tally.add(recorder.take())
            screen(recorder, tally, PLAIN_ROWS)
            times.append((time.process_time() - start) * 1000)
    return times[1:]


def time_calls(pid, folder, rounds):
    snapshot = f"{folder}/snapshot"
    commands = {
        "dump": ["dump", pid],
        "dump --json": ["dump", pid, "--json"],
        "dump --save": ["dump", pid, "--save", snapshot],
        "dump SNAPSHOT": ["dump", snapshot],
        "explain": ["explain", pid],
        "record -e wall": ["record", pid, "-e", "wall", "-d", RECORDED_SECONDS, "-o", f"{folder}/out.json.gz"],
    }
    with pyunwind.attach(pid) as process:
        deepest, _ = max(process.save(snapshot), key=lambda pair: len(pair[1].frames))
        with pyunwind.load(snapshot) as saved:
            registers = saved.sample(deepest.tid).registers
        assert process.unwind(deepest.tid, registers).complete
        calls = {
            **{name: runs(*pyunwind_command(*words)) for name, words in commands.items()},
            "attach()": lambda: pyunwind.attach(pid).close(),
            "load(snapshot)": lambda: pyunwind.load(snapshot).close(),
            "process.threads()": process.threads,
            "process.stacks()": process.stacks,
            "process.dump()": process.dump,
            "process.save()": lambda: process.save(snapshot),
            "process.unwind()": lambda: process.unwind(deepest.tid, registers),
            "thread.stack()": deepest.stack,
        }
        times = dict(zip(calls, interleaved(calls.values(), rounds), strict=True))
    return {f"`{name}`": ms for name, ms in {**times, "top": refreshes_of_top(pid, rounds)}.items()}


def time_target(start, rounds):
    with start() as target, tempfile.TemporaryDirectory() as folder:
        return time_calls(target.pid, folder, rounds)


def time_core(threads, rounds):
    with Workload(shares("idle", threads)) as target, tempfile.TemporaryDirectory() as folder:
        core = gcore(target, Path(folder))
        calls = {
            "`dump CORE`": runs(*pyunwind_command("dump", core)),
            "`load(core)`": lambda: pyunwind.load(core).close(),
        }
        return dict(zip(calls, interleaved(calls.values(), rounds), strict=True))


def time_merge(count, rounds):
    native = [pyunwind.Frame("n", sp=64 + 16 * n) for n in range(count * 6 // 10)]
    js = [pyunwind.Frame("j", sp=72 + 48 * n) for n in range(count // 5)]
    labels = [pyunwind.Frame("l", sp=64 + 48 * n if n % 2 else None) for n in reversed(range(count // 5))]
    return {"`merge_stacks()`": interleaved([lambda: pyunwind.merge_stacks(native, js, labels)], rounds)[0]}


def report(rounds):
    print_columns("ms", {title: time_target(start, rounds) for title, start in TARGETS.items()})
    print_columns("ms", {f"{threads:,} native threads": time_core(threads, rounds) for threads in (10, 200, 2000)})
    print_columns("ms", {f"{10**power:,} frames": time_merge(10**power, rounds) for power in range(1, 7)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    report(parser.parse_args().rounds)
