"""The threads of a live process or a core file: their names, and their stacks with the samples behind them."""

from pyunwind._core.samples import Sample, walk_samples
from pyunwind.capture import capture_stacks
from pyunwind.frames import Stack
from pyunwind.runtimes import Unwinder
from pyunwind.runtimes.base import ThreadDetails
from pyunwind.target.base import FrozenTarget

Captured = dict[int, tuple[Stack, Sample | None]]


def describe_threads(unwinder: Unwinder) -> dict[int, ThreadDetails]:
    """By rising id."""
    target = unwinder.target
    unwinder.refresh()
    details = unwinder.thread_details()
    return {tid: details.get(tid) or ThreadDetails(target.thread_name(tid)) for tid in sorted(target.thread_ids())}


def capture_threads(unwinder: Unwinder, tids: list[int], nonblocking: bool, with_samples: bool = False) -> Captured:
    """Threads that have exited are left out."""
    target = unwinder.target
    if not isinstance(target, FrozenTarget):
        return capture_stacks(unwinder, tids, nonblocking, with_samples)
    samples = [Sample(tid, target.registers[tid]) for tid in tids if tid in target.registers]
    stacks = walk_samples(unwinder.walker, samples, target.memory)
    return {sample.tid: (stack, sample) for sample, stack in zip(samples, stacks, strict=True)}
