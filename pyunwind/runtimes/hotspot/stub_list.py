"""Finds the list that names HotSpot's intrinsics, also in a libjvm that has no symbols."""

import struct

from pyunwind.runtimes.hotspot.layout import Layout
from pyunwind.runtimes.hotspot.variables import Variable
from pyunwind.target.base import Target
from pyunwind.target.modules import Module

MAX_DATA_BYTES = 1 << 24


def find_stub_list(target: Target, module: Module, layout: Layout) -> int:
    """The address of its head, or 0. No other variable points to a name in libjvm beside bounds in the code cache."""
    if address := Variable.STUB_LIST.address_in(module):
        return address
    description = struct.Struct(f"<{layout['stub_name']}xQ{layout['stub_bounds'] - layout['stub_name'] - 8}xQQ")
    heaps = [range(heap["start"], heap["end"]) for heap in layout["code"]["heaps"]]
    library = range(module.start, module.end)

    def describes_stub(address: int) -> bool:
        data = target.memory.peek(address, description.size)
        name, start, end = description.unpack(data) if len(data) == description.size else (0, 0, 0)
        return name in library and any(start in heap and start < end <= heap.stop for heap in heaps)

    for mapping in target.mappings():
        # Variables that start as zero lie in an anonymous mapping right after the file's.
        if mapping.permissions[1] == "w" and module.start < mapping.start <= module.end:
            data = target.memory.peek(mapping.start, min(mapping.end - mapping.start, MAX_DATA_BYTES))
            for index, word in enumerate(memoryview(data)[: len(data) & ~7].cast("Q")):
                if 1 << 16 < word < 1 << 48 and word % 8 == 0 and word not in library and describes_stub(word):
                    return mapping.start + 8 * index
    return 0
