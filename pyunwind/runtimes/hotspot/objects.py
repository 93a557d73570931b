"""Java classes and objects: enough to read a thread's name and to find the fields of a continuation."""

import struct
from collections.abc import Iterator
from itertools import islice

from pyunwind._core import ffi, lib
from pyunwind.runtimes.hotspot.layout import Layout
from pyunwind.runtimes.hotspot.vmstructs import VMStructs

MAX_LIST_LENGTH = 1 << 17
MAX_HIERARCHY_DEPTH = 256
MAX_STRING_BYTES = 1 << 14
OPTIONAL_FIELD_FLAGS = ("initialized", "generic", "contended")


def encoding_of(vm: VMStructs, what: str, part: str, old_name: str) -> int:
    return vm.static(f"{what}::{part}", f"{what}::{old_name}.{part}", f"Universe::{old_name}.{part}")


def colours(vm: VMStructs, arch: str) -> Layout:
    if not vm.is_on("UseZGC"):
        return {}
    table = vm.static("ZGlobalsForVMStructs::_instance_p")
    if vm.has("ZGlobalsForVMStructs::_ZAddressBadMask"):
        return {"bad_colours_pointer": vm.read(table, "ZGlobalsForVMStructs::_ZAddressBadMask")}
    if vm.has("XGlobalsForVMStructs::_instance_p") and not vm.is_on("ZGenerational"):
        table = vm.static("XGlobalsForVMStructs::_instance_p")
        return {"bad_colours_pointer": vm.read(table, "XGlobalsForVMStructs::_XAddressBadMask")}
    return {
        "bad_colours_pointer": vm.read(table, "ZGlobalsForVMStructs::_ZPointerLoadBadMask"),
        "colour_shift_pointer": vm.read(table, "ZGlobalsForVMStructs::_ZPointerLoadShift"),
        "address_follows_colour": arch == "x86_64",
    }


def object_layout(vm: VMStructs, arch: str) -> Layout:
    return {
        "narrow_references": vm.is_on("UseCompressedOops"),
        "narrow_classes": vm.is_on("UseCompressedClassPointers"),
        "compact_headers": vm.is_on("UseCompactObjectHeaders"),
        "forwards_in_header": vm.is_on("UseShenandoahGC"),
        "reference_base": encoding_of(vm, "CompressedOops", "_base", "_narrow_oop"),
        "reference_shift": encoding_of(vm, "CompressedOops", "_shift", "_narrow_oop") % 64,
        "class_base": encoding_of(vm, "CompressedKlassPointers", "_base", "_narrow_klass"),
        "class_shift": encoding_of(vm, "CompressedKlassPointers", "_shift", "_narrow_klass") % 64,
        **colours(vm, arch),
    }


