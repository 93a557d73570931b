"""The C store of walked samples, with what every recorder keeps beside it."""

import time
from collections.abc import Callable
from typing import Any

from pyunwind._core import ffi, lib
from pyunwind._core.names import Names

NAMING_SECONDS = 0.25
NAMING_COST_DIVISOR = 500
"""Asking runtimes for the names of new threads takes at most one part in this many of a CPU."""

Renew = Callable[[bool], None]
"""Gives every process a new walker, after emptying the C table of names if its argument is true."""


class Store:
    def __init__(self, names: Names, thread_names: Callable[[int], dict[int, str]]) -> None:
        """`thread_names` gives, for a pid, what its runtimes call each tid."""
        self.names = names
        self.pointer = ffi.gc(lib.pu_store_create(names.pointer), lib.pu_store_destroy)
        self.naming_pause = NAMING_SECONDS
        """How many seconds to let pass before the next `name_threads`."""
        self._ask_names = thread_names
        self._thread_names: dict[int, str] = {}
        self._nameless: list[int] = []
        self._seen_threads = self._taken_ns = self._taken_lost = 0
        self._holds_dead_names = False

    def _threads(self) -> Any:
        count = ffi.new("size_t *")
        threads = lib.pu_store_threads(self.pointer, count)
        return threads[0 : count[0]] if count[0] else []

    def name_threads(self) -> None:
        """A thread may be sampled before its runtime has named it, so it gets a second chance. Its first name stays:
        a JVM renames its main thread as it ends."""
        before, threads = time.thread_time(), self._threads()
        new = range(self._seen_threads, len(threads))
        asked = {index: threads[index] for index in (*self._nameless, *new)}
        names = {pid: self._ask_names(pid) for pid in {thread.pid for thread in asked.values()}}
        self._thread_names |= {index: names[t.pid][t.tid] for index, t in asked.items() if t.tid in names[t.pid]}
        self._seen_threads, self._nameless = len(threads), [index for index in new if index not in self._thread_names]
        self.naming_pause = max(NAMING_SECONDS, (time.thread_time() - before) * NAMING_COST_DIVISOR)

    def drop_dead_code(self, renew: Renew) -> None:
        """Its names stay until the samples that show it have been taken."""
        renew(False)
        self._holds_dead_names = True

    def forget_the_dead(self, has_shed_threads: bool, renew: Renew) -> None:
        """For when the samples have just been taken, and the C table of threads may have been emptied."""
        if has_shed_threads:
            self._thread_names, self._nameless, self._seen_threads = {}, [], 0
        if self._holds_dead_names:
            self.names.forget_runs()
            renew(True)
            self._holds_dead_names = False

    def thread(self, index: int) -> tuple[int, int, str]:
        """Its pid, tid and name."""
        stored = self._threads()[index]
        return stored.pid, stored.tid, self._thread_names.get(index) or str(ffi.string(stored.name), "utf-8", "replace")

    def end_period(self, elapsed_ns: int, lost: int) -> tuple[int, int, int]:
        """From the recording's totals, the period's own start, length and lost samples."""
        period = self._taken_ns, max(0, elapsed_ns - self._taken_ns), lost - self._taken_lost
        self._taken_ns, self._taken_lost = max(self._taken_ns, elapsed_ns), lost
        return period
