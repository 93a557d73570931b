"""The committed snapshots, and the functions that record them."""

from importlib import import_module
from pathlib import Path

import pyunwind

FOLDER = Path(__file__).parent
PATHS = sorted(FOLDER.glob("*/*.snapshot"))


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


def recorders():
    """Each tests/*/recorders.py has RECORDERS, from a name like `x86_64/jdk17-threads` to a function of a path."""
    modules = [import_module(f"tests.{path.parent.name}.recorders") for path in FOLDER.parent.glob("*/recorders.py")]
    return {name: record for module in modules for name, record in module.RECORDERS.items()}


def essentials(stack):
    return stack.reason, [(f.name, f.kind, f.line, f.approximate, f.pc, f.sp) for f in stack.frames]


def check_replay(path):
    """Walk every register set again, compare with what was expected of it, and return how many there were."""
    with pyunwind.load(path) as process:
        threads = process.threads()
    assert threads
    for number, thread in enumerate(threads):
        assert essentials(thread.replayed) == essentials(thread.saved.expected), f"register set {number} of {path}"
    return len(threads)
