"""Python's view of an ELF file, which C parses."""

import struct
from typing import Any, NamedTuple

from pyunwind._core import ffi, lib
from pyunwind._core.memory import Memory

ELF_MAGIC = b"\x7fELF"
MAX_UNPACKED_BYTES = 256 << 20
COMPRESSION_HEADER = struct.Struct("<I4xQ8x")
ZLIB = 1


def is_elf(memory: Memory, address: int = 0) -> bool:
    return memory.read_some(address, len(ELF_MAGIC)) == ELF_MAGIC


def memory_of(data: bytes) -> Memory:
    buffer = ffi.from_buffer(data)
    return Memory(lib.pu_memory_create_bytes(buffer, len(data)), buffer)


class Section(NamedTuple):
    memory: Memory
    """It must be kept for as long as C reads the extent."""
    offset: int
    size: int
    address: int = 0

    @property
    def extent(self) -> tuple[Any, int, int]:
        """As a `pu_extent`."""
        return self.memory.pointer, self.offset, self.size

    def read(self, limit: int = MAX_UNPACKED_BYTES) -> bytes:
        return self.memory.read_some(self.offset, min(self.size, limit))


class Elf:
    def __init__(self, pointer: Any, memory: Memory) -> None:
        self.pointer = ffi.gc(pointer, lib.pu_elf_close)
        self.memory = memory
        self.summary = lib.pu_elf_summarize(pointer)
        self.build_id = bytes(self.summary.build_id[0 : self.summary.build_id_size]).hex()
        """In hexadecimal, and empty if it has none."""

    @classmethod
    def open(cls, memory: Memory | None, loaded_at: int = 0) -> "Elf | None":
        """A file, or the image that is loaded at an address. None unless it is 64-bit ELF."""
        pointer = memory and lib.pu_elf_open(memory.pointer, loaded_at)
        return cls(pointer, memory) if memory and pointer else None

    def section(self, name: str, limit: int = MAX_UNPACKED_BYTES) -> Section | None:
        """A compressed section is unpacked, unless it would then be larger than `limit`."""
        found = lib.pu_elf_section(self.pointer, name.encode())
        if not found.bytes.size:
            return None
        section = Section(self.memory, found.bytes.offset, found.bytes.size, found.address)
        if not found.compressed:
            return section
        data = _unpack(section, limit)
        return Section(memory_of(data), 0, len(data), found.address) if data else None

    def dynamic_symbols(self) -> tuple[Section, Section]:
        """The table and its strings."""
        table, strings = extents = ffi.new("pu_extent[2]")
        lib.pu_elf_dynamic_symbols(self.pointer, extents, extents + 1)
        return Section(self.memory, table.offset, table.size), Section(self.memory, strings.offset, strings.size)

    def mini_debug_info(self) -> "Elf | None":
        """The small file of symbols that some distributions pack into a stripped one."""
        section = self.section(".gnu_debugdata")
        if not section:
            return None
        import lzma

        try:
            unpacker = lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=MAX_UNPACKED_BYTES)
            return Elf.open(memory_of(unpacker.decompress(section.read(), MAX_UNPACKED_BYTES)))
        except lzma.LZMAError:
            return None


def _unpack(section: Section, limit: int) -> bytes:
    import zlib

    try:
        method, size = COMPRESSION_HEADER.unpack(section.read(COMPRESSION_HEADER.size))
        if method != ZLIB or not 0 < size <= limit:
            return b""
        return zlib.decompressobj().decompress(memoryview(section.read(limit))[COMPRESSION_HEADER.size :], size)
    except (struct.error, zlib.error):
        return b""
