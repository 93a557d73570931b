"""The public face of a target: its threads and their stacks."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from pyunwind._core import ffi, lib
from pyunwind.errors import NoSuchProcessError, UsageError
from pyunwind.frames import Stack
from pyunwind.runtimes import Unwinder
from pyunwind.target.base import Target
from pyunwind.target.live import LiveTarget, process_of
from pyunwind.threads import capture_threads, describe_threads

if TYPE_CHECKING:
    from pyunwind.profile import Profile

Path = str | os.PathLike[str]
SAVE_ATTEMPTS = 3

STACK_TOP_BYTES = 8192
"""Read at once from a held thread. The rest is read a word at a time, and each read is a system call."""


class Thread:
    def __init__(self, process: "Process", tid: int, name: str, state: str | None = None) -> None:
        self._process = process
        self.tid = tid
        self.name = name
        self.state = state
        """What the thread's runtime says it is doing, if it belongs to one."""

    def stack(self, nonblocking: bool = False) -> Stack:
        """Where the thread is now. A running thread is stopped for a moment, unless `nonblocking`."""
        stacks = self._process.stacks([self.tid], nonblocking)
        if self.tid not in stacks:
            raise NoSuchProcessError(f"thread {self.tid} has exited; list the threads again")
        return stacks[self.tid]

    def __repr__(self) -> str:
        return f"Thread(tid={self.tid}, name={self.name!r}, state={self.state!r})"


class Process:
    """A live process or a core file. One Python thread at a time may use it."""

    def __init__(self, target: Target) -> None:
        self._look_into(target)

    def _look_into(self, target: Target) -> None:
        self.target = target
        self.pid = target.pid
        self.unwinder = Unwinder(target)
        self._stack_top = ffi.new("uint8_t[]", STACK_TOP_BYTES)
        self._held_sample = ffi.new("pu_sample *", {"held": target.memory.pointer, "stack": self._stack_top})

    def _follow_exec(self) -> None:
        """Nothing that was learned about the old program holds for the new one."""
        if self.target.has_ended():
            with suppress(NoSuchProcessError):
                old, new = self.target, LiveTarget(self.pid)
                old.close()
                self._look_into(new)

    def threads(self) -> list[Thread]:
        """The threads that exist now, by id."""
        self._follow_exec()
        return [Thread(self, tid, *details) for tid, details in describe_threads(self.unwinder).items()]

    def stacks(self, tids: Iterable[int] | None = None, nonblocking: bool = False) -> dict[int, Stack]:
        """The stacks of many threads, by default all, far quicker than one by one. Exited threads are left out."""
        self._follow_exec()
        captured = capture_threads(self.unwinder, list(self.target.thread_ids() if tids is None else tids), nonblocking)
        return {tid: stack for tid, (stack, _) in captured.items()}

    def dump(self, nonblocking: bool = False) -> list[tuple[Thread, Stack]]:
        """Every thread with its stack."""
        threads = self.threads()
        stacks = self.stacks([thread.tid for thread in threads], nonblocking)
        return [(thread, stacks[thread.tid]) for thread in threads if thread.tid in stacks]

    def save(self, path: Path, nonblocking: bool = False) -> list[tuple[Thread, Stack]]:
        """Write a snapshot of every thread, readable by its owner alone, and return the dump that it holds."""
        from pyunwind.snapshots import QUICKEST, SnapshotWriter, write_snapshot

        self._follow_exec()
        for _ in range(SAVE_ATTEMPTS):
            writer = SnapshotWriter(self.target)
            writer.add_threads(nonblocking, self.unwinder)
            if writer.faithful:
                break
        snapshot = writer.snapshot()
        write_snapshot(snapshot, path, QUICKEST)
        saved = snapshot.moments[0].threads
        return [(Thread(self, thread.sample.tid, thread.name, thread.state), thread.expected) for thread in saved]

    def unwind(self, tid: int, registers: Mapping[str, int]) -> Stack:
        """The stack of a thread that the caller holds stopped, from its registers by the kernel's names."""
        sample = self._held_sample
        sample.tid = tid
        self.target.arch.pack(registers, sample.registers)
        sp = sample.stack_address = registers[self.target.arch.sp] % 2**64
        sample.stack_size = lib.pu_memory_read_some(sample.held, sp, self._stack_top, STACK_TOP_BYTES)
        return self.unwinder.walker.walk(sample, 1)[0]

    def record(
        self,
        duration: float | None = None,
        rate: float = 100,
        *,
        event: str = "cpu",
        nonblocking: bool = False,
        subprocesses: bool = False,
    ) -> "Profile":
        """Sample each thread `rate` times a second, for `duration` seconds, or until the process exits or Ctrl-C."""
        if not isinstance(self.target, LiveTarget):
            raise UsageError("a core file or snapshot cannot be recorded; attach to a live process")
        from pyunwind.recorder import record

        return record(self.pid, duration, rate, event=event, nonblocking=nonblocking, subprocesses=subprocesses)

    def close(self) -> None:
        """Close the target's files. Nothing is held in the process itself between calls."""
        self.target.close()

    def __repr__(self) -> str:
        return f"Process(pid={self.pid})"

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def attach(pid: int) -> Process:
    """Look into a live process. This stops nothing."""
    if not hasattr(pid, "__index__"):
        raise UsageError(f"{pid!r} is not a process id; give an int")
    return Process(LiveTarget(process_of(pid)))
