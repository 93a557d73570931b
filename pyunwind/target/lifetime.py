"""Notices the end of a program: its exit, or an exec, after which its pid stands for another."""

import os
from weakref import finalize

from pyunwind._core import lib


class Lifetime:
    def __init__(self, pid: int) -> None:
        self._handle: int = lib.pu_memory_handle_open(pid) if 0 < pid < 2**31 else -1
        self._close = finalize(self, os.close, self._handle) if self._handle >= 0 else None

    def is_over(self) -> bool:
        return bool(lib.pu_memory_handle_is_gone(self._handle))

    def close(self) -> None:
        self._handle = -1
        if self._close:
            self._close()
