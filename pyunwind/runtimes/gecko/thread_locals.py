"""A library's thread-local block in each thread, by the offsets that glibc publishes for debuggers."""

import struct
from collections.abc import Iterator

from pyunwind.errors import UnsupportedError
from pyunwind.target.base import Target
from pyunwind.target.modules import Module, Modules

MAX_LIST_LENGTH = 65536
UNALLOCATED = (0, 2**64 - 1)
DTV_ENTRY_BYTES = 16
PT_TLS = 7


class ThreadLocals:
    def __init__(self, target: Target, modules: Modules, library: Module) -> None:
        libc = modules.exporting("_thread_db_rtld_global__dl_stack_used")
        if libc is None:
            raise UnsupportedError("Firefox's labels need glibc 2.34 or newer, so only native frames show")
        self._memory = target.memory
        self._libc = libc
        self._library = library
        self._loader = self._memory.number(self._symbol("__nptl_rtld_global"))
        self._lists = [self._loader + self._offset(f"rtld_global__dl_stack_{name}") for name in ("user", "used")]
        self._link, self._tid = self._offset("pthread_list"), self._offset("pthread_tid")
        # On AArch64 the thread pointer, which starts with the vector's address, follows the struct.
        is_inside = target.arch.name == "x86_64"
        self._vector = 8 if is_inside else self._memory.number(self._symbol("_thread_db_sizeof_pthread"), 4)
        self._module_id = 0

    def blocks(self) -> dict[int, int]:
        """By the thread's id in its own PID namespace. A thread that has not touched its block has none."""
        self._module_id = self._module_id or self._find_module_id()
        threads = [link - self._link for head in self._lists for link in self._follow(head, 0)]
        blocks = {self._memory.number(thread + self._tid, 4): self._block(thread) for thread in threads}
        return {tid: block for tid, block in blocks.items() if block not in UNALLOCATED}

    def block_size(self) -> int:
        header = self._memory.read(self._library.start, 64)
        offset, count = struct.unpack_from("<Q16xH", header, 32)
        segments = struct.iter_unpack("<I36xQ8x", self._memory.read(self._library.start + offset, 56 * count))
        return next((int(size) for kind, size in segments if kind == PT_TLS), 0)

    def _symbol(self, name: str) -> int:
        return self._libc.exported(name) or 0

    def _offset(self, field: str) -> int:
        """A field's descriptor is its size, its count and its offset."""
        return self._memory.number(self._symbol(f"_thread_db_{field}") + 8, 4)

    def _follow(self, head: int, next_offset: int) -> Iterator[int]:
        seen = {0, head}
        link = self._memory.number(head + next_offset)
        while link not in seen and len(seen) < MAX_LIST_LENGTH:
            yield link
            seen.add(link)
            link = self._memory.number(link + next_offset)

    def _find_module_id(self) -> int:
        """The loader's list starts with the program. Each link map has its bias first and the next map at 24."""
        maps = self._follow(self._memory.number(self._loader), 24)
        found = next((link for link in maps if self._memory.number(link) == self._library.bias), None)
        return self._memory.number(found + self._offset("link_map_l_tls_modid")) if found else 0

    def _block(self, thread: int) -> int:
        vector = self._memory.number(thread + self._vector)
        length = self._memory.number(vector - DTV_ENTRY_BYTES)
        return self._memory.number(vector + DTV_ENTRY_BYTES * self._module_id) if 0 < self._module_id <= length else 0
