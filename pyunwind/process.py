"""The public face of a target: its threads and their stacks."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from pyunwind._core import ffi
from pyunwind.errors import NoSuchProcessError
from pyunwind.frames import Stack
from pyunwind.runtimes import Unwinder
from pyunwind.target.base import Target
from pyunwind.target.live import LiveTarget

if TYPE_CHECKING:
    from pyunwind.profile import Profile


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
    """A live process. One Python thread at a time may use it."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.pid = target.pid
        self.unwinder = Unwinder(target)
        self._held_sample = ffi.new("pu_sample *", {"held": target.memory.pointer})

    def threads(self) -> list[Thread]:
        """The threads that exist now, by id."""
        self.unwinder.refresh()
        details = self.unwinder.thread_details()
        return [
            Thread(self, tid, *details[tid]) if tid in details else Thread(self, tid, self.target.thread_name(tid))
            for tid in sorted(self.target.thread_ids())
        ]

    def stacks(self, tids: Iterable[int] | None = None, nonblocking: bool = False) -> dict[int, Stack]:
        """The stacks of many threads, by default all, far quicker than one by one. Exited threads are left out."""
        from pyunwind.capture import capture_stacks

        captured = capture_stacks(self.unwinder, list(self.target.thread_ids() if tids is None else tids), nonblocking)
        return {tid: stack for tid, (stack, _) in captured.items()}

    def unwind(self, tid: int, registers: Mapping[str, int]) -> Stack:
        """The stack of a thread that the caller holds stopped, from its registers by the kernel's names."""
        sample = self._held_sample
        sample.tid = tid
        self.target.arch.pack(registers, sample.registers)
        return self.unwinder.walker.walk(sample, 1)[0]

    def record(self, duration: float | None = None, rate: int = 100, **options: Any) -> "Profile":
        """Sample the process `rate` times a second, for `duration` seconds or until it exits."""
        from pyunwind.recorder import record

        return record(self.pid, duration=duration, rate=rate, **options)

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        pass


def attach(pid: int) -> Process:
    """Look into a live process. This stops nothing."""
    return Process(LiveTarget(pid))
