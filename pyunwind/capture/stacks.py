"""The present stacks of a live process's threads."""

from collections.abc import Iterable
from typing import Any

from pyunwind._core import ffi, lib
from pyunwind._core.bulk import no_collections
from pyunwind._core.samples import Sample
from pyunwind._core.walker import Walker
from pyunwind.errors import NoSuchProcessError
from pyunwind.frames import Reason, Stack
from pyunwind.runtimes import Unwinder
from pyunwind.target.permissions import warn_of_refused_stops

TIMEOUT_MS = 2000
"""How long a thread may take to get a CPU."""
MAX_ATTEMPTS = 100
"""A thread that keeps switching may be running when we look for it blocked, and blocked when we come to stop it."""
MAX_CODE_CHANGES = 2
HELD_COPY_BYTES = 1 << 20
NOT_CAPTURED = Stack([], Reason.NOT_CAPTURED)


def plain_sample(walker: Walker, sample: Any) -> Sample:
    """A copy of a `pu_sample`."""
    stack = ffi.buffer(sample.stack, sample.stack_size)[:]
    copies = ffi.buffer(sample.copies.bytes, sample.copies.size)[:] if sample.copies else b""
    return Sample(sample.tid, walker.arch.unpack(sample.registers), sample.stack_address, stack, copies)


class Capture:
    """One thread at one moment."""

    def __init__(self, pid: int, tid: int, walker: Walker, limit: int = lib.PU_FIRST_COPY_BYTES) -> None:
        fields = {"pid": pid, "tid": tid, "walker": walker.pointer, "limit": limit}
        self.pointer = ffi.gc(ffi.new("pu_capture *", fields), lib.pu_capture_release)
        self.stack = NOT_CAPTURED
        self._code_changes = 0

    def deserves_another_copy(self, reason: int) -> bool:
        """After a walk: if the copy was too small, or the code may have changed before the walk first read it."""
        if reason == lib.PU_CODE_CHANGED:
            self._code_changes += 1
            return self._code_changes <= MAX_CODE_CHANGES
        return bool(lib.pu_capture_enlarge(self.pointer, reason))

    @property
    def is_copied(self) -> bool:
        return bool(self.pointer.state >= lib.PU_COPIED_BLOCKED)


def in_state(threads: Iterable[Capture], *states: int) -> list[Capture]:
    return [thread for thread in threads if thread.pointer.state in states]


class Capturer:
    def __init__(self, pid: int, walker: Walker, stopper: Any) -> None:
        self.pid = pid
        self.walker = walker
        self.stopper = stopper
        """None if nothing may be stopped."""

    def capture(self, tids: Iterable[int]) -> list[Capture]:
        threads = pending = [Capture(self.pid, tid, self.walker) for tid in tids]
        # An empty walk brings the runtimes up to date, so that older changes cast no doubt on these samples.
        self._walk([])
        while pending:
            self._copy(pending)
            pending = self._walk(pending, may_copy_again=True)
        return [thread if thread.stack.complete else self._improved(thread) for thread in threads]

    def _copy(self, threads: list[Capture]) -> None:
        unstoppable = []
        for _ in range(MAX_ATTEMPTS if self.stopper else 1):
            for thread in threads:
                lib.pu_capture_blocked(thread.pointer)
            self._stop(in_state(threads, lib.PU_THREAD_RUNNING))
            unstoppable += in_state(threads, lib.PU_THREAD_DENIED)
            threads = in_state(threads, lib.PU_THREAD_RUNNING, lib.PU_THREAD_WAITING)
        pointers = [thread.pointer for thread in threads + unstoppable]
        lib.pu_capture_by_perf(pointers, len(pointers), TIMEOUT_MS)

    def _stop(self, threads: list[Capture]) -> None:
        if self.stopper and threads:
            lib.pu_stopper_capture(self.stopper, [thread.pointer for thread in threads], len(threads), TIMEOUT_MS)

    def _walk(self, threads: list[Capture], may_copy_again: bool = False) -> list[Capture]:
        """Returns those to copy again. They get no frames, which cost far more to make than the walk does."""
        for thread in threads:
            thread.stack = NOT_CAPTURED
        copied = [thread for thread in threads if thread.is_copied]
        samples = ffi.new("pu_sample[]", [thread.pointer.sample for thread in copied])
        stacks, again = self.walker.walk_batch(samples, len(copied)).stacks, []
        with no_collections():
            for index, thread in enumerate(copied):
                if may_copy_again and thread.deserves_another_copy(stacks[index].reason):
                    again.append(thread)
                else:
                    thread.stack = self.walker.plain_stack(stacks[index])
        return again

    def _improved(self, thread: Capture) -> Capture:
        """A second try for a blocked thread, whose copy may have lacked registers or memory."""
        if thread.pointer.state != lib.PU_COPIED_BLOCKED:
            return thread
        # A thread that a signal has stopped gives all its registers, and stays stopped.
        stopped = Capture(self.pid, thread.pointer.tid, self.walker, thread.pointer.limit)
        self._stop([stopped])
        if stopped.is_copied:
            self._walk([stopped])
        if stopped.stack.complete:
            return stopped
        # The stack may go on elsewhere, as it does under a signal handler that has a stack of its own.
        lib.pu_capture_hold(thread.pointer, HELD_COPY_BYTES)
        (stack,) = self.walker.walk(ffi.addressof(thread.pointer, "sample"), 1)
        if lib.pu_capture_let_go(thread.pointer):
            thread.stack = stack
        return thread


def capture_stacks(
    unwinder: Unwinder, tids: Iterable[int], nonblocking: bool, with_samples: bool
) -> dict[int, tuple[Stack, Sample | None]]:
    """Each thread's stack, and `with_samples` the sample that gives it, if any. Exited threads are left out.

    Blocked threads are read from procfs and never woken. Running ones are stopped briefly; with
    `nonblocking`, or if that is refused, perf samples them.
    """
    walker = unwinder.walker
    with ffi.gc(lib.pu_stopper_create(), lib.pu_stopper_destroy) as stopper:
        threads = Capturer(unwinder.target.pid, walker, None if nonblocking else stopper).capture(tids)
    # The stacks might be another program's, or named by one.
    if unwinder.target.has_ended() and any(thread.is_copied for thread in threads):
        raise NoSuchProcessError(
            f"process {unwinder.target.pid} exited or started another program during the dump; try again"
        )
    if in_state(threads, lib.PU_THREAD_DENIED):
        warn_of_refused_stops(unwinder.target.pid)
    return {
        thread.pointer.tid: (
            thread.stack,
            plain_sample(walker, thread.pointer.sample) if with_samples and thread.is_copied else None,
        )
        for thread in threads
        if thread.pointer.state != lib.PU_THREAD_GONE
    }
