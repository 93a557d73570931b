"""Kills and stops pyunwind at random moments, and checks that its target never notices. Prints how late timeouts are.

For the full test: python -m tests.capture.harm --rounds 1000
"""

import argparse
import json
import os
import random
import signal
import time
import warnings
from contextlib import contextmanager

import pyunwind.process
from pyunwind.recorder import Recorder
from tests.capture.support import program
from tests.support.procfs import children, state_of, states, status_field
from tests.support.workloads import Workload, wait_until

BLOWS = (signal.SIGKILL, signal.SIGSTOP, signal.SIGTSTP)
MODES = ("perf", "stops", "wall", "dump")


def counts(target):
    target.send()
    return json.loads(target.read_line())


def is_free(pid):
    tracers = {status_field(tid, "TracerPid") for tid in os.listdir(f"/proc/{pid}/task")}
    return tracers == {"0"} and not {"t", "T"} & set(states(pid))


def check_unharmed(target):
    """Every thread is free and gets on with its work, and none has seen anything amiss."""
    wait_until(lambda: is_free(target.pid), timeout=30)
    before = counts(target)
    wait_until(lambda: all(counts(target)[work] > before[work] for work in ("sums", "polls", "timeouts")), timeout=30)
    after = counts(target)
    assert (after["wrong_sums"], after["interruptions"], after["signals_lost"]) == (0, 0, 0), after
    return after


def capture_for_ever(pid, mode, started):
    warnings.simplefilter("ignore")
    if mode == "dump":
        with pyunwind.process.attach(pid) as process:
            process.stacks()
            os.write(started, b"!")
            while True:
                process.stacks()
    with Recorder(pid, rate=5000, event="wall" if mode == "wall" else "cpu") as recorder:
        wait_until(lambda: recorder.counts()["samples"] if mode == "perf" else recorder.stats()["stops"])
        os.write(started, b"!")
        recorder.wait()


@contextmanager
def capturing(pid, mode):
    """A fork is quicker than a new interpreter. Like a shell's job, it is a process group of its own."""
    is_started, started = os.pipe()
    job = os.fork()
    if not job:
        try:
            os.setpgid(0, 0)
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            capture_for_ever(pid, mode, started)
        finally:
            os._exit(1)
    os.close(started)
    try:
        with open(is_started, "rb") as pipe:
            assert pipe.read(1)
        yield job
    finally:
        os.kill(job, signal.SIGKILL)
        os.waitpid(job, 0)


def has_exited(pid):
    try:
        return state_of(pid) == "Z"
    except OSError:
        return True


def play_round(target, mode, blow, delay):
    with capturing(target.pid, mode) as job:
        time.sleep(delay)
        os.killpg(job, blow)
        os.waitid(os.P_PID, job, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        helpers = children(job)
        check_unharmed(target)
    wait_until(lambda: all(map(has_exited, helpers)), timeout=30)


def lateness(target, seconds):
    before = counts(target)
    time.sleep(seconds)
    after = wait_until(lambda: (now := counts(target))["timeouts"] > before["timeouts"] and now)
    mean_us = (after["late_us"] - before["late_us"]) / (after["timeouts"] - before["timeouts"])
    return f"{mean_us / 1000:.2f} ms (at most {after['most_late_us'] / 1000:.1f})"


def compare_lateness(target, mode, seconds):
    alone = lateness(target, seconds)
    with capturing(target.pid, mode):
        return f"timeouts of 10 ms are late by {alone} alone, and by {lateness(target, seconds)} while captured"


def play(mode, rounds, seconds):
    moments = random.Random(1)
    with Workload(program("fragile", *([] if mode == "perf" else ["deep"]))) as target:
        # What the first look imports, the forks need not.
        pyunwind.process.attach(target.pid).stacks()
        print(f"{mode}: {compare_lateness(target, mode, seconds)}", flush=True)
        for turn in range(1, rounds + 1):
            play_round(target, mode, BLOWS[turn % len(BLOWS)], moments.uniform(0, 0.005))
            if turn % 100 == 0 and turn < rounds:
                print(f"{mode}: {turn} rounds so far", flush=True)
        print(f"{mode}: unharmed after {rounds} rounds: {check_unharmed(target)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1000, help="for each mode")
    parser.add_argument("--seconds", type=float, default=5, help="for each measurement of the timeouts")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    arguments = parser.parse_args()
    for chosen in arguments.modes:
        play(chosen, arguments.rounds, arguments.seconds)
