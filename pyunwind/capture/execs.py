"""Notices an exec, after which a pid stands for another program."""

import os
from weakref import finalize

from pyunwind._core import lib


class ExecWatch:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._handle: int = lib.pu_memory_handle_open(pid)
        if self._handle >= 0:
            finalize(self, os.close, self._handle)

    def has_fired(self) -> bool:
        """Whether the process has called exec since the watch was made, and still runs."""
        return bool(lib.pu_memory_handle_is_gone(self._handle)) and ExecWatch(self._pid)._handle >= 0
