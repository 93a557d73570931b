"""Recognising generated code in the profiles of other tools, which show it as bare addresses."""

import re
from dataclasses import replace

import numpy as np

from pyunwind.frames import Kind, Language
from pyunwind.tables import KINDS, Calls, trees
from pyunwind.tables.arrays import Column, lookup

ADDRESS = re.compile(r"0x[0-9a-fA-F]{1,16}")
UNKNOWN = "[unknown]"


def bare_addresses(calls: Calls) -> Column:
    """For each frame, the address that serves as its name, or 0. An address in a known library does not count."""
    address = np.array([int(name, 16) if ADDRESS.fullmatch(name) else 0 for name in calls.functions.name], np.uint64)
    address[calls.functions.module != ""] = 0
    found: Column = address[calls.frames.function]
    return found


def with_generated(calls: Calls, address: Column) -> Calls:
    kind = np.where(address != 0, np.uint8(KINDS.index(Kind.GENERATED)), calls.frames.kind)
    return replace(calls, frames=replace(calls.frames, kind=kind, address=address))


def with_gecko_generated(calls: Calls) -> Calls:
    """Gecko's walker leaves a stack address under the root. Unlike JIT code, nothing in a library or in JS calls it."""
    functions, stacks = calls.functions, calls.stacks
    is_code = ((functions.module != "") | (functions.language == Language.JS.value))[calls.stack_functions()]
    is_called = np.zeros(len(calls.frames), bool)
    is_called[stacks.frame[lookup(trees.nearest(stacks.parent, is_code), stacks.parent) >= 0]] = True
    address = bare_addresses(calls)
    # The stray address differs in each process, and would keep the trees of two processes or two runs apart.
    name = functions.name.copy()
    name[calls.frames.function[~is_called & (address != 0)]] = UNKNOWN
    name[name == "0x0"] = UNKNOWN
    return with_generated(replace(calls, functions=replace(functions, name=name)), address * is_called)
