"""The tables in which HotSpot describes its own structs, for debuggers."""

import struct
import weakref
from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import NamedTuple

from pyunwind._core.memory import Memory
from pyunwind.errors import UnsupportedError
from pyunwind.target.modules import Module

MAX_TABLE_BYTES = 1 << 20
PAGE_BYTES = 4096


class NotStartedError(Exception):
    """The JVM has not got far enough to say."""


class Member(NamedTuple):
    type_name_at: int
    is_static: bool
    offset: int
    address: int


def not_understood(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"this JVM does not describe {what}, so only its native frames are shown; "
        "use HotSpot from JDK 8 to 25, or report it with a snapshot from `pyunwind dump --save`"
    )


class Texts:
    """C strings, read a page at a time: the tables point to thousands, close together."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._pages: dict[int, bytes] = {0: b""}  # A null pointer is no text.

    def at(self, address: int) -> str:
        page, offset = divmod(address, PAGE_BYTES)
        data = self._pages.get(page)
        if data is None:
            start = page * PAGE_BYTES
            data = self._pages[page] = self._memory.read_some(start, PAGE_BYTES + 256) or self._memory.read(start, 1)
        return data[offset : data.find(b"\0", offset)].decode("latin-1")


class VMStructs:
    """Names are written `Type::_field`. Where several are given, the first that exists is used."""

    def __init__(self, memory: Memory, module: Module) -> None:
        self.memory = memory
        self._module = module
        self._texts = Texts(memory)
        # Bound methods would make a cycle, which keeps the module and its symbols until the next garbage collection.
        this = weakref.proxy(self)
        self.type_of, self.width = cache(partial(VMStructs._type_of, this)), cache(partial(VMStructs._width, this))
        text = self._texts.at
        columns = {"TypeName": "Q", "FieldName": "Q", "TypeString": "Q", "IsStatic": "i", "Offset": "Q", "Address": "Q"}
        self._members = {
            f"{text(owner)}::{text(name)}": Member(type_name, bool(is_static), offset, address)
            for owner, name, type_name, is_static, offset, address in self._rows("Struct", columns)
        }
        self._sizes = {text(name): size for name, size in self._rows("Type", {"TypeName": "Q", "Size": "Q"})}
        self._constants = {text(name): value for name, value in self._rows("IntConstant", {"Name": "Q", "Value": "i"})}

    def _exported(self, symbol: str) -> int:
        address = self._module.lookup(symbol)
        if address is None:
            raise not_understood(symbol)
        return self.memory.number(address)

    def _rows(self, table: str, columns: dict[str, str]) -> Iterator[tuple[int, ...]]:
        # The stride is zero until the library is relocated and its tables are filled, so it is read first.
        stride, start = self._exported(f"gHotSpotVM{table}EntryArrayStride"), self._exported(f"gHotSpotVM{table}s")
        if not start or not stride:
            raise NotStartedError
        layout = "<"
        for column, code in columns.items():
            gap = self._exported(f"gHotSpotVM{table}Entry{column}Offset") - struct.calcsize(layout)
            if not 0 <= gap < stride <= PAGE_BYTES:
                raise not_understood(f"the column {column} of its {table} table")
            layout += f"{gap}x{code}"
        if struct.calcsize(layout) > stride:
            raise not_understood(f"the rows of its {table} table")
        row_format = struct.Struct(f"{layout}{stride - struct.calcsize(layout)}x")
        piece = PAGE_BYTES // stride * stride
        for at in range(start, start + MAX_TABLE_BYTES, piece):
            data = self.memory.read_some(at, piece)
            for row in row_format.iter_unpack(data[: len(data) // stride * stride]):
                if not row[0]:
                    return
                yield row
            if len(data) < piece:
                break
        raise not_understood(f"the end of its {table} table")

    def has(self, *names: str) -> bool:
        return any(name in self._members for name in names)

    def _member(self, names: tuple[str, ...]) -> Member:
        for name in names:
            if name in self._members:
                return self._members[name]
        raise not_understood(f"the field {names[0]}")

    def offset(self, *names: str) -> int:
        return self._member(names).offset

    def address(self, *names: str) -> int:
        """Of a static field."""
        return self._member(names).address

    def _width(self, *names: str) -> int:
        type_name = self.type_of(*names)
        size = 8 if type_name.endswith("*") else self.size(type_name)
        if size not in (1, 2, 4, 8):
            raise not_understood(f"the type of {names[0]}")
        return size

    def _type_of(self, *names: str) -> str:
        return self._texts.at(self._member(names).type_name_at).removeprefix("volatile ").removeprefix("const ")

    def size(self, *type_names: str) -> int:
        for name in type_names:
            if name in self._sizes:
                return self._sizes[name]
        raise not_understood(f"the type {type_names[0]}")

    def constant(self, *names: str, default: int | None = None) -> int:
        value = next((self._constants[name] for name in names if name in self._constants), default)
        if value is None:
            raise not_understood(f"the constant {names[0]}")
        return value

    def read(self, base: int, *names: str) -> int:
        """A field of the struct at `base`."""
        return self.memory.number(base + self.offset(*names), self.width(*names))

    def static(self, *names: str) -> int:
        return self.memory.number(self.address(*names), self.width(*names))

    @cached_property
    def _flags(self) -> dict[str, int]:
        owner = "JVMFlag" if self.has("JVMFlag::flags") else "Flag"
        stride, count = self.size(owner), self.static(f"{owner}::numFlags")
        name, value = self.offset(f"{owner}::_name"), self.offset(f"{owner}::_addr")
        if not max(name, value) + 8 <= stride or stride * count > MAX_TABLE_BYTES:
            raise not_understood("its flags")
        data = self.memory.read(self.static(f"{owner}::flags"), stride * count)
        word = struct.Struct("<Q").unpack_from
        return {
            self._texts.at(word(data, at + name)[0]): word(data, at + value)[0] for at in range(0, len(data), stride)
        }

    def is_on(self, flag: str) -> bool:
        """Whether a -XX flag exists and is set."""
        return flag in self._flags and bool(self.memory.number(self._flags[flag], 1))
