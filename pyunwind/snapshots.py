"""Making a snapshot, and walking one again."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property

from pyunwind._core import lib
from pyunwind._core.samples import Sample, walk_samples
from pyunwind.formats.output import write_atomically
from pyunwind.frames import Reason, Stack
from pyunwind.runtimes import Unwinder
from pyunwind.target.base import FrozenTarget, Target
from pyunwind.target.live import LiveTarget
from pyunwind.target.snapshot import container
from pyunwind.target.snapshot.contents import Moment, SavedThread, Snapshot
from pyunwind.target.snapshot.encoding import Encoder
from pyunwind.target.snapshot.journal import JournalTarget
from pyunwind.target.snapshot.replay import SnapshotTarget
from pyunwind.threads import capture_threads, describe_threads

QUICKEST, SMALLEST = 0, 7
"""xz presets."""
CODE_BYTES = 256
"""Kept from each thread's pc on, for `explain` to disassemble."""


def walk_saved(unwinder: Unwinder, samples: list[Sample], held: bool) -> list[Stack]:
    captured = [sample for sample in samples if sample.registers]
    stacks = iter(walk_samples(unwinder.walker, captured, unwinder.target.memory if held else None))
    return [next(stacks) if sample.registers else Stack([], Reason.NOT_CAPTURED) for sample in samples]


def replay(unwinder: Unwinder, target: SnapshotTarget) -> Iterator[tuple[SavedThread, Stack]]:
    """Walk every thread of every moment. The order matters: a moment holds only what its walks had not yet cached."""
    for moment in target.snapshot.moments:
        target.advance(moment)
        samples = [thread.sample for thread in moment.threads]
        yield from zip(moment.threads, walk_saved(unwinder, samples, moment.held), strict=True)


def write_snapshot(snapshot: Snapshot, path: str | os.PathLike[str], effort: int) -> None:
    encoder = Encoder()
    index = encoder.snapshot(snapshot)
    write_atomically(os.fspath(path), container.pack(os.fspath(path), index, encoder.raw, effort), private=True)


class SnapshotWriter:
    """Walks threads with a cold unwinder, and keeps all that the walks read. Each call adds one moment."""

    def __init__(self, process: int | Target) -> None:
        self._source = LiveTarget(process) if isinstance(process, int) else process
        self._journal = JournalTarget(self._source)
        self._moments: list[Moment] = []
        self.faithful = True
        """False if code changed between a capture and its cold walk, so that a replay would give other frames."""

    @cached_property
    def unwinder(self) -> Unwinder:
        """Made within the first moment, as it is in a replay."""
        return Unwinder(self._journal)

    def unwind(self, tid: int, registers: Mapping[str, int], name: str | None = None) -> Stack:
        """Add a thread that the caller holds stopped. The result is saved as its expected stack."""
        sample = Sample(tid, {register: value % 2**64 for register, value in registers.items()})
        [stack] = walk_saved(self.unwinder, [sample], held=True)
        thread = SavedThread(self._source.thread_name(tid) if name is None else name, None, sample, stack)
        self._moments.append(self._journal.end_moment([thread], held=True))
        return stack

    def add_threads(self, nonblocking: bool = False, warm: Unwinder | None = None) -> dict[int, Stack]:
        """Add every thread, as a dump would capture it. The results are saved as their expected stacks."""
        # Capture needs memory that is read afresh each time, so it has an unwinder of its own.
        warm, cold = warm or Unwinder(self._source), self.unwinder
        details = describe_threads(warm)
        lib.pu_walker_copy_for_cold_walk(warm.walker.pointer, True)
        captured = capture_threads(warm, list(details), nonblocking, with_samples=True)
        lib.pu_walker_copy_for_cold_walk(warm.walker.pointer, False)
        threads = [
            SavedThread(*details[tid], sample or Sample(tid, {}), stack)
            for tid, (stack, sample) in sorted(captured.items())
        ]
        held = isinstance(self._source, FrozenTarget)
        walked = walk_saved(cold, [thread.sample for thread in threads], held)
        for stack in walked:
            if stack.frames and stack.frames[0].pc:
                self._journal.memory.peek(stack.frames[0].pc, CODE_BYTES)
        self.faithful &= walked == [thread.expected for thread in threads]
        self._moments.append(self._journal.end_moment(threads, held))
        return {thread.sample.tid: thread.expected for thread in threads}

    def snapshot(self) -> Snapshot:
        files = self._journal.saved_files()
        return Snapshot(self._source.pid, self._source.arch.name, self._source.code_mask, files, self._moments)

    def save(self, path: str | os.PathLike[str], effort: int = SMALLEST) -> None:
        write_snapshot(self.snapshot(), path, effort)
