"""A snapshot as a target."""

from collections.abc import Callable
from typing import Any

from pyunwind._core import ffi, lib
from pyunwind._core.arch import arch_named
from pyunwind._core.memory import Memory
from pyunwind.target.base import Mapping, T, Target
from pyunwind.target.snapshot.contents import FileKey, Moment, Run, Snapshot


def put_runs(memory: Memory, runs: list[Run]) -> Memory:
    for address, data in runs:
        lib.pu_pages_put(memory.pointer, address, ffi.from_buffer("uint8_t[]", data), len(data))
    return memory


class SnapshotTarget(Target):
    """It starts at the snapshot's first moment, and touches no file of this machine."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.pid = snapshot.pid
        self.arch = arch_named(snapshot.arch)
        self.code_mask = snapshot.code_mask
        self.memory = Memory(lib.pu_pages_create(), keep_alive=snapshot)
        self._mappings: list[Mapping] = []
        self._thread_ids: dict[int, int] = {}
        self._recalled: dict[str, Any] = {}
        self._files = {
            key: put_runs(Memory(lib.pu_pages_create(), keep_alive=runs), runs) for key, runs in snapshot.files.items()
        }
        self.advance(snapshot.moments[0])

    def advance(self, moment: Moment) -> None:
        """Move on to the next of the snapshot's moments."""
        put_runs(self.memory, moment.memory)
        self._recalled.update(moment.recalled)
        if moment.mappings is not None:
            self._mappings = moment.mappings
        if moment.thread_ids is not None:
            self._thread_ids = moment.thread_ids

    def mappings(self) -> list[Mapping]:
        return self._mappings

    def open_mapped(self, mapping: Mapping) -> Memory | None:
        return self._files.get(FileKey(mapping.path, mapping.device, mapping.inode))

    def open_path(self, path: str) -> Memory | None:
        return self._files.get(FileKey(path))

    def thread_ids(self) -> dict[int, int]:
        return self._thread_ids

    def recall(self, key: str, compute: Callable[[Target], T]) -> T | None:
        return self._recalled.get(key)
