"""What the harness knows of each architecture. It comes from capstone and the kernel, never from the walker."""

import platform
import re
from functools import cache
from typing import NamedTuple

import capstone

OTHER, CALL, RETURN, INDIRECT_JUMP, PUSH_FLAGS = range(5)


class Instruction(NamedTuple):
    size: int
    flow: int
    text: str
    shape: str
    """The text without its numbers, and without the registers that mean nothing to a frame."""


class Machine:
    def __init__(self):
        self.capstone = capstone.Cs(*self.mode)
        self.decode = cache(self.decode)

    def decode(self, code):
        for _, size, mnemonic, operands in self.capstone.disasm_lite(code, 0, 1):
            text = f"{mnemonic} {operands}".strip()
            flow = next((flow for flow, pattern in self.flows.items() if re.match(pattern, text)), OTHER)
            return Instruction(size, flow, text, re.sub(self.plain_operands, "_", text))
        return Instruction(4, OTHER, "?", "?")


class X86_64(Machine):
    name, pc, sp, fp, result = "x86_64", "rip", "rsp", "rbp", "rax"
    mode = capstone.CS_ARCH_X86, capstone.CS_MODE_64
    longest = 15
    registers = (
        *("r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx", "rdx", "rsi", "rdi"),
        *("orig_rax", "rip", "cs", "eflags", "rsp"),
    )
    flows = {  # noqa: RUF012
        CALL: r"(bnd |notrack )?call",
        RETURN: r"(bnd |repz )?ret",
        INDIRECT_JUMP: r"(bnd |notrack )?jmp [a-z]",
        PUSH_FLAGS: "pushf",
    }
    plain_operands = r"\b(0x[0-9a-f]+|\d+|[re]?[abcd][xl]|[re]?[sd]il?|r\d+[dwb]?|[xyz]mm\d+)\b"

    def pending_return(self, registers, word):
        """The return address and the caller's sp, at a function's first instruction."""
        return word(registers["rsp"]), registers["rsp"] + 8

    def enters_method(self, previous, instruction, registers):
        """Whether a jump is the interpreter's way to call: through the Method in rbx, with the sender's sp in r13."""
        return instruction.text.startswith("jmp qword ptr [rbx + ") and registers["r13"] == registers["rsp"] + 8

    def saved_pc_slot(self, registers):
        """Where the ucontext keeps the pc, at a signal handler's first instruction."""
        return registers["rdx"] + 168


class AArch64(Machine):
    name, pc, sp, fp, result = "aarch64", "pc", "sp", "x29", "x0"
    mode = capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM
    longest = 4
    registers = (*(f"x{number}" for number in range(31)), "sp", "pc")
    flows = {CALL: r"bl(r\w*)? ", RETURN: "ret", INDIRECT_JUMP: r"br(a\w+)? "}  # noqa: RUF012
    plain_operands = r"\b(0x[0-9a-f]+|\d+|(?!x29|x30)[xwvqdsz]\d+|[xw]zr)\b"

    def pending_return(self, registers, word):
        return registers["x30"], registers["sp"]

    def enters_method(self, previous, instruction, registers):
        """The Method is in x12, and the sender's sp in x13 or, from JDK 20, x19."""
        return previous.text.startswith("ldr x8, [x12, ") and registers["sp"] in (registers["x13"], registers["x19"])

    def saved_pc_slot(self, registers):
        return registers["x2"] + 440


MACHINES = {"x86_64": X86_64(), "aarch64": AArch64()}


def host():
    return MACHINES[platform.machine()]
