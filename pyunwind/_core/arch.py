"""Architectures by name, and registers by the kernel's names."""

from collections.abc import Mapping
from functools import cache
from operator import itemgetter
from typing import Any

from pyunwind._core import ffi, lib
from pyunwind.errors import UnsupportedError, UsageError

IDS = {"x86_64": lib.PU_X86_64, "aarch64": lib.PU_AARCH64}


class Arch:
    def __init__(self, name: str) -> None:
        self.name = name
        self.id: int = IDS[name]
        self.table = lib.pu_arch_get(self.id)
        self.registers: list[str] = [
            ffi.string(text).decode() for text in self.table.register_names[0 : self.table.register_count]
        ]
        """By DWARF number."""
        self.pc: str = ffi.string(self.table.pc_name).decode()
        self.sp: str = self.registers[self.table.sp]
        self._all_values = itemgetter(*self.registers)

    def pack(self, registers: Mapping[str, int], into: Any) -> None:
        """Fill a `pu_registers`. Registers that are left out count as unknown, and other names are ignored."""
        if self.pc not in registers or self.sp not in registers:
            raise UsageError(f"an {self.name} walk needs the registers {self.pc!r} and {self.sp!r}; pass both")
        into.pc = registers[self.pc] % 2**64
        try:
            into.values = self._all_values(registers)
            into.known = 2 ** len(self.registers) - 1
        except (KeyError, OverflowError):
            into.values = [registers.get(name, 0) % 2**64 for name in self.registers]
            into.known = sum(1 << number for number, name in enumerate(self.registers) if name in registers)

    def unpack(self, registers: Any) -> dict[str, int]:
        known = registers.known | 1 << self.table.sp
        values = {name: registers.values[number] for number, name in enumerate(self.registers) if known >> number & 1}
        return {self.pc: registers.pc, **values}


@cache
def arch_named(name: str) -> Arch:
    if name not in IDS:
        raise UnsupportedError(f"the architecture {name} is not supported; pyunwind reads x86_64 and aarch64")
    return Arch(name)
