"""Folders depend one way. Each layer may use only those before it; a unit that is not listed may close no cycle."""

import ast
import re
from graphlib import TopologicalSorter
from itertools import pairwise, product

import pytest

from tests.support.workloads import ROOT

PYTHON_LAYERS = [
    "frames errors text",
    "_core",
    "tables",
    "formats",
    "profile",
    "merge target",
    "runtimes",
    "capture",
    "threads",
    "allocations recorder snapshots",
    "process",
    "loading",
    "cli",
]
C_LAYERS = [
    "include",
    "base",
    "arch",
    "memory",
    "walk",
    "native",
    "hotspot v8 cpython gecko labels",
    "capture",
    "record",
    "alloc",
    "preload",
]
PACKAGE, SOURCES = ROOT / "pyunwind", ROOT / "csrc"


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def python_uses(package):
    """For each module or folder directly in the package, the others that it imports."""
    prefix = ".".join(package.relative_to(ROOT).parts) + "."
    files = {path: path.relative_to(package).parts[0].removesuffix(".py") for path in package.rglob("*.py")}
    uses = {unit: set() for unit in files.values() if not unit.startswith("__")}
    for path, unit in files.items():
        names = {name.removeprefix(prefix).split(".")[0] for name in imported(path) if name.startswith(prefix)}
        uses.get(unit, set()).update(names & uses.keys() - {unit})
    return uses


def c_uses():
    uses = {folder.name: set() for folder in SOURCES.iterdir()}
    for path in SOURCES.glob("*/*.[ch]"):
        uses[path.parent.name] |= set(re.findall(r'^#include "(\w+)/', path.read_text(), re.M)) - {path.parent.name}
    return uses


@pytest.mark.parametrize(
    ("uses", "layers"), [(python_uses(PACKAGE), PYTHON_LAYERS), (c_uses(), C_LAYERS)], ids=["py", "c"]
)
def test_folders_depend_one_way(uses, layers):
    rank = {unit: number for number, layer in enumerate(layers) for unit in layer.split()}
    listed = [(user, used) for user in rank.keys() & uses for used in rank.keys() & uses[user]]
    assert listed
    assert [(user, used) for user, used in listed if rank[used] >= rank[user]] == []
    order = TopologicalSorter(uses)
    for lower, upper in pairwise(layers):
        for used, user in product(lower.split(), upper.split()):
            order.add(user, used)
    order.prepare()


def test_runtimes_do_not_use_each_other():
    uses = python_uses(PACKAGE / "runtimes")
    assert set().union(*uses.values()) == {"base"}
