"""Where hooks ask for their rings. csrc/preload/channel.c is the other end."""

import os
import secrets
import selectors
import socket
import struct
from collections.abc import Iterator

from pyunwind._core import lib
from pyunwind.allocations.hooks import preload_for
from pyunwind.errors import UsageError

DEFAULT_INTERVAL, MAX_INTERVAL = 512 << 10, 1 << 40
CREDENTIALS = struct.Struct("i8x")
MAX_SILENT_CALLERS = 256


class Channel:
    """Its sockets are abstract, so that nothing is left behind. Anybody can call them, so a hook must show a token."""

    def __init__(self, program: str, interval: int | None, subprocesses: bool) -> None:
        interval = DEFAULT_INTERVAL if interval is None else interval
        if not 0 <= interval <= MAX_INTERVAL:
            raise UsageError(f"cannot sample every {interval} bytes; give an --interval from 0 to {MAX_INTERVAL}")
        self.interval, self.subprocesses = interval, subprocesses
        name, self._token = (secrets.token_hex(lib.PU_TOKEN_BYTES // 2) for _ in range(2))
        settings = f"{name}:{self._token}:{os.getpid()}:{os.geteuid()}:{interval}:{subprocesses:d}"
        self.environment = {"LD_PRELOAD": preload_for(program), "PYUNWIND_ALLOC": settings}
        """What the command needs added to its environment."""
        self._selector = selectors.DefaultSelector()
        self._listener = self._bound(name, socket.SOCK_SEQPACKET)
        self._listener.listen(socket.SOMAXCONN)
        self._doorbell = self._bound(name, socket.SOCK_DGRAM)
        self._callers: list[socket.socket] = []

    def _bound(self, name: str, kind: int) -> socket.socket:
        bound = socket.socket(socket.AF_UNIX, kind | socket.SOCK_NONBLOCK)
        bound.bind(f"\0{name}")
        self._selector.register(bound, selectors.EVENT_READ)
        return bound

    def wait(self, timeout: float) -> Iterator[tuple[int, socket.socket]]:
        """Wait for a hook to want something. Gives the pid and connection of each that asks for a ring."""
        ready = [key.fileobj for key, _ in self._selector.select(timeout)]
        if self._doorbell in ready:
            self._doorbell.recv(1)
        for caller in [caller for caller in self._callers if caller in ready]:
            with self._dismissed(caller):
                if self._shows_token(caller):
                    credentials = caller.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size)
                    yield CREDENTIALS.unpack(credentials)[0], caller
        if self._listener in ready:
            self._accept()

    def _accept(self) -> None:
        caller, _ = self._listener.accept()
        self._selector.register(caller, selectors.EVENT_READ)
        self._callers.append(caller)
        if len(self._callers) > MAX_SILENT_CALLERS:
            self._dismissed(self._callers[0]).close()

    def _dismissed(self, caller: socket.socket) -> socket.socket:
        self._selector.unregister(caller)
        self._callers.remove(caller)
        return caller

    def _shows_token(self, caller: socket.socket) -> bool:
        try:
            return secrets.compare_digest(caller.recv(lib.PU_TOKEN_BYTES), self._token.encode())
        except ConnectionError:
            return False

    def close(self) -> None:
        self._selector.close()
        for each in (self._listener, self._doorbell, *self._callers):
            each.close()
