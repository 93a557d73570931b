"""`pyunwind explain`: how each frame was unwound, for when a stack looks wrong."""

import argparse
from collections.abc import Iterator

import capstone

from pyunwind._core import ffi, lib
from pyunwind.cli import say
from pyunwind.cli.stacks import DIM, Printer, shown, wants_colour, write_lines
from pyunwind.cli.targets import add_target_arguments, open_target
from pyunwind.errors import NoSuchProcessError
from pyunwind.frames import Frame, Kind, Language, Stack
from pyunwind.process import Process

INSTRUCTIONS_SHOWN = 16
LONGEST_INSTRUCTION = 15
DISASSEMBLERS = {
    "x86_64": (capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    "aarch64": (capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    parser.add_argument("--thread", type=int, metavar="TID", help="explain this thread alone")
    parser.add_argument("--nonblocking", action="store_true", help="never stop a thread, even for a moment")


def is_physical(frame: Frame) -> bool:
    return frame.kind not in (Kind.INLINED, Kind.LABEL, Kind.KERNEL) and frame.language is not Language.PYTHON


def how_unwound(process: Process, frame: Frame, youngest: bool) -> str:
    if frame.kind is Kind.INLINED:
        return "inlined into the next frame, by " + ("the nearest" if frame.approximate else "its") + " debug record"
    if not is_physical(frame) or frame.pc is None or frame.sp is None:
        return "merged in by its stack address"
    # A frame under a signal handler was interrupted too.
    accounts = [lib.pu_explain_rule(process.unwinder.walker.pointer, frame.pc, flag) for flag in (youngest, True)]
    rule = next((account for account in accounts if account.how), None)
    words = f"pc {frame.pc:#x}, sp {frame.sp:#x}: {ffi.string(rule.how).decode() if rule else 'its rule is gone'}"
    if not rule or not rule.base:
        return words
    place = "in the link register" if rule.pc_in_register else f"at {rule.pc_offset:+d}"
    return f"{words} (caller's sp = {ffi.string(rule.base).decode()} + {rule.size}, return address {place})"


def code_ahead(process: Process, address: int) -> Iterator[str]:
    """From the pc on, through jumps, each instruction with the pattern that it matches."""
    arch = process.target.arch
    disassembler = capstone.Cs(*DISASSEMBLERS[arch.name])
    for index in range(INSTRUCTIONS_SHOWN):
        code = process.target.memory.read_some(address, LONGEST_INSTRUCTION)
        account = lib.pu_explain_instruction(arch.table, code, len(code), address)
        if not account.length:
            yield f"   {address:#x}  (no code can be read here)"
            return
        code = code[: account.length]
        text = next(
            (f"{name} {operands}" for _, _, name, operands in disassembler.disasm_lite(code, address)), code.hex(" ")
        )
        pattern = f"; {ffi.string(account.pattern).decode()}" if account.pattern else ""
        yield f"{'  ' if index else '=>'} {address:#x}  {text:44} {pattern}".rstrip()
        if not (address := account.next):
            return


def explained(process: Process, stack: Stack, printer: Printer) -> Iterator[str]:
    top = next(filter(is_physical, stack.frames), None)
    for frame in stack.frames:
        yield printer.frame(shown(frame))
        yield printer.styled(f"        {how_unwound(process, frame, frame is top)}", DIM)
        if frame is top and frame.pc is not None:
            yield from (f"        {line}" for line in code_ahead(process, frame.pc))
    yield from printer.frames((), stack.reason)


def run(arguments: argparse.Namespace) -> None:
    printer = Printer(wants_colour())
    with open_target(arguments) as process:
        if arguments.thread is None:
            dump = process.dump(arguments.nonblocking)
        else:
            chosen = [thread for thread in process.threads() if thread.tid == arguments.thread]
            dump = [(thread, thread.stack(arguments.nonblocking)) for thread in chosen]
        if not dump:
            raise NoSuchProcessError(f"there is no thread {arguments.thread}; choose one of those that dump lists")
        write_lines(
            line
            for thread, stack in dump
            for line in (*printer.heading([thread]), *explained(process, stack, printer), "")
        )
    if not all(stack.complete for _, stack in dump):
        say("to report an incomplete stack, send the file that `pyunwind dump --save FILE` writes")
