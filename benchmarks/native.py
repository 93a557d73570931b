"""Time per native frame, beside libunwind's remote API and libdw, on x86-64.

    python -m benchmarks.native [--samples N] [--rounds N] [-- COMMAND...]

All three walk the same copied stacks of a C++ program without frame pointers, or of COMMAND's first thread, and their
frames are compared. A cold pass starts with empty caches. Times are CPU time, and leave out naming.
Needs g++, libunwind-dev and libdw-dev.
"""

import argparse
import ctypes
import os
import signal
import sys
import time

from benchmarks.results import Row, print_rows
from benchmarks.walks import batches
from pyunwind._core import ffi, lib
from pyunwind.runtimes import Unwinder
from pyunwind.target.live import LiveTarget
from tests.stepping.machines import host
from tests.stepping.tracee import CONT, INTERRUPT, Tracee
from tests.support.build import compile_c
from tests.support.workloads import ROOT, Workload

PROGRAMS = ROOT / "benchmarks" / "programs"


class Sampled(Tracee):
    def run_for(self, seconds):
        self._request(CONT)
        time.sleep(seconds)
        self._request(INTERRUPT)
        self._wait()


def take_samples(target, tracee, count):
    """The samples, and the buffers that they point to."""
    samples, stacks = ffi.new("pu_sample[]", count), []
    top = next(mapping.end for mapping in target.mappings() if mapping.path == "[stack]")
    for sample in samples:
        tracee.run_for(0.0002)
        registers = tracee.registers()
        target.arch.pack(registers, sample.registers)
        stacks.append(ffi.from_buffer("uint8_t[]", target.memory.read(registers["rsp"], top - registers["rsp"])))
        sample.stack_address, sample.stack, sample.stack_size = registers["rsp"], stacks[-1], len(stacks[-1])
    return samples, stacks


def ours(target, samples):
    """Like `peer`, gives a function for one pass, which returns its time, frames and the sum of each stack's pcs."""
    unwinder = Unwinder(target)
    unwinder.modules.follow()
    walker = unwinder.walker

    def walk():
        before, frames, sums = walker.totals.walk_ns, 0, []
        for first, count in batches(samples, len(samples)):
            batch = walker.walk_batch(first, count)
            for stack in batch.stacks[0:count]:
                words = ffi.unpack(ffi.cast("uint64_t *", stack.entries), 3 * stack.count)
                sums.append(sum(words[::3]) if stack.reason == lib.PU_ROOT else None)
                frames += stack.count
        return walker.totals.walk_ns - before, frames, sums

    return walk


def peer(function, samples):
    def walk():
        sums, start = (ctypes.c_uint64 * len(samples))(), time.thread_time_ns()
        frames = function(ctypes.c_void_p(int(ffi.cast("size_t", samples))), len(samples), sums)
        return time.thread_time_ns() - start, frames, list(sums)

    return walk


def compare(target, samples, rounds):
    libraries = ["-lunwind-ptrace", "-lunwind-generic", "-lunwind", "-ldw"]
    peers = ctypes.CDLL(compile_c(PROGRAMS / "unwinders.c", "-shared", "-fPIC", f"-I{ROOT / 'csrc'}", *libraries))
    times, results = {}, {}
    for _ in range(rounds):
        peers.open_peers(target.pid)
        walks = {
            "pyunwind": ours(target, samples),
            "libunwind": peer(peers.walk_with_libunwind, samples),
            "libdw": peer(peers.walk_with_libdw, samples),
        }
        for state in ("cold", "warm"):
            for name, walk in walks.items():
                nanoseconds, *results[name] = walk()
                times.setdefault(name, {}).setdefault(state, []).append(nanoseconds / results[name][0])
    return times, results


def print_agreement(samples, results):
    distinct, (frames, sums) = len({sample.registers.pc for sample in samples}), results["pyunwind"]
    print(
        f"{len(samples)} samples at {distinct} distinct pcs, {frames / len(samples):.1f} frames deep", file=sys.stderr
    )
    for name, (_, others) in results.items():
        same = sum(own == other for own, other in zip(sums, others, strict=True) if own is not None)
        print(f"{name}: {same} stacks equal to a whole one of pyunwind's", file=sys.stderr)


def measure(rounds=5, sample_count=10_000, command=None):
    command = command or [compile_c(PROGRAMS / "busy.cpp", "-fomit-frame-pointer", compiler="g++")]
    with Workload(command, ready=None) as workload:
        time.sleep(0.5)
        target, tracee = LiveTarget(workload.pid), Sampled(host(), workload.pid, workload.pid)
        try:
            samples, _stacks = take_samples(target, tracee, sample_count)
            times, results = compare(target, samples, rounds)
        finally:
            os.kill(workload.pid, signal.SIGKILL)
            tracee.close()
    print_agreement(samples, results)
    own = times.pop("pyunwind")
    return [
        Row(f"Native stacks, per frame, {state}", "ns", own[state], name, theirs[state])
        for state in own
        for name, theirs in times.items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--samples", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("command", nargs="*")
    options = parser.parse_args()
    # The workload has a session of its own, and would go on spinning.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print_rows(measure(options.rounds, options.samples, options.command))


if __name__ == "__main__":
    main()
