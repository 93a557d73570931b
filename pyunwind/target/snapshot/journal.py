"""A target that writes down everything that is read from another."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pyunwind._core import ffi, lib
from pyunwind._core.memory import Memory
from pyunwind.target.base import Mapping, T, Target
from pyunwind.target.snapshot.contents import PAGE_SIZE, FileKey, Moment, Run, SavedThread
from pyunwind.target.snapshot.redaction import Redactor


def journal_of(source: Memory) -> Memory:
    return Memory(lib.pu_journal_create(source.pointer), keep_alive=source)


def adjacent(pages: Iterable[Any], size_of: Callable[[Any], int]) -> Iterator[list[Any]]:
    """Split pages, sorted by address, wherever their bytes do not follow on."""
    group: list[Any] = []
    for page in pages:
        if group and not (size_of(page) and size_of(group[-1]) == page.address - group[-1].address == PAGE_SIZE):
            yield group
            group = []
        group.append(page)
    if group:
        yield group


def journalled(journal: Memory) -> Iterator[tuple[int, bytes, bytes]]:
    """Each stretch of fetched pages: its address, its bytes, and which of them were asked for."""
    count = ffi.new("size_t *")
    pages = lib.pu_journal_pages(journal.pointer, count)
    in_order = sorted((pages[index] for index in range(count[0])), key=lambda page: page.address)
    for group in adjacent(in_order, lambda page: page.size):
        data = b"".join(ffi.buffer(page.bytes, page.size) for page in group)
        yield group[0].address, data, b"".join(ffi.buffer(page.asked, page.size) for page in group)


class JournalTarget(Target):
    """Within a moment it gives the same answer to the same question, as the snapshot will."""

    def __init__(self, source: Target) -> None:
        self.source = source
        self.pid, self.arch, self.code_mask = source.pid, source.arch, source.code_mask
        self.memory = journal_of(source.memory)
        self._files: dict[FileKey, Memory] = {}
        self._redactor = Redactor(source)
        self._mappings: list[Mapping] | None = None
        self._thread_ids: dict[int, int] | None = None
        self._recalled: dict[str, Any] = {}
        self._saved_mappings: list[Mapping] | None = None
        self._saved_pages: dict[int, bytes] = {}

    def mappings(self) -> list[Mapping]:
        if self._mappings is None:
            self._mappings = self.source.mappings()
        return self._mappings

    def thread_ids(self) -> dict[int, int]:
        if self._thread_ids is None:
            self._thread_ids = self.source.thread_ids()
        return self._thread_ids

    def open_mapped(self, mapping: Mapping) -> Memory | None:
        key = FileKey(mapping.path, mapping.device, mapping.inode)
        return self._files.get(key) or self._keep(key, self.source.open_mapped(mapping))

    def open_path(self, path: str) -> Memory | None:
        return self._files.get(FileKey(path)) or self._keep(FileKey(path), self.source.open_path(path))

    def recall(self, key: str, compute: Callable[[Target], T]) -> T | None:
        if key not in self._recalled:
            self._recalled[key] = self.source.recall(key, compute)
        return self._recalled.get(key)

    def _keep(self, key: FileKey, file: Memory | None) -> Memory | None:
        return file and self._files.setdefault(key, journal_of(file))

    def end_moment(self, threads: list[SavedThread], held: bool) -> Moment:
        """What was read since the last moment, less what has not changed."""
        mappings = None if self._mappings == self._saved_mappings else self._mappings
        self._saved_mappings = mappings or self._saved_mappings
        pages = [Run(*page) for page in self._changed_pages()]
        runs = [
            Run(group[0].address, b"".join(page.data for page in group))
            for group in adjacent(pages, lambda page: len(page.data))
        ]
        redacted = [self._redacted(thread) for thread in threads]
        moment = Moment(redacted, held, runs, mappings, self._thread_ids, self._recalled)
        lib.pu_journal_clear(self.memory.pointer)
        self._mappings = self._thread_ids = None
        self._recalled = {}
        return moment

    def saved_files(self) -> dict[FileKey, list[Run]]:
        """A value may also be built into the program, as its default."""
        return {
            key: [Run(offset, self._redactor.redact(data, asked)) for offset, data, asked in journalled(file) if data]
            for key, file in self._files.items()
        }

    def _redacted(self, thread: SavedThread) -> SavedThread:
        sample, frames = thread.sample, thread.expected.frames
        stack = self._redactor.without_block(sample.stack_address, self._redactor.redact_copy(sample.stack, frames))
        copies = self._redactor.redact_copy(sample.copies, frames)
        return thread._replace(sample=sample._replace(stack=stack, copies=copies))

    def _changed_pages(self) -> Iterator[tuple[int, bytes]]:
        for start, data, asked in journalled(self.memory):
            data = self._redactor.without_block(start, self._redactor.redact(data, asked))
            for offset in range(0, max(len(data), 1), PAGE_SIZE):
                address, page = start + offset, data[offset : offset + PAGE_SIZE]
                if self._saved_pages.get(address, b"") != page:
                    self._saved_pages[address] = page
                    yield address, page
