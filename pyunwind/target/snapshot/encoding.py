"""From a Snapshot to the index and raw bytes of its file. docs/snapshots.md gives the format."""

import struct
from typing import Any

from pyunwind.frames import Frame
from pyunwind.target.snapshot.contents import Moment, Run, SavedThread, Snapshot

FRAME = struct.Struct("<IQQ")
"""An expected frame: its place in the index's list of frames, its pc and its sp."""


class Encoder:
    """Each piece of raw bytes is given in the index by its size alone: they follow each other in the index's order."""

    def __init__(self) -> None:
        self.raw: list[bytes | memoryview] = []
        self._frames: dict[tuple[Any, ...], int] = {}

    def snapshot(self, snapshot: Snapshot) -> dict[str, Any]:
        return {
            "pid": snapshot.pid,
            "arch": snapshot.arch,
            "code_mask": snapshot.code_mask,
            "files": [{**key._asdict(), "pages": self._runs(runs)} for key, runs in snapshot.files.items()],
            "moments": [self._moment(moment) for moment in snapshot.moments],
            "frames": [dict(zip(Frame._fields, row, strict=True)) for row in self._frames],
        }

    def _bytes(self, data: bytes | memoryview) -> int:
        self.raw.append(data)
        return len(data)

    def _runs(self, runs: list[Run]) -> list[tuple[int, int]]:
        return [(run.address, self._bytes(run.data)) for run in runs]

    def _moment(self, moment: Moment) -> dict[str, Any]:
        return {
            "threads": [self._thread(thread) for thread in moment.threads],
            "held": moment.held,
            "pages": self._runs(moment.memory),
            "mappings": moment.mappings,
            "thread_ids": None if moment.thread_ids is None else list(moment.thread_ids.items()),
            "recalled": moment.recalled,
        }

    def _thread(self, thread: SavedThread) -> dict[str, Any]:
        sample = thread.sample
        return {
            "tid": sample.tid,
            "name": thread.name,
            "state": thread.state,
            "registers": sample.registers,
            "stack_address": sample.stack_address,
            "stack": self._bytes(sample.stack),
            "copies": self._bytes(sample.copies),
            "expected": self._bytes(b"".join(map(self._frame, thread.expected.frames))),
            "reason": thread.expected.reason,
        }

    def _frame(self, frame: Frame) -> bytes:
        # A label has no pc: its row keeps the None, where other rows have 0.
        name, kind, language, category, module, file, line, pc, sp, approximate = frame
        row = name, kind, language, category, module, file, line, pc and 0, sp and 0, approximate
        return FRAME.pack(self._frames.setdefault(row, len(self._frames)), pc or 0, sp or 0)
