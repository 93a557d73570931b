"""Runs LLVM's demangler within bounds.

A mangled name may refer back to its own parts, so 300 bytes can stand for terabytes, and the demangler cannot be
interrupted. The few names that could grow that much are given to another process, which a timer ends.
"""

import atexit
import marshal
import math
import os
import re
import sys
import threading
from collections import Counter
from contextlib import suppress
from typing import Any

import pycxxfilt

MAX_BYTES_HERE = 1 << 22
MAX_TEXT_LENGTH = 1 << 16
RUST_RECURSION_LIMIT = 500

_SERVER = f"""
import marshal, signal, sys
sys.path.append(sys.argv[1])
import pycxxfilt
signal.signal(signal.SIGPROF, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
while True:
    symbol = marshal.load(sys.stdin.buffer)
    signal.setitimer(signal.ITIMER_PROF, 0.05)
    try:
        text = pycxxfilt.demangle(symbol)[:{MAX_TEXT_LENGTH + 1}]
    except ValueError:
        text = ""
    marshal.dump(text, sys.stdout.buffer)
    sys.stdout.flush()
"""


def _paths_through(references: str, symbol: str) -> int:
    """A part is printed once for each path to it, and a path passes each part only once."""
    return math.prod(1 + uses for uses in Counter(re.findall(f"(?=({references}))", symbol)).values())


def _is_surely_small(symbol: str) -> bool:
    """Most C++ names pass even if each letter that can start a reference doubles them, which is quick to count."""
    is_plain = symbol.startswith("_Z") and "J" not in symbol
    return is_plain and len(symbol) << symbol.count("S") + symbol.count("T") <= MAX_BYTES_HERE


def _most_bytes(symbol: str) -> int:
    """An upper bound that needs no parsing: whatever looks like a reference counts as one."""
    if symbol.startswith("_R"):
        return len(symbol) * _paths_through("B[0-9a-zA-Z]*_", symbol) * RUST_RECURSION_LIMIT
    # What a template parameter stands for depends on its scope, and an expansion repeats for each member of a pack.
    parameters = len(re.findall("T[0-9L]*_", symbol))
    expansions = len(re.findall("Dp|s[pPZ]|f[lrLR]", symbol)) if "J" in symbol else 0
    return math.prod([len(symbol)] * (1 + expansions)) * _paths_through("S[0-9A-Z]*_", symbol) << parameters


class _Server:
    """Started when it is first needed, and again after a name has cost it its life."""

    def __init__(self) -> None:
        self._process: Any = None
        self._lock = threading.Lock()
        atexit.register(self._end)

    def expand(self, symbol: str) -> str:
        with self._lock, suppress(OSError, EOFError):
            try:
                self._process = self._process or self._start()
                marshal.dump(symbol, self._process.stdin)
                self._process.stdin.flush()
                return str(marshal.load(self._process.stdout))
            except BaseException:
                self._end()
                raise
        return ""

    def _start(self) -> Any:
        from subprocess import DEVNULL, PIPE, Popen

        command = [sys.executable, "-I", "-S", "-c", _SERVER, os.path.dirname(pycxxfilt.__path__[0])]
        return Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)

    def _end(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.communicate()


_server = _Server()
os.register_at_fork(after_in_child=_server.__init__)  # type: ignore[misc]


def expand(symbol: str) -> str:
    """The whole text of a C++ or Rust name. Empty if it is malformed, or longer than any real one."""
    is_small = _is_surely_small(symbol) or _most_bytes(symbol) <= MAX_BYTES_HERE
    try:
        text = (pycxxfilt.demangle(symbol) or "") if is_small else _server.expand(symbol)
    except ValueError:
        return ""
    return text if len(text) <= MAX_TEXT_LENGTH else ""
