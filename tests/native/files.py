"""An ELF file posing as a process, so that any of its addresses can be walked on any machine."""

from elftools.elf.elffile import ELFFile

from pyunwind._core.arch import arch_named
from pyunwind._core.walker import Walker
from pyunwind.target.base import Mapping, Target
from pyunwind.target.core import Piece, pieced_together
from pyunwind.target.elf import memory_of
from pyunwind.target.modules import Modules

BASE = 0x7F00_0000_0000
SP = 0x7FFE_0000_0000
COMPILERS = {"x86_64": "gcc", "aarch64": "aarch64-linux-gnu-gcc"}


def addresses_in(path):
    with open(path, "rb") as file:
        return {
            symbol.name: symbol["st_value"] for symbol in ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        }


def loaded(data, segments):
    """A memory of pieces of the data. Each is an address, a size and an offset."""
    file = memory_of(bytes(data))
    return pieced_together(Piece(address, size, file, offset) for address, size, offset in segments)


def make_huge(path):
    with open(path, "wb") as file:
        file.truncate(1 << 40)


class FileTarget(Target):
    """The file must be a library whose code lies at the address of its offset, as it does with GNU ld."""

    pid = 1

    def __init__(self, arch, data, memory=None):
        self.arch, self.memory, self.data = arch_named(arch), memory or memory_of(b""), bytes(data)
        self.code_mask = 2**48 - 1
        self.walker = Walker(self.arch, self.memory, self.code_mask)
        self.modules = Modules(self, self.walker)

    def mappings(self):
        return [Mapping(BASE, BASE + len(self.data), 0, "r-xp", "/file")]

    def open_mapped(self, mapping):
        return memory_of(self.data)

    def open_path(self, path):
        return None

    def thread_ids(self):
        return {1: 1}
