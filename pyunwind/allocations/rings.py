"""One hooked process: its ring, and the walker for its events."""

import fcntl
import mmap
import os
import select
import socket
from contextlib import suppress
from typing import Any

from pyunwind._core import ffi, lib
from pyunwind._core.memory import ReadError
from pyunwind._core.names import Names
from pyunwind.errors import AccessError, NoSuchProcessError
from pyunwind.runtimes import Unwinder
from pyunwind.target.live import LiveTarget

ENDING = (ReadError, AccessError, NoSuchProcessError)
"""What a process that is exiting or starting another program may cause."""


class Exit:
    """Tells when a process has ended, even if its pid is used again."""

    def __init__(self, pid: int) -> None:
        self._handle = os.pidfd_open(pid)
        self._poller = select.poll()
        self._poller.register(self._handle, select.POLLIN)

    def has_happened(self) -> bool:
        return bool(self._poller.poll(0))

    def close(self) -> None:
        os.close(self._handle)


class HookedProcess:
    def __init__(self, pid: int, connection: socket.socket, names: Names, options: dict[str, Any]) -> None:
        """Attach while the process waits for its ring, and then send that. `options` are for `pu_ring_options`."""
        self.unwinder = Unwinder(LiveTarget(pid), names)
        self.exit = Exit(pid)
        self._count = ffi.new("size_t *")
        with open(os.memfd_create("pyunwind", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING), "r+b", buffering=0) as file:
            file.truncate(lib.pu_ring_size())
            # If the process could shrink it, reading it would kill us.
            fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_SEAL)
            self._ring = mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED | mmap.MAP_POPULATE)
            fields = ffi.new("pu_ring_options *", {**options, "pid": pid, "walker": self.unwinder.walker.pointer})
            self._reader = lib.pu_ring_reader_create(ffi.from_buffer(self._ring), fields)
            self._hold_if_needed()
            with suppress(ConnectionError):
                socket.send_fds(connection, [b"!"], [file.fileno()], socket.MSG_NOSIGNAL)

    def _hold_if_needed(self) -> None:
        # A burst of allocations is what sets off a collection, which would cut all its stacks that still wait.
        if any(runtime.keeps_frames_on_heap or runtime.moves_functions for runtime in self.unwinder.runtimes):
            lib.pu_ring_hold(self._reader)

    @property
    def coverage(self) -> int:
        return int(lib.pu_ring_coverage(self._reader))

    def drain(self) -> int:
        """Walk and store one batch of events, and return its size."""
        samples = lib.pu_ring_read(self._reader, self._count)
        count: int = self._count[0]
        if count:
            walker = self.unwinder.walker
            try:
                batch = walker.walk_batch(samples, count)
            except ENDING:
                batch = lib.pu_walker_walk(walker.pointer, samples, count, False)
            self._hold_if_needed()
            lib.pu_ring_store(self._reader, batch)
        return count

    def renew(self) -> None:
        """Replace the walker with one that knows nothing of dead code."""
        unwinder = Unwinder(self.unwinder.target, self.unwinder.walker.names)
        lib.pu_ring_replace_walker(self._reader, unwinder.walker.pointer)
        unwinder.walker.totals[0] = self.unwinder.walker.totals[0]
        self.unwinder = unwinder

    def forget_threads(self) -> None:
        lib.pu_ring_forget_threads(self._reader)

    def close(self) -> None:
        lib.pu_ring_reader_destroy(self._reader)
        self._ring.close()
        self.exit.close()
        self.unwinder.target.close()
