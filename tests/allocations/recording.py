"""Records the allocations of the programs here."""

import json
from pathlib import Path

from pyunwind import Profile
from tests.support.build import compile_c
from tests.support.runtimes import missing
from tests.support.workloads import run_pyunwind

HERE = Path(__file__).parent
EACH = {
    "leak_malloc": 10_000,
    "leak_calloc": 20_000,
    "leak_realloc": 30_000,
    "leak_aligned_alloc": 40_960,
    "leak_memalign": 50_000,
    "leak_posix_memalign": 60_000,
    "leak_valloc": 70_000,
    "leak_despite_failed_realloc": 8_000,
}
"""The bytes that each function of the scenario `each` leaks."""


def leaks_program(*flags):
    return compile_c(HERE / "leaks.c", "-rdynamic", "-fno-builtin", "-fno-optimize-sibling-calls", *flags)


def allocator_library(name):
    return str(next(Path("/usr/lib").glob(f"*/lib{name}.so.?"), None) or missing(name))


def record_words(folder, command, interval=0, options=()):
    outputs = ["-o", folder / "profile.json", "--stats", folder / "stats"]
    return ["record", "-e", "alloc", "--interval", interval, *options, *outputs, "--", *command]


def results(folder):
    return Profile.load(folder / "profile.json"), json.loads((folder / "stats").read_text())


def record_allocations(folder, command, interval=0, options=(), **keywords):
    run_pyunwind(*record_words(folder, command, interval, options), **keywords)
    return results(folder)


def totals(profile):
    return {row.name: row.total for row in profile.functions() if row.total}


def leaks(profile):
    return {name: weight for name, weight in totals(profile).items() if name.startswith("leak_")}
