"""Damages the parts of a library that pyunwind parses, and then uses all of them."""

import io
import struct
from functools import cache
from itertools import cycle
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from pyunwind._core.samples import Sample, walk_samples
from tests.fuzz.edits import EDGES, edit_bytes, place_in
from tests.native.files import BASE, COMPILERS, SP, FileTarget, loaded
from tests.native.programs import LIBRARY, NO_TABLES, program

BUILDS = [
    (arch, flags) for arch in COMPILERS for flags in [(), (*NO_TABLES, "-gdwarf-4", "-Wl,--hash-style=sysv"), ("-gz",)]
]
ELF_PARTS = (
    "headers",
    ".note.gnu.build-id",
    ".dynamic",
    ".gnu.hash",
    ".hash",
    ".dynsym",
    ".dynstr",
    ".symtab",
    ".strtab",
    ".shstrtab",
    ".debug_line",
    ".debug_line_str",
)
CFI_PARTS = (".eh_frame_hdr", ".eh_frame", ".debug_frame", ".text", ".plt")


class Library(NamedTuple):
    arch: str
    data: bytes
    parts: dict[str, list[range]]
    segments: list[tuple[int, int, int]]
    """Address, size and offset."""
    code: range


@cache
def library(number):
    arch, flags = BUILDS[number]
    data = program("shapes", *LIBRARY, *flags, compiler=COMPILERS[arch]).read_bytes()
    elf = ELFFile(io.BytesIO(data))
    parts = {each.name: [range(each["sh_offset"], each["sh_offset"] + each["sh_size"])] for each in elf.iter_sections()}
    parts["headers"] = [range(64), range(64, 64 + 56 * elf.num_segments()), range(elf["e_shoff"], len(data))]
    segments = [(BASE + each["p_vaddr"], each["p_filesz"], each["p_offset"]) for each in elf.iter_segments("PT_LOAD")]
    code = range(BASE + parts[".plt"][0].start, BASE + parts[".text"][0].stop, 4 if arch == "aarch64" else 1)
    return Library(arch, data, parts, segments, code)


class DeletedFile(FileTarget):
    """Only the loaded image is left."""

    def __init__(self, arch, data, segments):
        super().__init__(arch, data, loaded(data, segments))

    def open_mapped(self, mapping):
        return None


class NamelessFile(FileTarget):
    def recall(self, key, compute):
        return None


def damaged(built, names, edits):
    data, spans = bytearray(built.data), [span for name in names for span in built.parts.get(name, ()) if span]
    for where, how, operand in edits:
        edit_bytes(data, place_in(spans, where), how, operand, [*EDGES, len(data), spans[where % len(spans)].start])
    return data


def walk_all_over(target, code, shift, count):
    """Stacks from `count` places in the code, over a stack that is full of them. Half know only their pc and sp."""
    pcs = [code[(shift + probe * len(code) // count) % len(code)] for probe in range(count)]
    stack = b"".join(struct.pack("<QQ", SP + 16 * (place + 3), pc) for place, pc in enumerate(pcs * (48 // count)))
    known = cycle([dict.fromkeys(target.arch.registers, SP + 64), {}])
    samples = [Sample(1, {**next(known), target.arch.pc: pc, target.arch.sp: SP}, SP, stack) for pc in pcs]
    return walk_samples(target.walker, samples)


def use_damaged_elf(choice, edits, probes):
    shift, number = divmod(choice, len(BUILDS))
    built = library(number)
    data = damaged(built, ELF_PARTS, edits)
    target = FileTarget(built.arch, data) if (shift + 1) % 4 else DeletedFile(built.arch, data, built.segments)
    for module in target.modules:
        module.lookup("main"), module.lookup("leaf", others=["sa", "main"])
        if shift % 8 == 0:
            module.is_only_called(built.code.start)
    return walk_all_over(target, built.code, shift, probes)


def use_damaged_cfi(choice, edits, probes):
    shift, number = divmod(choice, len(BUILDS))
    built = library(number)
    return walk_all_over(NamelessFile(built.arch, damaged(built, CFI_PARTS, edits)), built.code, shift, probes)
