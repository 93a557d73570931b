"""The C walker: hands it samples, serves its requests, and turns its results into frames."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from pyunwind._core import ffi, lib
from pyunwind._core.arch import Arch
from pyunwind._core.bulk import no_collections
from pyunwind._core.memory import Memory
from pyunwind._core.names import FrameHead, Names
from pyunwind.frames import Frame, Reason, Stack

REASONS = list(Reason)

Server = Callable[[int, int], None]
"""Serves one request, given its `what` and `address`."""


class Walker:
    def __init__(self, arch: Arch, memory: Memory, code_mask: int, names: Names | None = None) -> None:
        self.arch = arch
        self.memory = memory
        self.names = names or Names()
        self.pointer = ffi.gc(
            lib.pu_walker_create(arch.id, memory.pointer, code_mask, self.names.pointer), lib.pu_walker_destroy
        )
        self.totals = lib.pu_walker_totals(self.pointer)
        self._servers: dict[Any, Server] = {}
        self._last_callers: tuple[list[int], list[Frame]] = [], []
        self._sites: dict[int, list[tuple[FrameHead, bool]]] = {}

    def add_resolver(self, resolver: Any, serve: Server | None = None) -> None:
        """Hand over a new `pu_resolver *`, with the function that serves its requests."""
        lib.pu_walker_add_resolver(self.pointer, resolver)
        if serve:
            self._servers[resolver] = serve

    def serve(self, requests: Iterable[Any]) -> None:
        """Serve `pu_request`s. The time counts as walk time."""
        start = time.thread_time_ns()
        for resolver, what, address in [(request.resolver, request.what, request.address) for request in requests]:
            self._servers[resolver](what, address)
        self.totals.walk_ns += time.thread_time_ns() - start

    def walk_batch(self, samples: Any, count: int) -> Any:
        """The final `pu_batch` for an array of `pu_sample`."""
        while (batch := lib.pu_walker_walk(self.pointer, samples, count, True)).request_count:
            self.serve(batch.requests[0 : batch.request_count])
        return batch

    def walk(self, samples: Any, count: int) -> list[Stack]:
        batch = self.walk_batch(samples, count)
        with no_collections():
            return [self.plain_stack(batch.stacks[index]) for index in range(count)]

    def site_frames(self, site: int) -> list[tuple[FrameHead, bool]]:
        frames = self._sites.get(site)
        if frames is None:
            frames = self._sites[site] = self.names.run(lib.pu_walker_site_run(self.pointer, site))
        return frames

    def plain_stack(self, stack: Any) -> Stack:
        """From a `pu_stack` of the last batch."""
        if not stack.count:
            return Stack([], REASONS[stack.reason])
        # Three words an entry: far quicker than asking cffi for each field.
        words = ffi.unpack(ffi.cast("uint64_t *", stack.entries), 3 * stack.count)
        # A debugger asks at every step, and gets the same callers as the last time.
        if words[3:] != self._last_callers[0]:
            self._last_callers = words[3:], self._frames(words[3:])
        return Stack(self._frames(words[:3]) + self._last_callers[1], REASONS[stack.reason])

    def _frames(self, entries: list[int]) -> list[Frame]:
        words, known, new = iter(entries), self._sites.get, tuple.__new__
        return [
            new(Frame, head + (pc, sp, approximate))  # noqa: RUF005 (unpacking would build a list first)
            for pc, sp, site in zip(words, words, words, strict=True)
            for head, approximate in known(site & 0xFFFFFFFF) or self.site_frames(site & 0xFFFFFFFF)
        ]
