"""The walker's instruction decoders against capstone, on real code of both architectures."""

import platform
import re
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from pyunwind._core import ffi, lib
from pyunwind._core.arch import arch_named
from tests.stepping.machines import MACHINES
from tests.stepping.snapshots import moments, stepped_snapshots
from tests.support.runtimes import jdk, missing

FLOWS = {
    "call": r"(bnd |notrack )?call|bl(r\w*)? ",
    "return": r"(bnd |repz )?ret",
    "indirect jump": r"(bnd |notrack )?jmp [a-z]|br(a\w+)? ",
    "jump": r"(bnd )?jmp |b(\.al|\.nv)? ",
    "branch": r"(bnd )?j|loop|b\.|[ct]bn?z ",
    "trap": r"hlt|int3|ud2|brk|dcps|udf",
}
MOVES_SP = re.compile(r"(push|pop)(fq)?( |$)|leave|(add|sub|and|mov|lea) r?sp,|.*\[sp(, #\S+\]!|\], )")
OLDEST_AND_NEWEST = [path for path in stepped_snapshots() if path.stem in ("jdk8-steps", "jdk25-steps")]
CALLS_NEXT = b"\xe8\0\0\0\0"


def compare(arch, code, address):
    """Decodes up to the first bytes that capstone does not know, and returns how many instructions that were."""
    count = 0
    for at, size, mnemonic, operands in MACHINES[arch].capstone.disasm_lite(code, address):
        text, own = f"{mnemonic} {operands}".strip(), code[at - address :][:size]
        account = lib.pu_explain_instruction(arch_named(arch).table, own, size, at)
        pattern = ffi.string(account.pattern).decode() if account.pattern else None
        flow = next((flow for flow, form in FLOWS.items() if re.match(form, text) and own != CALLS_NEXT), None)
        assert (account.length, pattern if pattern in FLOWS else None) == (size, flow), f"{text}: {own.hex()}"
        assert pattern or not MOVES_SP.match(text), f"{text} moves sp"
        if flow == "jump":
            assert account.next == int(operands.lstrip("#"), 0), text
        count += 1
    return count


def compare_text(arch, path, pieces):
    """Evenly spread pieces of a library's code, each starting at a function."""
    with open(path, "rb") as file:
        elf = ELFFile(file)
        text = elf.get_section_by_name(".text")
        code, start = text.data(), text["sh_addr"]
        symbols = elf.get_section_by_name(".dynsym").iter_symbols()
        functions = sorted({(s["st_value"], s["st_size"]) for s in symbols if 0 <= s["st_value"] - start < len(code)})
    chosen = functions[:: max(1, len(functions) // pieces)]
    return sum(compare(arch, code[at - start : at - start + min(size, 1024)], at) for at, size in chosen)


@pytest.mark.parametrize("arch", MACHINES)
def test_decoder_agrees_with_capstone_on_libc(arch):
    folders = [Path(f"/usr/lib/{arch}-linux-gnu"), Path(f"/usr/{arch}-linux-gnu/lib")]
    found = [folder / "libc.so.6" for folder in folders if (folder / "libc.so.6").exists()]
    if not found:
        missing(f"a libc for {arch}")
    assert compare_text(arch, found[0], 600) > 10_000


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the library is x86-64's")
def test_decoder_agrees_with_capstone_on_avx512():
    assert compare_text("x86_64", jdk(25) / "lib/libjsvml.so", 200) > 10_000


@pytest.mark.parametrize("path", OLDEST_AND_NEWEST, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_decoder_agrees_with_capstone_on_generated_code(path):
    arch, count = path.parent.name, 0
    machine = MACHINES[arch]
    for unwinder, thread in moments(path):
        pc = thread.sample.registers[machine.pc]
        code = unwinder.target.memory.read_some(pc, 48)
        # Data may follow an instruction that does not go on to the next.
        for at, size, mnemonic, _ in machine.capstone.disasm_lite(code, pc):
            if re.fullmatch("jmp|ret|hlt|b|br|dcps1|udf", mnemonic):
                code = code[: at + size - pc]
                break
        count += compare(arch, code, pc)
    assert count > 1000
