"""The time of a walk on real Java programs: live beside async-profiler, and replayed beside a frame pointer chase.

python -m benchmarks.walks [--asprof PATH] [--jdk 17] [--seconds 20] [--rounds 3] [WORKLOAD ...]

Each round starts the program afresh for each profiler, lets it warm up, and samples all its threads at 1 kHz with
empty caches, for four times the seconds. The first quarter is also given alone, since most code is first met there.
Our time is CPU time, as a mean. async-profiler's is wall time, so it is the median over half-second windows.
"""

import argparse
import ctypes
import os
import re
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from statistics import median

from benchmarks import workloads
from benchmarks.results import Row, print_rows
from pyunwind._core import ffi, lib
from pyunwind.recorder import Recorder
from pyunwind.runtimes import Unwinder
from pyunwind.target.live import LiveTarget
from tests.support.build import compile_c
from tests.support.collapsed import Lines

RATE = 1000
WARM_UP_SECONDS = 5
WINDOW_SECONDS = 0.5
WHOLE_PER_START = 4
REPLAYED_SAMPLES = 10_000
KEPT_SAMPLES = 12_000
BATCH = 128


def peer_walk_ns(asprof, pid, seconds):
    """Nanoseconds for one walk at the start and over the whole run, and the mean number of frames."""

    def call(*words):
        return subprocess.run([asprof, *words, str(pid)], capture_output=True, text=True, check=True).stdout

    call("start", "-e", "cpu", "-i", f"{10**9 // RATE}", "-F", "stats")
    windows, last, end = [], (0, 0), time.monotonic() + WHOLE_PER_START * seconds
    while time.monotonic() < end:
        time.sleep(WINDOW_SECONDS)
        metrics = dict(re.findall(r"(\w+) (\d+)", call("metrics")))
        now = int(metrics.get("stackwalk_ns_total", 0)), int(metrics["samples_total"])
        if now[1] > last[1]:
            windows.append((now[0] - last[0]) / (now[1] - last[1]))
        last = now
    with tempfile.NamedTemporaryFile() as file:
        call("stop", "-o", "collapsed", "-f", file.name)
        lines = Lines(file.name)
    depth = sum(len(names) * weight for names, weight in lines.stacks) / lines.total
    return median(windows[: len(windows) // WHOLE_PER_START or 1]), median(windows), depth


def batches(samples, count):
    return [(samples + first, min(BATCH, count - first)) for first in range(0, count, BATCH)]


def replay_ns(walker, samples, count):
    before = walker.totals.walk_ns
    for batch in batches(samples, count):
        walker.walk_batch(*batch)
    return walker.totals.walk_ns - before


def chain_like(sample, sps):
    """A copy of the sample's stack with a frame record at each frame's sp, and the address of the first."""
    words = ffi.new("uint64_t[]", sample.stack_size // 8 + 2)
    ffi.memmove(words, sample.stack, sample.stack_size)
    following = 0
    for index in sorted({min(max(sp - sample.stack_address, 0), sample.stack_size) // 8 for sp in sps}, reverse=True):
        words[index], following = following, int(ffi.cast("uintptr_t", words + index))
    return words, following


def frames_and_chase(walker, samples, count):
    """The number of frames in the samples, and a function that times a chase through stacks of the same shape."""
    frames, chains = 0, []
    for first, size in batches(samples, count):
        batch = walker.walk_batch(first, size)
        for index, stack in enumerate(batch.stacks[0:size]):
            entries = stack.entries[0 : stack.count] if stack.count else []
            frames += sum(len(walker.site_frames(entry.site)) for entry in entries)
            chains.append(chain_like(first[index], [entry.sp for entry in entries]))
    chase = ctypes.CDLL(compile_c(workloads.PROGRAMS / "chase.c", "-shared", "-fPIC")).chase
    addresses = (ctypes.c_uint64 * lib.PU_MAX_DEPTH)()

    def chase_ns():
        firsts = (ctypes.c_uint64 * count)(*(first for _, first in chains))
        start = time.thread_time_ns()
        chase(firsts, ctypes.c_size_t(count), addresses)
        return time.thread_time_ns() - start

    return frames, chase_ns


def still_whole(pid, samples, count):
    """The latest samples whose code is all still there. The JIT has replaced that of some since they were taken."""
    walker = Unwinder(LiveTarget(pid)).walker
    reasons = [
        stack.reason
        for first, size in batches(samples, count)
        for stack in walker.walk_batch(first, size).stacks[0:size]
    ]
    whole = [samples[index] for index, reason in enumerate(reasons) if reason == lib.PU_ROOT][-REPLAYED_SAMPLES:]
    return ffi.new("pu_sample[]", whole), len(whole)


def replay(pid, recorder):
    """Nanoseconds a frame. The program is stopped, so that the code of its samples stays where it is."""
    samples, count = recorder.kept_samples()
    os.kill(pid, signal.SIGSTOP)
    for sample in samples[0:count]:
        sample.time_ns = 0
    samples, count = still_whole(pid, samples, count)
    walker = Unwinder(LiveTarget(pid)).walker
    cold = replay_ns(walker, samples, count)
    frames, chase_ns = frames_and_chase(walker, samples, count)
    warm, chase = zip(*((replay_ns(walker, samples, count), chase_ns()) for _ in range(7)), strict=True)
    return {"cold": cold / frames, "warm": median(warm) / frames, "chase": median(chase) / frames, "replayed": count}


def ours(pid, seconds):
    with Recorder(pid, WHOLE_PER_START * seconds, RATE) as recorder:
        recorder.wait(seconds)
        start = recorder.stats()
        recorder.wait()
        stats = recorder.stats()
    with Recorder(pid, rate=RATE, samples_to_keep=KEPT_SAMPLES) as recorder:
        while not recorder.wait(0.2):
            if recorder.stats()["walks"] >= KEPT_SAMPLES:
                recorder.stop()
        replayed = replay(pid, recorder)
    return {
        "start": start["walk_ns"] / start["walks"] / 1000,
        "walk": stats["walk_ns"] / stats["walks"] / 1000,
        "naming": stats["name_ns"] / stats["walks"] / 1000,
        "incomplete": 100 * stats["incomplete"] / stats["samples"],
        **replayed,
    }


def measure_workload(name, options):
    found = defaultdict(list)
    for _ in range(options.rounds):
        with workloads.start(name, options.jdk) as workload:
            time.sleep(WARM_UP_SECONDS)
            for key, value in ours(workload.pid, options.seconds).items():
                found[key].append(value)
        if options.asprof:
            with workloads.start(name, options.jdk) as workload:
                time.sleep(WARM_UP_SECONDS)
                start_ns, walk_ns, depth = peer_walk_ns(options.asprof, workload.pid, options.seconds)
            found["peer start"].append(start_ns / 1000)
            found["peer walk"].append(walk_ns / 1000)
            found["peer frame"].append(walk_ns / depth)
    replay_of = f"Replay of {min(found['replayed']):,} samples, {name}"
    start_of, whole_of = f"{name}, first {options.seconds:g} s", f"{name}, {WHOLE_PER_START * options.seconds:g} s"
    return [
        Row(f"Live walk, {start_of}", "µs a sample", found["start"], "async-profiler", found["peer start"]),
        Row(f"Live walk, {whole_of}", "µs a sample", found["walk"], "async-profiler", found["peer walk"]),
        Row(f"Naming, {name}", "µs a sample", found["naming"]),
        Row(f"Incomplete, {name}", "%", found["incomplete"]),
        Row(f"{replay_of}, warm", "ns a frame", found["warm"], "async-profiler", found["peer frame"]),
        Row(f"{replay_of}, cold", "ns a frame", found["cold"], "async-profiler", found["peer frame"]),
        Row(f"{replay_of}, warm", "ns a frame", found["warm"], "frame pointer chase", found["chase"]),
    ]


def add_arguments(parser):
    parser.add_argument("--asprof", help="async-profiler's launcher")
    parser.add_argument("--jdk", type=int, default=17)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--rounds", type=int, default=3)


def measure(options, names=()):
    return (row for name in names or workloads.names_for(options.jdk) for row in measure_workload(name, options))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", default=["javac"])
    arguments = parser.parse_args()
    print_rows(measure(arguments, arguments.names))
