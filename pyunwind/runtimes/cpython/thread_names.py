"""The names that `threading` gives its threads, which the kernel never hears of before 3.14."""

import struct
from collections.abc import Iterator
from itertools import islice

from pyunwind._core.memory import Memory, ReadError
from pyunwind.runtimes.cpython.layouts import Layout

MAX_ENTRIES, MAX_ATTRIBUTES = 1 << 16, 256
MAX_NAME_CHARACTERS = 1024
MODULES_OFFSETS = {10: 856, 11: 888, 12: 944}
MODULES_PLACES = {13: 11, 14: 12}
"""In `_Py_DebugOffsets`, in words."""


class Objects:
    """Just enough of dicts, instances, strings and numbers. The program runs on, so any of it may be garbage."""

    def __init__(self, memory: Memory, minor: int, layout: Layout) -> None:
        self._memory = memory
        self._minor = minor
        self._layout = layout
        self._body = layout["object_type"] + 8
        """Where the header ends. It is 16 bytes longer without the GIL."""
        self._texts: dict[int, str] = {}

    def text(self, address: int) -> str:
        if address not in self._texts:
            layout = self._layout
            head = self._memory.read(address, layout["string_ascii_data"])
            length = min(struct.unpack_from("<Q", head, layout["string_length"])[0], MAX_NAME_CHARACTERS)
            state = struct.unpack_from("<I", head, layout["string_state"])[0] >> layout["string_kind_shift"]
            width, is_compact, is_ascii = state & 7, state & 8, state & 16
            start = address + layout["string_ascii_data" if is_ascii else "string_compact_data"]
            codec = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}.get(width) if is_compact else None
            self._texts[address] = self._memory.read(start, length * width).decode(codec, "replace") if codec else ""
        return self._texts[address]

    def small_number(self, address: int) -> int:
        return self._memory.number(address + self._body + 8, 4)

    def module_dict(self, module: int) -> int:
        return self._memory.number(module + self._body)

    def items(self, dictionary: int) -> Iterator[tuple[int, int]]:
        keys, values = struct.unpack("<QQ", self._memory.read(dictionary + self._body + 16, 16))
        return self._entries(keys, values)

    def find(self, dictionary: int, name: str) -> int:
        return next((value for key, value in self.items(dictionary) if self.text(key) == name), 0)

    def attributes(self, instance: int) -> dict[str, int]:
        return {self.text(key): value for key, value in islice(self._attribute_items(instance), MAX_ATTRIBUTES)}

    def _attribute_items(self, instance: int) -> Iterator[tuple[int, int]]:
        """From 3.11 an instance has no dict until one is asked for, only values for its class's keys."""
        word, longer_header = self._memory.number, self._body - 16
        kind = word(instance + self._layout["object_type"])
        if self._minor == 10:
            return self.items(word(instance + word(kind + 288)))
        dictionary = word(instance - (8 if longer_header else 24))
        if dictionary and not dictionary & 1:
            return self.items(dictionary)
        values = word(instance - 32) if self._minor == 11 else dictionary + 1 if dictionary else instance + self._body
        return self._entries(word(kind + (872 if self._minor == 11 else 880) + longer_header), values)

    def _entries(self, keys: int, values: int) -> Iterator[tuple[int, int]]:
        head = self._memory.read(keys, 40)
        if self._minor == 10:
            size, count = struct.unpack_from("<Q16xQ", head, 8)
            start, words_each = keys + 40 + size * (1 if size < 1 << 8 else 2 if size < 1 << 16 else 4), 3
        else:
            index_bits, has_only_strings, count = struct.unpack_from("<BB13xQ", head, 9)
            start, words_each = keys + 32 + (1 << index_bits), 2 if has_only_strings else 3
        words = self._words(start, min(count, MAX_ENTRIES) * words_each)
        names, found = words[words_each - 2 :: words_each], words[words_each - 1 :: words_each]
        if values:
            found = self._words(values + (8 if self._minor >= 13 else 0), len(names))
        return ((key, value) for key, value in zip(names, found, strict=True) if key and value)

    def _words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}Q", self._memory.read(address, 8 * count))


def thread_names(memory: Memory, minor: int, layout: Layout, runtime: int) -> dict[int, str]:
    """By id in the target's PID namespace. Threads that cannot be read just now are left out."""
    objects, names = Objects(memory, minor, layout), {}
    try:
        # The main interpreter follows the head of the list.
        interpreter = memory.number(runtime + layout["runtime_interpreters"] + 8)
        offset = MODULES_OFFSETS.get(minor) or memory.number(runtime + 8 * MODULES_PLACES[minor])
        module = objects.find(memory.number(interpreter + offset), "threading")
        threads = [thread for _, thread in objects.items(objects.find(objects.module_dict(module), "_active"))]
    except ReadError:
        return {}
    for thread in threads:
        try:
            attributes = objects.attributes(thread)
            names[objects.small_number(attributes["_native_id"])] = objects.text(attributes["_name"])
        except (ReadError, KeyError):
            continue
    return {tid: name for tid, name in names.items() if name}
