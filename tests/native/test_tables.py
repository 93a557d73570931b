"""Call frame information and line tables, against pyelftools."""

import io
import struct
import subprocess
from pathlib import Path

import pytest
from elftools.dwarf.callframe import FDE
from elftools.elf.elffile import ELFFile

from pyunwind._core.samples import Sample, walk_samples
from pyunwind.frames import Reason
from pyunwind.target.elf import Elf, memory_of
from pyunwind.target.symbols.lines import Lines
from tests.native.files import BASE, COMPILERS, SP, FileTarget
from tests.native.programs import LIBRARY, NO_TABLES, program

LARGEST_FRAME = 1 << 17
SIGNATURE = 0x2A << 48
GNU_ARGS_SIZE = 0x2E


def rows_of(data, every=1):
    """Each row with the first and last address that it holds for, and the column of the return address."""
    dwarf = ELFFile(io.BytesIO(data)).get_dwarf_info()
    entries = [
        *(dwarf.EH_CFI_entries() if dwarf.has_EH_CFI() else ()),
        *(dwarf.CFI_entries() if dwarf.has_CFI() else ()),
    ]
    for fde in [entry for entry in entries if isinstance(entry, FDE)][::every]:
        # pyelftools cannot decode this instruction, which bears on exceptions only.
        fde.instructions = [each for each in fde.instructions if each.opcode != GNU_ARGS_SIZE]
        table = fde.get_decoded().table
        ends = [row["pc"] for row in table[1:]] + [fde["initial_location"] + fde["address_range"]]
        for row, end in zip(table, ends, strict=True):
            if row["pc"] < end:
                yield row, row["pc"], end - 1, fde.cie["return_address_register"]


def rule_kind(row, column):
    return row[column].type if column in row else "SAME_VALUE"


class Scene:
    """Lays a stack out as a row says. Its caller goes by fp, so the frame after that shows the fp that was restored."""

    def __init__(self, target, rows):
        self.arch, self.fp = target.arch, target.arch.table.fp
        self.signature = SIGNATURE if self.arch.name == "aarch64" else 0
        self.caller_row, first, _, self.caller_column = next(
            found for found in rows if found[0]["cfa"].reg == self.fp and rule_kind(found[0], self.fp) == "OFFSET"
        )
        self.caller_pc = BASE + first + 1

    def _place(self, row, column, value, cfa, registers, stack):
        rule = row.get(column)
        if rule_kind(row, column) == "OFFSET" and cfa + rule.arg >= SP:
            struct.pack_into("<Q", stack, cfa + rule.arg - SP, value)
        else:
            registers[self.arch.registers[rule.arg if rule_kind(row, column) == "REGISTER" else column]] = value

    def sample(self, row, address, column):
        """The sample, and the pc and sp of its second and third frame."""
        registers = {self.arch.pc: BASE + address, self.arch.sp: SP}
        cfa = registers.setdefault(self.arch.registers[row["cfa"].reg], SP + 4096) + row["cfa"].offset
        caller_fp = cfa + 512
        last_sp = caller_fp + self.caller_row["cfa"].offset
        stack = bytearray(last_sp - SP)
        self._place(row, column, self.caller_pc | self.signature, cfa, registers, stack)
        self._place(row, self.fp, caller_fp, cfa, registers, stack)
        self._place(self.caller_row, self.caller_column, self.caller_pc, last_sp, registers, stack)
        return Sample(1, registers, SP, bytes(stack)), [(self.caller_pc, cfa), (self.caller_pc, last_sp)]


def check_rows(arch, data, every=1, walked=None):
    """How many rows agreed. Expressions are left to the tests that step a program."""
    target, rows, count = FileTarget(arch, walked or data), list(rows_of(data, every)), 0
    scene = Scene(target, rows)
    for row, first, last, column in rows:
        kinds = {rule_kind(row, column), rule_kind(row, scene.fp)}
        if row["cfa"].expr or not 0 <= row["cfa"].offset < LARGEST_FRAME or any("EXPRESSION" in kind for kind in kinds):
            continue
        for address in (first, last):
            if rule_kind(row, column) == "UNDEFINED":
                [stack] = walk_samples(target.walker, [Sample(1, {scene.arch.pc: BASE + address, scene.arch.sp: SP})])
                assert (len(stack.frames), stack.reason) == (1, Reason.ROOT)
            elif rule_kind(row, target.arch.table.sp) == "SAME_VALUE":
                sample, expected = scene.sample(row, address, column)
                [stack] = walk_samples(target.walker, [sample])
                assert [(frame.pc, frame.sp) for frame in stack.frames[1:3]] == expected, (hex(address), row)
        count += 1
    return count


@pytest.mark.parametrize("arch", COMPILERS)
def test_the_c_librarys_rows_agree_with_pyelftools(arch):
    path = subprocess.check_output([COMPILERS[arch], "-print-file-name=libc.so.6"], text=True).strip()
    assert check_rows(arch, Path(path).read_bytes(), every=3) > 4000


@pytest.mark.parametrize("arch", COMPILERS)
@pytest.mark.parametrize(
    "flags",
    [
        ["-Wl,--no-eh-frame-hdr"],
        [*NO_TABLES, "-Wa,--gdwarf-cie-version=4"],
    ],
    ids=["no_header", "debug_frame"],
)
def test_other_forms_of_table_agree_with_pyelftools(arch, flags):
    signing = ["-mbranch-protection=standard"] if arch == "aarch64" else []
    data = program("shapes", *LIBRARY, *flags, *signing, compiler=COMPILERS[arch]).read_bytes()
    assert check_rows(arch, data) > 50


@pytest.mark.parametrize("arch", COMPILERS)
def test_a_header_without_its_sorted_table_still_leads_to_the_entries(arch):
    data = program("shapes", *LIBRARY, compiler=COMPILERS[arch]).read_bytes()
    at = ELFFile(io.BytesIO(data)).get_section_by_name(".eh_frame_hdr")["sh_offset"]
    assert check_rows(arch, data, walked=data[: at + 2] + b"\xff\xff" + data[at + 4 :]) > 50


@pytest.mark.parametrize("arch", COMPILERS)
@pytest.mark.parametrize("version", [3, 5])
def test_every_line_agrees_with_pyelftools(arch, version):
    data = program("shapes", *LIBRARY, f"-gdwarf-{version}", compiler=COMPILERS[arch]).read_bytes()
    elf, lines = ELFFile(io.BytesIO(data)), Lines(Elf.open(memory_of(data)))
    dwarf = elf.get_dwarf_info()
    [unit] = dwarf.iter_CUs()
    states = [entry.state for entry in dwarf.line_program_for_CU(unit).get_entries() if entry.state]
    expected = {state.address: state.line for state in states if not state.end_sequence}
    symbols = elf.get_section_by_name(".symtab").iter_symbols()
    bodies = [range(symbol["st_value"], symbol["st_value"] + symbol["st_size"]) for symbol in symbols]
    found = {at: lines.find(body.start, at)[1] for body in bodies for at in expected if at in body}
    assert len(found) > 100 and found.items() <= expected.items()
