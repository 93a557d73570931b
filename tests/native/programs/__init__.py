"""Builds the programs here, and reads the stack of one that waits."""

from pathlib import Path

import pyunwind
from tests.support.build import compile_c
from tests.support.procfs import state_of
from tests.support.workloads import wait_until

FOLDER = Path(__file__).parent
CHAIN = ["inner", "middle", "outer", "main"]
"""Of waiter.c."""
LIBRARY = ("-shared", "-fPIC", "-DAS_LIBRARY")
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def program(stem, *flags, **options):
    return compile_c(FOLDER / f"{stem}.c", *flags, **options)


def plugin(function, size, *flags):
    return program(
        "plugin", "-shared", "-fPIC", f"-DNAME={function}", f"-DSIZE={size}", *flags, name=f"lib{function}.so"
    )


def await_sleep(pid):
    wait_until(lambda: state_of(pid) == "S")


def waiting_stack(pid, process=None):
    await_sleep(pid)
    if process:
        return process.stacks([pid], nonblocking=True)[pid]
    with pyunwind.attach(pid) as attached:
        return waiting_stack(pid, attached)


def names(stack):
    return [frame.name for frame in stack.frames]


def holds_chain(stack, chain=CHAIN):
    found = names(stack)
    return stack.complete and any(found[at : at + len(chain)] == chain for at in range(len(found)))
