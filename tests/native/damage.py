"""Damages the parts of a library that pyunwind parses, and then uses all of them."""

import io
import struct
from functools import cache

from elftools.elf.elffile import ELFFile

from pyunwind._core.samples import Sample, walk_samples
from tests.fuzz.edits import EDGES, edit_bytes
from tests.native.files import BASE, COMPILERS, FileTarget
from tests.native.programs import program

SP = 0x7FFE_0000_0000
PROBES = 24
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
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


@cache
def library(number):
    """Its architecture, its bytes, and where its parts lie."""
    arch, flags = BUILDS[number]
    data = program("shapes", "-shared", "-fPIC", "-DAS_LIBRARY", *flags, compiler=COMPILERS[arch]).read_bytes()
    elf = ELFFile(io.BytesIO(data))
    parts = {each.name: [range(each["sh_offset"], each["sh_offset"] + each["sh_size"])] for each in elf.iter_sections()}
    parts["headers"] = [range(64), range(64, 64 + 56 * elf.num_segments()), range(elf["e_shoff"], len(data))]
    return arch, data, parts


def use_damaged(names, choice, edits):
    """The stacks from all over the library's code, over a stack that is full of addresses in it."""
    shift, number = divmod(choice, len(BUILDS))
    arch, original, parts = library(number)
    data, spans = bytearray(original), [span for name in names for span in parts.get(name, ()) if span]
    for where, how, operand in edits:
        where, which = divmod(where, len(spans))
        edit_bytes(data, spans[which][where % len(spans[which])], how, operand, [*EDGES, len(data), spans[which].start])
    target = FileTarget(arch, data)
    code = range(parts[".plt"][0].start, parts[".text"][0].stop, 4 if arch == "aarch64" else 1)
    pcs = [BASE + code[(shift + probe * len(code) // PROBES) % len(code)] for probe in range(PROBES)]
    stack = b"".join(struct.pack("<QQ", SP + 16 * (place + 3), pc) for place, pc in enumerate(pcs * 2))
    known = [dict.fromkeys(target.arch.registers, SP + 64), {}]
    samples = [Sample(1, {**more, target.arch.pc: pc, target.arch.sp: SP}, SP, stack) for pc in pcs for more in known]
    for module in target.modules:
        module.lookup("main"), module.lookup("leaf"), module.symbols("s")
    return walk_samples(target.walker, samples)
