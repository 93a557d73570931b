"""What every kind of target offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from pyunwind._core.arch import Arch
from pyunwind._core.memory import Memory

T = TypeVar("T")

DELETED = " (deleted)"
"""What the kernel appends to the path of a file that has been unlinked."""


class Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    permissions: str
    """As in procfs: `r-xp`."""
    path: str
    """As the target sees it. Empty for anonymous memory; `[vdso]` and its like as in procfs."""
    device: int = 0
    inode: int = 0


class Target(ABC):
    """Everything that is learned about a target comes through here, so a snapshot can record and replay it."""

    pid: int
    arch: Arch
    memory: Memory
    code_mask: int = 2**64 - 1
    """Clears the pointer authentication bits of a return address."""

    @abstractmethod
    def mappings(self) -> list[Mapping]:
        """As they are now, by address."""

    @abstractmethod
    def open_mapped(self, mapping: Mapping) -> Memory | None:
        """The very file behind a mapping, addressed by offset, or None if it cannot be had."""

    @abstractmethod
    def open_path(self, path: str) -> Memory | None:
        """A regular file by its path inside the target's root (a debug file, a perf map), or None."""

    @abstractmethod
    def thread_ids(self) -> dict[int, int]:
        """For each thread, its id as we see it and its id in the target's own PID namespace."""

    def thread_name(self, tid: int) -> str:
        """The kernel's name for a thread, which is cut off at 15 bytes. Empty if it is not known."""
        return ""

    def recall(self, key: str, compute: Callable[["Target"], T]) -> T | None:
        """A small fact, fit for JSON, that takes much reading to find, such as a function's name.

        A snapshot keeps the fact in place of what `compute` read, and gives None for one that it lacks.
        """
        return compute(self)

    def has_ended(self) -> bool:
        """Whether the program that was attached to has exited or called exec."""
        return False

    def close(self) -> None:  # noqa: B027
        """Let go of open files."""

    def environment(self) -> range:
        """The addresses of the command line and environment that the process was started with."""
        return range(0)


class FrozenTarget(Target):
    """A target whose threads never run again, so their stacks are read straight from its memory."""

    registers: dict[int, dict[str, int]]
    """By thread id, then by the kernel's names."""
