"""A running process, through procfs."""

import os
from contextlib import suppress
from weakref import WeakSet, finalize

from pyunwind._core import lib
from pyunwind._core.arch import arch_named
from pyunwind._core.memory import Memory
from pyunwind.errors import AccessError, NoSuchProcessError, UnsupportedError
from pyunwind.target.base import DELETED, Mapping, Target
from pyunwind.target.elf import ELF_MAGIC
from pyunwind.target.files import open_inside, open_regular
from pyunwind.target.lifetime import Lifetime

ELF_32_BIT = ELF_MAGIC + b"\x01"
ARGUMENTS_START, ENVIRONMENT_END = 45, 48
"""Fields of procfs's stat, counted from the one after the name."""


def _read(path: str) -> bytes:
    """Empty if the process or thread has gone."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except (FileNotFoundError, ProcessLookupError):
        return b""


def _parse_mapping(line: str) -> Mapping:
    span, permissions, offset, device, inode, *rest = line.split(None, 5)
    start, _, end = span.partition("-")
    path, device_number = rest[0].removesuffix(DELETED) if rest else "", 0
    if device != "00:00":
        major, _, minor = device.partition(":")
        device_number = os.makedev(int(major, 16), int(minor, 16))
    return Mapping(int(start, 16), int(end, 16), int(offset, 16), permissions, path, device_number, int(inode))


def _status_numbers(folder: str, field: bytes) -> list[int]:
    return [int(word) for word in _read(f"{folder}/status").partition(b"\n%s:" % field)[2].partition(b"\n")[0].split()]


def _own_ids(folder: str) -> list[int]:
    """A thread's id in each PID namespace, from ours inwards."""
    return _status_numbers(folder, b"NSpid")


def process_of(tid: int) -> int:
    """`top -H` and `ps -L` show the ids of threads, and procfs takes them for pids."""
    return (_status_numbers(f"/proc/{tid}", b"Tgid") or [tid])[0]


def _close_all(descriptors: list[int]) -> None:
    while descriptors:
        os.close(descriptors.pop())


class LiveTarget(Target):
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.arch = arch_named(os.uname().machine)
        self._files: WeakSet[Memory] = WeakSet()
        self._roots: list[int] = []
        """The target's root folder, kept open so that its last samples can be named after it has exited."""
        self._close_roots = finalize(self, _close_all, self._roots)
        self._root_path = ""
        self._inner_ids: dict[int, int] = {}
        self._lifetime = Lifetime(pid)
        reader = self._find_reader()
        self._folder = f"/proc/{reader}"
        self.memory = Memory(lib.pu_memory_create_live(reader))
        self._is_in_other_namespace = len(_own_ids(self._folder)) > 1
        self._check_readable()

    def _find_reader(self) -> int:
        """A thread that has the process's memory: the first one has none if it has exited before the others."""
        for tid in self._candidates():
            try:
                os.readlink(f"/proc/{tid}/exe")
                return tid
            except PermissionError:
                raise self._refusal() from None
            except OSError:
                continue
        raise NoSuchProcessError(
            f"there is no running program with the pid {self.pid}; check the pid, for instance with ps"
        )

    def _candidates(self) -> list[int]:
        return [self.pid] if os.path.exists(f"/proc/{self.pid}/exe") else [self.pid, *self._list_threads()]

    def _refusal(self) -> AccessError:
        from pyunwind.target.permissions import why_unreadable

        return AccessError(f"not allowed to read process {self.pid}: {why_unreadable(self.pid)}")

    def _check_readable(self) -> None:
        program = open_regular(f"{self._folder}/exe")
        if program and program.read_some(0, len(ELF_32_BIT)) == ELF_32_BIT:
            raise UnsupportedError(f"process {self.pid} is a 32-bit program; pyunwind reads only 64-bit ones")
        memory_file = f"{self._folder}/mem"
        is_shut = (
            self.has_ended() and os.path.exists(memory_file) and not os.access(memory_file, os.R_OK, effective_ids=True)
        )
        if is_shut or lib.pu_memory_is_forbidden(self.memory.pointer):
            raise self._refusal()
        if self.arch.name == "aarch64":
            # A signature fills the bits above the address space, at whose top the first stack lies.
            top = max((mapping.end for mapping in self.mappings()), default=2**48)
            self.code_mask = 2 ** (top - 1).bit_length() - 1

    def mappings(self) -> list[Mapping]:
        try:
            text = os.fsdecode(_read(f"{self._folder}/maps"))
        except PermissionError:
            raise self._refusal() from None
        self._open_root()
        return [_parse_mapping(line) for line in text.split("\n")[:-1]]

    def _open_root(self) -> None:
        with suppress(OSError):
            self._root_path = os.readlink(f"{self._folder}/root").rstrip("/")
            self._roots.append(os.open(f"{self._folder}/root", os.O_PATH | os.O_CLOEXEC))
        if len(self._roots) > 1:
            os.close(self._roots.pop(0))

    def open_mapped(self, mapping: Mapping) -> Memory | None:
        inode = mapping.inode
        # Only a privileged reader may follow map_files. procfs spells a path from our root, and perf from the target's.
        return self._keep(
            open_regular(f"{self._folder}/map_files/{mapping.start:x}-{mapping.end:x}", inode)
            or self._open_inside(mapping.path.removeprefix(self._root_path), inode)
            or self._open_inside(mapping.path, inode)
            or open_regular(f"{self._folder}/exe", inode)
        )

    def open_path(self, path: str) -> Memory | None:
        return self._keep(self._open_inside(path, None))

    def _open_inside(self, path: str, inode: int | None) -> Memory | None:
        if not self._roots and self._close_roots.alive:
            self._open_root()
        return open_inside(self._roots[0], path, inode) if self._roots else None

    def _keep(self, file: Memory | None) -> Memory | None:
        if file:
            self._files.add(file)
        return file

    def has_ended(self) -> bool:
        return self._lifetime.is_over()

    def close(self) -> None:
        self._lifetime.close()
        for file in self._files:
            lib.pu_memory_close_file(file.pointer)
        self._close_roots()

    def _list_threads(self) -> list[int]:
        try:
            return [int(name) for name in os.listdir(f"/proc/{self.pid}/task")]
        except (FileNotFoundError, ProcessLookupError):
            return []
        except PermissionError:
            raise self._refusal() from None

    def thread_ids(self) -> dict[int, int]:
        if not self._is_in_other_namespace:
            return {tid: tid for tid in self._list_threads()}
        self._inner_ids = {tid: self._inner_ids.get(tid) or self._inner_id(tid) for tid in self._list_threads()}
        return dict(self._inner_ids)

    def _inner_id(self, tid: int) -> int:
        return (_own_ids(f"/proc/{self.pid}/task/{tid}") or [0])[-1]

    def thread_name(self, tid: int) -> str:
        return _read(f"/proc/{self.pid}/task/{tid}/comm").removesuffix(b"\n").decode(errors="replace")

    def environment(self) -> range:
        fields = _read(f"{self._folder}/stat").rpartition(b") ")[2].split()
        return range(int(fields[ARGUMENTS_START]), int(fields[ENVIRONMENT_END])) if fields else range(0)
