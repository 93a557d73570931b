"""From a snapshot file to a Snapshot. The file is untrusted, so every value is checked here and nowhere later."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, BinaryIO, TypeVar

from pyunwind._core.arch import arch_named
from pyunwind._core.bulk import no_collections
from pyunwind._core.samples import Sample
from pyunwind.errors import Error, FormatError
from pyunwind.frames import Frame, Kind, Language, Reason, Stack
from pyunwind.target.base import Mapping
from pyunwind.target.snapshot import container
from pyunwind.target.snapshot.contents import PAGE_SIZE, FileKey, Moment, Run, SavedThread, Snapshot
from pyunwind.target.snapshot.encoding import FRAME

MAX_EXPECTED_FRAMES = 1 << 22
T = TypeVar("T")


def typed(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"a {type(value).__name__} in place of a {kind.__name__}")
    return value


def optional(value: object, kind: type[T]) -> T | None:
    return None if value is None else typed(value, kind)


def number(value: object, bits: int = 64) -> int:
    checked = int(typed(value, int))
    if checked >> bits:
        raise ValueError("a number out of range")
    return checked


def decode_frame(row: Any) -> Frame:
    texts = [optional(row[field], str) for field in ("module", "file")]
    line, pc, sp = [optional(row[field], int) for field in ("line", "pc", "sp")]
    head = typed(row["name"], str), Kind(row["kind"]), Language(row["language"]), typed(row["category"], str)
    return Frame(*head, texts[0], texts[1], line, pc, sp, typed(row["approximate"], bool))


def decode_mappings(rows: Any) -> list[Mapping]:
    mappings = [
        Mapping(number(start), number(end), number(offset), typed(mode, str), typed(path, str), *map(number, file))
        for start, end, offset, mode, path, *file in rows
    ]
    if any(mapping.start >= mapping.end or len(mapping.permissions) != 4 for mapping in mappings):
        raise ValueError("a malformed mapping")
    if any(low.end > high.start for low, high in pairwise(mappings)):
        raise ValueError("mappings out of order")
    return mappings


class Decoder:
    def __init__(self, index: Any, raw: memoryview) -> None:
        self._index = index
        self._raw = raw
        self._arch = arch_named(typed(index["arch"], str))
        self._frames = [(frame[:-3], *frame[-3:]) for frame in map(decode_frame, index["frames"])]
        self._frames_left = MAX_EXPECTED_FRAMES

    def snapshot(self) -> Snapshot:
        index = self._index
        files = {self._file_key(row): self._runs(row["pages"]) for row in index["files"]}
        moments = [self._moment(row) for row in index["moments"]]
        if not moments:
            raise ValueError("no threads")
        return Snapshot(number(index["pid"], 31), self._arch.name, number(index["code_mask"]), files, moments)

    def _file_key(self, row: Any) -> FileKey:
        return FileKey(typed(row["path"], str), optional(row["device"], int), optional(row["inode"], int))

    def _bytes(self, size: object) -> memoryview:
        data, self._raw = self._raw[: number(size)], self._raw[number(size) :]
        if len(data) != size:
            raise ValueError("an index that promises more bytes than there are")
        return data

    def _runs(self, rows: Any) -> list[Run]:
        runs = [Run(number(address), self._bytes(size)) for address, size in rows]
        if any(run.address % PAGE_SIZE for run in runs):
            raise ValueError("a misaligned page")
        return runs

    def _moment(self, row: Any) -> Moment:
        mappings, thread_ids = row["mappings"], row["thread_ids"]
        return Moment(
            [self._thread(thread) for thread in row["threads"]],
            typed(row["held"], bool),
            self._runs(row["pages"]),
            None if mappings is None else decode_mappings(mappings),
            None if thread_ids is None else {number(outer, 31): number(inner, 31) for outer, inner in thread_ids},
            typed(row["recalled"], dict),
        )

    def _thread(self, row: Any) -> SavedThread:
        registers = {name: number(value) for name, value in typed(row["registers"], dict).items()}
        if registers and not {self._arch.pc, self._arch.sp} <= registers.keys():
            raise ValueError("registers without a pc or sp")
        stack, copies = bytes(self._bytes(row["stack"])), bytes(self._bytes(row["copies"]))
        sample = Sample(number(row["tid"], 31), registers, number(row["stack_address"]), stack, copies)
        expected = Stack(self._expected(self._bytes(row["expected"])), Reason(row["reason"]))
        return SavedThread(typed(row["name"], str), optional(row["state"], str), sample, expected)

    def _expected(self, data: memoryview) -> list[Frame]:
        self._frames_left -= len(data) // FRAME.size
        if self._frames_left < 0:
            raise ValueError(f"more than {MAX_EXPECTED_FRAMES} frames")
        frames = []
        for place, pc, sp in FRAME.iter_unpack(data):
            head, row_pc, row_sp, approximate = self._frames[place]
            tail = None if row_pc is None else pc, None if row_sp is None else sp, approximate
            frames.append(tuple.__new__(Frame, head + tail))
        return frames


@contextmanager
def blaming_the_file(path: str) -> Iterator[None]:
    """Turn the errors that a value of the wrong shape causes into one message."""
    try:
        yield
    except Error:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, struct.error) as error:
        raise container.damaged(path, f"damaged ({type(error).__name__} from its index: {error!s:.80})") from error
    except MemoryError:
        raise FormatError(f"the snapshot {path} does not fit in memory; allow pyunwind more") from None


def read_snapshot(path: str, file: BinaryIO) -> Snapshot:
    with blaming_the_file(path):
        index, raw = container.unpack(path, file)
        with no_collections():
            return Decoder(index, raw).snapshot()
