"""The names that a JIT compiler lists in /tmp/perf-PID.map, as lines of start, size and name."""

import re

from pyunwind._core.memory import Memory
from pyunwind.target.base import Target

MAX_FILE_BYTES = 128 << 20
CHUNK_BYTES = 1 << 16
BUCKET_BITS = 12
MAX_BUCKETS_PER_ENTRY = 16
_LINE = re.compile(
    rb"^(?:\xef\xbb\xbf)?[ \t]*(?:0x)?([0-9a-fA-F]{1,16})[ \t]+(?:0x)?([0-9a-fA-F]{1,16})[ \t]+(.*)", re.M
)

Entry = tuple[int, int, int, bytes]
"""Its number in the file, start, end and name."""


class PerfMap:
    """The file grows while the process runs, and a later line replaces an earlier one for the same address."""

    def __init__(self) -> None:
        self._path = ""
        self._forget()

    def _forget(self) -> None:
        self._buckets: dict[int, list[Entry]] = {}
        self._large: list[Entry] = []
        self._count = 0
        self._read_up_to = 0
        self._last_bytes = b""
        self._unfinished = b""

    def name_at(self, target: Target, address: int) -> str:
        """Empty if there is none."""
        self._path = self._path or f"/tmp/perf-{target.thread_ids().get(target.pid, target.pid)}.map"
        if file := target.open_path(self._path):
            self._catch_up(file)
        last_line = [_entry(self._count, *fields) for fields in _LINE.findall(self._unfinished)]
        nearby = (*self._buckets.get(address >> BUCKET_BITS, ()), *self._large, *last_line)
        holders = [entry for entry in nearby if entry[1] <= address < entry[2]]
        return max(holders)[3].strip().decode(errors="replace") if holders else ""

    def _catch_up(self, file: Memory) -> None:
        is_too_large = bool(file.read_some(MAX_FILE_BYTES, 1))
        was_rewritten = (
            file.read_some(self._read_up_to - len(self._last_bytes), len(self._last_bytes)) != self._last_bytes
        )
        if is_too_large or was_rewritten:
            self._forget()
        while not is_too_large and self._read_up_to < MAX_FILE_BYTES:
            chunk = file.read_some(self._read_up_to, CHUNK_BYTES)
            if not chunk:
                return
            lines, _, unfinished = (self._unfinished + chunk).rpartition(b"\n")
            self._unfinished = unfinished[:CHUNK_BYTES]
            self._read_up_to += len(chunk)
            self._last_bytes = chunk[-256:]
            for fields in _LINE.findall(lines):
                self._add(_entry(self._count, *fields))

    def _add(self, entry: Entry) -> None:
        self._count += 1
        first, last = entry[1] >> BUCKET_BITS, entry[2] >> BUCKET_BITS
        if last - first >= MAX_BUCKETS_PER_ENTRY:
            self._large.append(entry)
            return
        for bucket in range(first, last + 1):
            self._buckets.setdefault(bucket, []).append(entry)


def _entry(number: int, start: bytes, size: bytes, name: bytes) -> Entry:
    address = int(start, 16)
    return number, address, address + int(size, 16), name