class Objects:
    def __init__(self, vm: VMStructs, arch: str) -> None:
        self.vm = vm
        self.layout = object_layout(vm, arch)
        self._layout = ffi.new("pu_hotspot_object_layout *", self.layout)
        self._fields: dict[int, dict[str, int]] = {}
        self._class_names: dict[int, str] = {}

    def reference(self, address: int, in_root: bool = False) -> int:
        return int(lib.pu_hotspot_reference(self._layout, self.vm.memory.pointer, address % 2**64, in_root))

    def class_of(self, java_object: int) -> int:
        return int(lib.pu_hotspot_class_of(self._layout, self.vm.memory.pointer, java_object))

    def symbol(self, address: int) -> str:
        length = min(self.vm.read(address, "Symbol::_length"), MAX_STRING_BYTES)
        return self.vm.memory.read(address + self.vm.offset("Symbol::_body"), length).decode(errors="replace")

    def pool_symbol(self, pool: int, index: int) -> str:
        return self.symbol(self.vm.memory.number(pool + self.vm.size("ConstantPool") + 8 * index))

    def class_name(self, java_class: int) -> str:
        if java_class not in self._class_names:
            self._class_names[java_class] = self.symbol(self.vm.read(java_class, "Klass::_name"))
        return self._class_names[java_class]

    def linked(self, first: int, link: str, most: int = MAX_LIST_LENGTH) -> Iterator[int]:
        for _ in range(most):
            if not first:
                return
            yield first
            first = self.vm.read(first, link)

    def fields_as(self, java_object: int, class_name: str) -> dict[str, int]:
        """The offsets of the fields that a class declares. Empty unless the object is one of its instances."""
        for java_class in self.linked(self.class_of(java_object), "Klass::_super", MAX_HIERARCHY_DEPTH):
            if self.class_name(java_class) == class_name:
                return self.fields(java_class)
        return {}

    def fields(self, java_class: int) -> dict[str, int]:
        if java_class not in self._fields:
            pool = self.vm.read(java_class, "InstanceKlass::_constants")
            rows = self._streamed_fields if self.vm.has("InstanceKlass::_fieldinfo_stream") else self._packed_fields
            self._fields[java_class] = {self.pool_symbol(pool, name): offset for name, offset in rows(java_class)}
        return self._fields[java_class]

    def _array(self, address: int, item_type: str, item_size: int) -> bytes:
        length = min(self.vm.read(address, "Array<int>::_length"), MAX_LIST_LENGTH)
        return self.vm.memory.read(address + self.vm.offset(f"Array<{item_type}>::_data"), length * item_size)

    def _packed_fields(self, java_class: int) -> Iterator[tuple[int, int]]:
        vm = self.vm
        data = self._array(vm.read(java_class, "InstanceKlass::_fields"), "u2", 2)
        slots, width = struct.unpack(f"<{len(data) // 2}H", data), max(vm.constant("FieldInfo::field_slots"), 1)
        columns = [vm.constant(f"FieldInfo::{name}_offset") for name in ("name_index", "low_packed", "high_packed")]
        rows = zip(*(slots[column::width] for column in columns), strict=False)
        for name, low, high in islice(rows, vm.read(java_class, "InstanceKlass::_java_fields_count")):
            yield name, (high << 16 | low) >> vm.constant("FIELDINFO_TAG_SIZE") % 32

    def _streamed_fields(self, java_class: int) -> Iterator[tuple[int, int]]:
        data = self._array(self.vm.read(java_class, "InstanceKlass::_fieldinfo_stream"), "u1", 1)
        values = ffi.new("uint32_t[]", len(data))
        numbers = iter(values[0 : lib.pu_hotspot_numbers(data, len(data), values)])
        optional = [self.vm.constant(f"FieldInfo::FieldFlags::_ff_{name}") % 32 for name in OPTIONAL_FIELD_FLAGS]
        declared, _injected = next(numbers, 0), next(numbers, 0)
        for name, _, offset, _, flags in islice(zip(*[numbers] * 5, strict=False), declared):
            yield name, offset
            for bit in optional:
                if flags >> bit & 1:
                    next(numbers, 0)

    def string(self, java_object: int) -> str | None:
        """A String, or the char[] that early JDKs name their threads with."""
        fields = self.fields_as(java_object, "java/lang/String")
        array = self.reference(java_object + fields["value"]) if "value" in fields else java_object
        array_class = self.class_of(array)
        if not array_class or self.class_name(array_class) not in ("[B", "[C"):
            return None
        memory = self.vm.memory
        length_at = 8 if self.layout["compact_headers"] else 12 if self.layout["narrow_classes"] else 16
        # An array class's layout helper holds the size of the header and the logarithm of an element's size.
        helper = self.vm.read(array_class, "Klass::_layout_helper")
        size = min(memory.number(array + length_at, 4) << (helper & 1), MAX_STRING_BYTES)
        is_latin1 = "coder" in fields and not memory.number(java_object + fields["coder"], 1)
        return memory.read(array + (helper >> 16 & 0xFF), size).decode(
            "latin-1" if is_latin1 else "utf-16-le", "replace"
        )
