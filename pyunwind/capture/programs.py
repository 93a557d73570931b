"""The programs that a recording meets, each with its walker. Answers the C recorder's notices."""

import os
import warnings
from typing import Any

from pyunwind._core import ffi, lib
from pyunwind._core.memory import Memory, ReadError
from pyunwind._core.names import Names
from pyunwind._core.walker import Walker
from pyunwind.errors import AccessError, NoSuchProcessError, RuntimeNotUnderstoodWarning, UnsupportedError
from pyunwind.runtimes import Unwinder
from pyunwind.target.base import DELETED, Mapping, Target
from pyunwind.target.live import LiveTarget
from pyunwind.target.modules import Modules


class DepartedTarget(Target):
    """A program that ended before we saw it. Only its files are left, which a relative's root leads to."""

    def __init__(self, pid: int, relative: LiveTarget) -> None:
        self.pid, self.arch, self.code_mask = pid, relative.arch, relative.code_mask
        self.memory = Memory(lib.pu_memory_create_live(0))
        self._relative = relative

    def mappings(self) -> list[Mapping]:
        return []

    def open_mapped(self, mapping: Mapping) -> Memory | None:
        return self._relative.open_mapped(mapping)

    def open_path(self, path: str) -> Memory | None:
        return self._relative.open_path(path)

    def thread_ids(self) -> dict[int, int]:
        return {}


class Program:
    def __init__(self, target: Target, names: Names) -> None:
        self.target = target
        self.unwinder = None if isinstance(target, DepartedTarget) else Unwinder(target, names)
        if self.unwinder:
            self.walker, self.modules = self.unwinder.walker, self.unwinder.modules
        else:
            self.walker = Walker(target.arch, target.memory, target.code_mask, names)
            self.modules = Modules(target, self.walker)


def _mapping(mapped: Any) -> Mapping:
    path = os.fsdecode(ffi.string(mapped.path)).removesuffix(DELETED)
    device = os.makedev(mapped.major, mapped.minor)
    return Mapping(mapped.start, mapped.end, mapped.offset, "r-xp", path, device, mapped.inode)


class Programs:
    def __init__(self, pid: int, is_starting: bool) -> None:
        """Raises if the process cannot be read. One that `is_starting` has yet to exec its real program."""
        self.names = Names()
        self.by_pid: dict[int, Program] = {}
        self.error: BaseException | None = None
        """What a notice raised. It cannot pass through C."""
        self._files = LiveTarget(pid)
        self._files.mappings()
        # Attaching takes a while, so the first program is ready before its samples begin.
        self._ready = None if is_starting else Program(LiveTarget(pid), self.names)
        self._past_ns = {"walk_ns": 0, "name_ns": 0}

    def total_ns(self, field: str) -> int:
        return self._past_ns[field] + sum(int(getattr(each.walker.totals, field)) for each in self.by_pid.values())

    def answer(self, notice: Any) -> None:
        kind, program = notice.kind, self.by_pid.get(notice.pid)
        if kind in (lib.PU_NOTICE_ATTACH, lib.PU_NOTICE_DEPARTED):
            self._detach(notice.pid)
            self._attach(notice, has_departed=kind == lib.PU_NOTICE_DEPARTED)
        elif kind == lib.PU_NOTICE_DETACH or program is None:
            self._detach(notice.pid)
        elif kind == lib.PU_NOTICE_REQUESTS:
            program.walker.serve(notice.requests[0 : notice.request_count])
        elif kind == lib.PU_NOTICE_MAPPED:
            program.modules.mapped(_mapping(notice.mapped))
        else:
            program.modules.reload()
            program.modules.follow(notice.reports_mappings)

    def _attach(self, notice: Any, has_departed: bool) -> None:
        program, self._ready = self._ready, None
        if program is None or has_departed or program.target.has_ended():
            target = DepartedTarget(notice.pid, self._files) if has_departed else LiveTarget(notice.pid)
            program = Program(target, self.names)
        program.modules.follow(notice.reports_mappings)
        self.by_pid[notice.pid] = program
        notice.walker = program.walker.pointer

    def _detach(self, pid: int) -> None:
        if program := self.by_pid.pop(pid, None):
            for field in self._past_ns:
                self._past_ns[field] += getattr(program.walker.totals, field)
            program.target.close()

    def thread_names(self, pid: int) -> dict[int, str]:
        """The names that the process's runtimes have for its threads."""
        program = self.by_pid.get(pid)
        return program.unwinder.thread_names() if program and program.unwinder else {}

    def close(self) -> None:
        for pid in list(self.by_pid):
            self._detach(pid)
        self._files.close()


def _python_listener(handle: Any, notice: Any) -> None:
    programs = ffi.from_handle(handle)
    try:
        programs.answer(notice)
    except (ReadError, NoSuchProcessError):
        pass  # The program is ending, and its samples will say that they could not be read.
    except (AccessError, UnsupportedError) as error:
        warnings.warn(str(error), RuntimeNotUnderstoodWarning, stacklevel=1)
    except BaseException as error:
        programs.error = programs.error or error


ffi.def_extern("pu_python_listener")(_python_listener)
