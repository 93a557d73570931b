"""Records a live process into profiles."""

import math
import os
import resource
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

from pyunwind._core import ffi, lib
from pyunwind.capture.programs import Programs
from pyunwind.capture.store import Store
from pyunwind.errors import AccessError, UsageError
from pyunwind.target import permissions
from pyunwind.target.live import process_of

if TYPE_CHECKING:
    from pyunwind.profile import Profile

T = TypeVar("T")

EVENTS = ("cpu", "wall")
NEVER_NS = 2**63
MAX_RATE = 10_000


def check_options(duration: float | None, rate: float, event: str) -> None:
    if event not in EVENTS:
        raise UsageError(f"there is no event called {event}: choose from {', '.join(EVENTS)}")
    if not 1 <= rate <= MAX_RATE:
        raise UsageError(f"cannot sample {rate:g} times a second: choose a rate from 1 to {MAX_RATE}")
    if duration is not None and not duration > 0:
        raise UsageError(f"cannot record for {duration:g} seconds: give a duration above 0, or none for no limit")


def _raise_file_limit() -> None:
    """perf takes a descriptor for each thread and CPU."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _age_ns(pid: int) -> int:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            started_ticks = int(file.read().rpartition(b") ")[2].split()[19])
    except (OSError, IndexError):
        return 0
    return max(0, time.clock_gettime_ns(time.CLOCK_BOOTTIME) - started_ticks * 10**9 // os.sysconf("SC_CLK_TCK"))


def _command_of(pid: int) -> str:
    """Only the program: its arguments may hold secrets, and profiles get shared."""
    with suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
        return os.path.basename(file.read(4096).partition(b"\0")[0]).decode(errors="replace")
    return ""


class Recorder:
    """Samples from the moment it is made, on a thread of its own, until the duration is over, the process exits or
    `stop` is called. Use it in a `with` statement.

    `starting` is the name of the program that the process is held from executing; the recording begins with that exec.
    """

    def __init__(
        self,
        pid: int,
        duration: float | None = None,
        rate: float = 100,
        event: str = "cpu",
        nonblocking: bool = False,
        subprocesses: bool = False,
        starting: str | None = None,
        samples_to_keep: int = 0,
    ) -> None:
        check_options(duration, rate, event)
        _raise_file_limit()
        pid = process_of(pid)
        self.pid, self.rate, self.event = pid, rate, event
        self.command = starting or _command_of(pid)
        self.programs = Programs(pid, is_starting=starting is not None)
        self._store = Store(self.programs.names, self.programs.thread_names)
        self._handle = ffi.new_handle(self.programs)
        options = ffi.new("pu_record_options *", {"pid": pid, "period_ns": round(1e9 / rate), "wall": event == "wall"})
        options.age_ns = _age_ns(pid)
        options.may_stop, options.with_children, options.at_exec = not nonblocking, subprocesses, starting is not None
        options.samples_to_keep, options.listener, options.context = (
            samples_to_keep,
            lib.pu_python_listener,
            self._handle,
        )
        self._recorder = lib.pu_recorder_create(options, self._store.pointer, self.programs.names.pointer)
        self._status = lib.pu_recorder_status(self._recorder)
        self._totals = lib.pu_store_get_totals(self._store.pointer)
        self._start_time = time.time()
        self._end_ns = int(min(self._status.start_ns + (duration or math.inf) * 1e9, NEVER_NS))
        self._stopping = False
        self._errands: list[Callable[[], None]] = []
        self._errands_lock = threading.Lock()
        self._finished = threading.Event()
        self._pump = threading.Thread(target=self._run, name="pyunwind recorder", daemon=True)
        self._pump.start()
        try:
            self._check_method(nonblocking)
        except BaseException:
            self.close()
            raise

    def _check_method(self, nonblocking: bool) -> None:
        if not self._status.perf_error:
            return
        reason = permissions.why_no_perf(self._status.perf_error)
        if nonblocking and self.event == "cpu":
            raise AccessError(f"without stops only perf can sample a running thread, and {reason}")
        obstacle = permissions.why_no_stops(self.pid)
        if obstacle and self.event == "cpu":
            raise AccessError(f"cannot sample process {self.pid}: {obstacle}; also, {reason}")
        outcome = "are not captured" if nonblocking or obstacle else "are sampled by short stops"
        warnings.warn(f"running threads {outcome}, because {reason}", stacklevel=3)

    def _run(self) -> None:
        """The only thread that touches the walkers and the store, until it has finished."""
        try:
            while not (self._stopping or self._status.target_ended or self.programs.error):
                if (now := time.monotonic_ns()) >= self._end_ns:
                    break
                lib.pu_recorder_run(self._recorder, self._end_ns, now + int(self._store.naming_pause * 1e9))
                self._run_errands()
                self._store.name_threads()
                if lib.pu_recorder_holds_dead_code(self._recorder):
                    self._store.drop_dead_code(self._renew)
            lib.pu_recorder_finish(self._recorder)
            self._store.name_threads()
            if self._status.denied_stops and self._totals.incomplete:
                permissions.warn_of_refused_stops(self.pid)
        except BaseException as error:
            self.programs.error = error
        finally:
            with self._errands_lock:
                self._finished.set()
            self._run_errands()

    def _renew(self, forgets_names: bool) -> None:
        lib.pu_recorder_renew(self._recorder, forgets_names)

    def _run_errands(self) -> None:
        while self._errands:
            self._errands.pop(0)()

    def _in_turn(self, function: Callable[[], T]) -> T:
        """Call a function between two batches."""
        outcome: SimpleQueue[T | BaseException] = SimpleQueue()

        def errand() -> None:
            try:
                outcome.put(function())
            except BaseException as error:
                outcome.put(error)

        with self._errands_lock:
            if self._finished.is_set():
                errand()
            else:
                self._errands.append(errand)
                lib.pu_recorder_interrupt(self._recorder)
        if isinstance(result := outcome.get(), BaseException):
            raise result
        return result

    def wait(self, timeout: float | None = None) -> bool:
        """Whether the recording is over."""
        return self._finished.wait(timeout)

    def stop(self) -> None:
        """End the recording soon. A signal handler may call this."""
        self._stopping = True
        if self._recorder:
            lib.pu_recorder_interrupt(self._recorder)

    def take(self) -> "Profile":
        """The samples since the last call, which the recorder then forgets."""
        from pyunwind.capture.columns import Taken

        def hand_over() -> Taken:
            if self._recorder:
                lib.pu_recorder_settle(self._recorder)
            self._store.name_threads()
            taken = Taken(self._store, self._status.end_ns - self._status.start_ns, self._status.lost)
            if not self._finished.is_set():
                self._store.forget_the_dead(lib.pu_recorder_shed_threads(self._recorder), self._renew)
            return taken

        return self._in_turn(hand_over).profile(self.event, self.command, self._start_time, self.rate)

    def counts(self) -> dict[str, int]:
        """So far. Any thread may ask at any time."""
        counts = {name: round(getattr(self._totals, name)) for name in ("samples", "incomplete", "approximate")}
        return {**counts, "lost": self._status.lost}

    def stats(self) -> dict[str, Any]:
        """The counts, and what they cost."""
        status = self._status
        fields = ("frames", "walks", "stops", "denied_stops", "ring_bytes")
        return {
            **self.counts(),
            **self._in_turn(lambda: {field: self.programs.total_ns(field) for field in ("walk_ns", "name_ns")}),
            **{field: getattr(status, field) for field in fields},
            "duration_ns": max(0, status.end_ns - status.start_ns),
            "perf": not status.perf_error,
            "kernel_frames": bool(status.sees_kernel),
        }

    def kept_samples(self) -> tuple[Any, int]:
        """Once the recording is over: an array of up to `samples_to_keep` raw `pu_sample`s, and its length. They live
        until `close`."""
        count = ffi.new("size_t *")
        return lib.pu_recorder_kept(self._recorder, count), count[0]

    def close(self) -> None:
        """Frees all but the samples, which can still be taken."""
        if self._recorder:
            self.stop()
            self._pump.join()
            self._status = ffi.new("pu_record_status *", self._status[0])
            recorder, self._recorder = self._recorder, None
            lib.pu_recorder_destroy(recorder)
            self.programs.close()

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.close()
        # It comes last, so that the samples from before it can be saved.
        if self.programs.error and kind is None:
            raise self.programs.error


def record(pid: int, duration: float | None = None, rate: float = 100, **options: Any) -> "Profile":
    """Sample a process until the duration is over, it exits, or Ctrl-C is pressed. Options are Recorder's."""
    with Recorder(pid, duration, rate, **options) as recorder:
        try:
            recorder.wait()
        except KeyboardInterrupt:
            recorder.stop()
            recorder.wait()
    return recorder.take()
