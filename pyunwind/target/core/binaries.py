"""Finds the files that a core's process had mapped. A file is used only if it is shown to be the same one."""

import os
import warnings
from collections.abc import Iterator

from pyunwind._core.memory import Memory
from pyunwind.errors import MissingBinaryWarning, UsageError
from pyunwind.target.elf import Elf, is_elf
from pyunwind.target.files import open_regular

FIRST_PAGE_BYTES = 4096
MAX_PATH_PARTS = 32
MOST_NAMED = 5


def build_id(file: Memory) -> str:
    elf = Elf.open(file)
    return elf.build_id if elf else ""


def is_same_binary(file: Memory, first_page: Memory) -> bool:
    """By build id. A binary that has none must start with the same page, which holds the layout of all the rest."""
    if wanted := build_id(first_page):
        return build_id(file) == wanted
    start = file.read_some(0, FIRST_PAGE_BYTES)
    return start.ljust(FIRST_PAGE_BYTES, b"\0") == first_page.read_some(0, FIRST_PAGE_BYTES)


def listed(paths: list[str]) -> str:
    more = len(paths) - MOST_NAMED
    return ", ".join(paths[:MOST_NAMED]) + f" and {more} more" * (more > 0)


class Binaries:
    def __init__(self, places: list[str]) -> None:
        for place in places:
            if not os.path.exists(place):
                raise UsageError(f"{place} does not exist; name a file or folder that holds the core's binaries")
        self._files = [place for place in places if not os.path.isdir(place)]
        self._folders = [place for place in places if os.path.isdir(place)]
        self._found_folders: dict[str, str] = {}
        self._missing: list[str] = []
        self._different: list[str] = []

    def candidates(self, path: str) -> Iterator[str]:
        """The named files, then each tail of the path under each named folder, then the path itself."""
        yield from self._files
        parts = [part for part in path.split("/")[-MAX_PATH_PARTS:] if part]
        for folder in self._folders:
            yield from (os.path.join(folder, *parts[start:]) for start in range(len(parts)))
        yield path

    def find_binary(self, path: str, first_page: Memory) -> Memory | None:
        for candidate in self.candidates(path):
            if (file := open_regular(candidate)) and is_same_binary(file, first_page):
                self._found_folders[os.path.dirname(path)] = os.path.dirname(candidate)
                return file
        (self._different if os.path.isfile(path) else self._missing).append(path)
        return None

    def find_data(self, path: str) -> Memory | None:
        """Data has no build id, so it counts only beside a binary that was found, as a JVM's class archive is."""
        folder, name = os.path.split(path)
        file = open_regular(os.path.join(self._found_folders[folder], name)) if folder in self._found_folders else None
        return None if file is None or is_elf(file) else file

    def find_debug_file(self, path: str) -> Memory | None:
        """Its user checks its build id. Anything else, such as a perf map, may be another process's."""
        return next((file for file in map(open_regular, self.candidates(path)) if file and is_elf(file)), None)

    def warn(self) -> None:
        causes = [f"cannot find {listed(self._missing)}"] if self._missing else []
        if self._different:
            causes.append(f"the core was made with another build of {listed(self._different)}")
        if causes:
            message = f"{', and '.join(causes)}, so stacks end there; name the right files with --binaries"
            warnings.warn(message, MissingBinaryWarning, stacklevel=2)
