"""Records the allocations of a command that was started with a Channel's environment."""

import math
import socket
import threading
import time
import warnings
from collections import Counter
from contextlib import suppress
from typing import Any

from pyunwind._core import ffi, lib
from pyunwind._core.names import Names
from pyunwind.allocations.channel import Channel
from pyunwind.allocations.rings import ENDING, Exit, HookedProcess
from pyunwind.capture.columns import Taken
from pyunwind.capture.store import Store
from pyunwind.errors import AccessError, UnsupportedError
from pyunwind.profile import Profile

POLL_SECONDS = 0.01
"""A sample waits this long at most, so that its code is still there when it is walked."""
BUSY_BATCH = 64
FULL_RING_BATCHES = 32
COSTS = ("walk_ns", "name_ns")


def _warn_not_recorded(pid: int, error: Exception) -> None:
    warnings.warn(f"process {pid} is not recorded: {error}", stacklevel=1)


class AllocationRecorder:
    """It is used like a `Recorder`, but its samples come from the hook in each process."""

    def __init__(self, pid: int, channel: Channel, command: str, duration: float | None = None) -> None:
        self.pid, self.command = pid, command
        self._channel = channel
        self._store = Store(Names(), self._thread_names)
        self._totals = ffi.new("pu_ring_totals *")
        self._start_time, self._start_ns = time.time(), time.monotonic_ns()
        self._deadline_ns = self._start_ns + duration * 1e9 if duration else math.inf
        self._end_ns = self._start_ns
        self._exit = Exit(pid)
        self._processes: dict[int, HookedProcess] = {}
        self._coverages: set[int] = set()
        """Of the last program of each process that has been released."""
        self._next_naming = 0.0
        self._past_costs: Counter[str] = Counter()
        self._stopping = False
        self._error: BaseException | None = None
        self._lock = threading.Lock()
        """Held by whoever uses the walkers or the store."""
        self._pump = threading.Thread(target=self._run, name="pyunwind recorder", daemon=True)
        self._finished = threading.Event()
        self._pump.start()

    def _run(self) -> None:
        try:
            is_busy = False
            while not (self._stopping or self._end_ns >= self._deadline_ns or self._exit.has_happened()):
                for pid, connection in self._channel.wait(0 if is_busy else POLL_SECONDS):
                    with self._lock:
                        self._admit(pid, connection)
                with self._lock:
                    is_busy = self._drain()
        except BaseException as error:
            self._error = error
        finally:
            try:
                with self._lock:
                    self._store.name_threads()
                    for pid in list(self._processes):
                        self._coverages.add(self._release(pid))
            finally:
                self._channel.close()
                self._finished.set()

    def _admit(self, pid: int, connection: socket.socket) -> None:
        # A process asks again after each exec.
        replaced = {self._release(pid)} if pid in self._processes else set()
        options = {"interval": self._channel.interval, "start_ns": self._start_ns}
        try:
            self._processes[pid] = HookedProcess(
                pid, connection, self._store.names, {**options, "store": self._store.pointer, "totals": self._totals}
            )
        except (*ENDING, ProcessLookupError) as error:
            if pid == self.pid and isinstance(error, AccessError):
                raise
            self._coverages |= replaced
            _warn_not_recorded(pid, error)

    def _drain(self) -> bool:
        """Whether there may be more at once."""
        most = max([process.drain() for process in self._processes.values()], default=0)
        for pid in [pid for pid, process in self._processes.items() if process.exit.has_happened()]:
            self._coverages.add(self._release(pid))
        if time.monotonic() >= self._next_naming:
            self._store.name_threads()
            if any(lib.pu_walker_holds_dead_code(each.unwinder.walker.pointer) for each in self._processes.values()):
                self._store.drop_dead_code(self._renew)
            self._next_naming = time.monotonic() + self._store.naming_pause
        self._end_ns = time.monotonic_ns()
        return most > BUSY_BATCH

    def _release(self, pid: int, batches: int = FULL_RING_BATCHES) -> int:
        """Store what is left in its ring, and return its coverage."""
        process = self._processes.pop(pid)
        try:
            for _ in range(batches):
                if not process.drain():
                    break
            self._past_costs.update({cost: getattr(process.unwinder.walker.totals, cost) for cost in COSTS})
            self._end_ns = time.monotonic_ns()
            return process.coverage
        finally:
            process.close()

    def _renew(self, forgets_names: bool) -> None:
        if forgets_names:
            lib.pu_names_destroy(lib.pu_names_move_out(self._store.names.pointer))
        for pid, process in list(self._processes.items()):
            try:
                process.renew()
            except ENDING as error:
                # Its old walker may refer to names that are gone.
                self._coverages.add(self._release(pid, batches=0))
                _warn_not_recorded(pid, error)

    def _shed_threads(self) -> bool:
        living = 0
        for process in self._processes.values():
            with suppress(*ENDING):
                living += len(process.unwinder.target.thread_ids())
        if not lib.pu_shed_threads(self._store.pointer, living):
            return False
        for process in self._processes.values():
            process.forget_threads()
        return True

    def _thread_names(self, pid: int) -> dict[int, str]:
        return self._processes[pid].unwinder.thread_names() if pid in self._processes else {}

    def _check_hooked(self) -> None:
        """An empty profile would say that nothing leaks."""
        seen = self._coverages
        if not seen:
            raise self._error or UnsupportedError(
                f"{self.command} did not load the allocation hook; it cannot be static, setuid or ignore LD_PRELOAD"
            )
        if seen == {lib.PU_HOOK_BYPASSED}:
            raise UnsupportedError(
                f"{self.command} has its own malloc, which the hook cannot wrap; use an allocator in a shared library"
            )
        if lib.PU_HOOK_BYPASSED in seen:
            warnings.warn("a child process has its own malloc, so its allocations are not recorded", stacklevel=1)
        if lib.PU_HOOK_MISSES_NEW in seen:
            message = "C++'s new and delete were not seen; put the program's allocator in LD_PRELOAD and record again"
            warnings.warn(message, stacklevel=1)

    def wait(self, timeout: float | None = None) -> bool:
        """Whether the recording is over."""
        return self._finished.wait(timeout)

    def stop(self) -> None:
        self._stopping = True

    def take(self) -> Profile:
        """The samples since the last call."""
        if self._finished.is_set():
            self._check_hooked()
        with self._lock:
            self._store.name_threads()
            taken = Taken(self._store, self._end_ns - self._start_ns, self._totals.lost)
            self._store.forget_the_dead(self._shed_threads(), self._renew)
        return taken.profile("alloc", self.command, self._start_time)

    def counts(self) -> dict[str, int]:
        return {name: getattr(self._totals, name) for name in ("samples", "incomplete", "approximate", "lost")}

    def stats(self) -> dict[str, Any]:
        """Once the recording is over."""
        costs = {cost: self._past_costs[cost] for cost in COSTS}
        extent = {"duration_ns": self._end_ns - self._start_ns, "interval": self._channel.interval}
        return {**self.counts(), "frames": self._totals.frames, **costs, **extent}

    def close(self) -> None:
        """The samples can still be taken."""
        self.stop()
        self._pump.join()

    def __enter__(self) -> "AllocationRecorder":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.close()
        self._exit.close()
        if self._error and kind is None:
            raise self._error
