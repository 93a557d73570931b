"""Holds graph.js under ptrace and moves it one instruction at a time."""

from contextlib import contextmanager

from tests.stepping import machines
from tests.stepping.tracee import INTERRUPTED, Tracee
from tests.support.runtimes import node
from tests.support.workloads import Workload
from tests.v8 import graph

TIERS = {
    "interpreter": ["--no-sparkplug", "--no-maglev", "--no-turbofan"],
    "baseline": ["--always-sparkplug", "--no-maglev", "--no-turbofan"],
    "maglev": ["--no-turbofan"],
    "turbofan": ["--no-maglev"],
}


def tiers_of(version):
    """Node is built with Maglev from 24 on."""
    return [tier for tier in TIERS if tier != "maglev" or version >= 24]


@contextmanager
def held(version, flags):
    with Workload([node(version), *flags, graph.SCRIPT]) as workload:
        tracee = Tracee(machines.host(), workload.pid, workload.pid)
        try:
            yield tracee
        finally:
            workload.popen.kill()
            tracee.close()


def let_run(tracee, seconds=0.005):
    with tracee.interrupt_after(seconds):
        tracee.run([INTERRUPTED])


def is_warm(stack, tier):
    """Whether the thread is in the loop, in JS or a builtin, and its code has reached the tier."""
    own = graph.own_frames(stack.frames)
    if len(own) < 4 or stack.frames[0].kind == "native":
        return False
    return tier in ("interpreter", "baseline") or any(frame.kind == "inlined" for frame in own)


def steps(tracee, unwind, tier, bursts, length):
    """The registers and stack before each instruction of some bursts. A burst ends early where the collector starts."""
    for _ in range(bursts):
        let_run(tracee)
        for _ in range(20_000):
            if is_warm(unwind(tracee.tid, tracee.registers()), tier):
                break
            let_run(tracee)
        else:
            raise TimeoutError(f"graph.js never reached {tier}")
        with tracee.on_one_core():
            for _ in range(length):
                registers = tracee.registers()
                stack = unwind(tracee.tid, registers)
                yield registers, stack
                if any(frame.category == "GC" for frame in stack.frames[:2]):
                    break
                tracee.step()
