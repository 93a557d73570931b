"""Turns what the C store hands over into the columns of a profile."""

from typing import Any

import numpy as np

from pyunwind._core import ffi, lib
from pyunwind._core.names import LANGUAGES, Names
from pyunwind.capture.store import Store
from pyunwind.profile import Profile
from pyunwind.tables import Calls, Frames, Functions, Metadata, Samples, Stacks, Thread
from pyunwind.tables.arrays import Column

NUMBERS = {"int64_t": "i8", "uint64_t": "u8", "int32_t": "i4", "uint32_t": "u4", "double": "f8"}


def _view(pointer: Any, count: int) -> Column:
    """A C array of numbers, or of structs of numbers. It is not copied."""
    item = ffi.typeof(pointer).item
    fields = getattr(item, "fields", None)
    dtype = np.dtype([(name, NUMBERS[f.type.cname]) for name, f in fields], True) if fields else NUMBERS[item.cname]
    return np.frombuffer(ffi.buffer(pointer, count * ffi.sizeof(item)), dtype)


def _used(table: Any, names: Names, ids: Column) -> tuple[Column, Column]:
    """The rows of a table of names that `ids` refer to, and `ids` as indices into those."""
    count = ffi.new("size_t *")
    rows = _view(table(names.pointer, count), count[0])
    is_used = np.zeros(len(rows), bool)
    is_used[ids] = True
    return rows[is_used], (np.cumsum(is_used, dtype=np.int32) - 1)[ids]


def _texts(names: Names, ids: Column) -> Column:
    distinct, index = np.unique(ids, return_inverse=True)
    return np.array([names.string(string_id) for string_id in distinct.tolist()], object)[index]


def _calls(names: Names, parents: Column, frame_ids: Column) -> Calls:
    frames, frame_of_node = _used(lib.pu_names_frames, names, frame_ids)
    functions, function_of_frame = _used(lib.pu_names_functions, names, frames["function"])
    texts = {field: _texts(names, functions[field]) for field in ("name", "module", "file", "signature", "category")}
    languages = np.array([language.value for language in LANGUAGES], object)[functions["language"]]
    return Calls(
        Functions.of(**texts, language=languages, start_line=functions["first_line"]),
        Frames.of(function_of_frame, frames["line"], frames["kind"], frames["approximate"], frames["address"]),
        Stacks.of(parents.copy(), frame_of_node),
    )


class Taken:
    """All that a store held. Making this reads its names, so no walker that shares them may run meanwhile."""

    def __init__(self, store: Store, elapsed_ns: int, lost: int) -> None:
        """`elapsed_ns` and `lost` count from the start of the recording."""
        self._since_ns, self._duration_ns, self._lost = store.end_period(elapsed_ns, lost)
        with ffi.gc(ffi.new("pu_columns *", lib.pu_store_take(store.pointer)), lib.pu_columns_release) as columns:
            nodes = columns.node_count
            self._calls = _calls(store.names, _view(columns.parents, nodes), _view(columns.frames, nodes))
            rows = _view(columns.rows, columns.row_count)
            used_threads, thread = np.unique(rows["thread"], return_inverse=True)
            self._threads = [Thread(*store.thread(index)) for index in used_threads.tolist()]
            fields = {field: rows[field].copy() for field in ("stack", "weight")}
            fields["time_ns"] = np.maximum(rows["time_ns"] - self._since_ns, 0)
            address = rows["address"].copy() if rows["address"].any() else 0
            self._samples = Samples.of(**fields, thread=thread, address=address)
            self._reasons = rows["reason"].astype(np.uint8)

    def profile(self, event: str, command: str, start_time: float, rate: float = 0) -> Profile:
        """The slower half, during which sampling can go on. `start_time` is the recording's."""
        start_time += self._since_ns / 1e9
        metadata = Metadata(event, rate, start_time, self._duration_ns / 1e9, command, self._lost)
        return Profile.from_columns(self._calls, self._threads, self._samples, metadata, self._reasons)
