"""Python's view of a C memory: for describing a target, never for walking it."""

from typing import Any

from pyunwind._core import ffi, lib
from pyunwind.errors import Error


class ReadError(Error):
    """The target has no readable memory at an address."""


def unreadable(address: int) -> ReadError:
    return ReadError(f"cannot read the target's memory at {address:#x}; if it is starting or exiting, try again")


class Memory:
    def __init__(self, pointer: Any, keep_alive: object = None) -> None:
        """Take over a new `pu_memory *`. `keep_alive` is whatever it reads from."""
        self.pointer = ffi.gc(pointer, lib.pu_memory_destroy)
        self._keep_alive = keep_alive

    def read_some(self, address: int, size: int) -> bytes:
        """The bytes up to the first that cannot be read."""
        buffer = ffi.new("char[]", size)
        return bytes(ffi.buffer(buffer, lib.pu_memory_read_some(self.pointer, address % 2**64, buffer, size)))

    def peek(self, address: int, size: int) -> bytes:
        """The same for a search or a guess: a snapshot need not keep any text that these bytes hold."""
        buffer = ffi.new("char[]", size)
        return bytes(ffi.buffer(buffer, lib.pu_memory_peek(self.pointer, address % 2**64, buffer, size)))

    def read(self, address: int, size: int) -> bytes:
        data = self.read_some(address, size)
        if len(data) < size:
            raise unreadable(address)
        return data

    def number(self, address: int, size: int = 8, signed: bool = False) -> int:
        return int.from_bytes(self.read(address, size), "little", signed=signed)

    def text(self, address: int, limit: int = 256) -> str:
        """A C string, cut off at `limit` bytes."""
        text = ffi.new("char[]", limit + 1)
        if not lib.pu_memory_text(self.pointer, address % 2**64, text, len(text)):
            raise unreadable(address)
        return bytes(ffi.string(text)).decode(errors="replace")
