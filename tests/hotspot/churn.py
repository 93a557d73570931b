"""A JVM that loads and unloads classes without end, and what must hold of its stacks."""

import re
from pathlib import Path

from pyunwind._core import ffi, lib
from tests.support.build import java_command
from tests.support.workloads import Workload

VICTIM = re.compile(r"Victim(\d+)\.(?:applyAsLong|mix(\d+))")


def churn_command(version, *options):
    quick = ["-Xbatch", "-Xmx16m", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=8m"]
    return java_command(Path(__file__).with_name("Churn.java"), version=version, options=[*quick, *options])


def churning(version, *options):
    return Workload(churn_command(version, *options))


def check_victims(collapsed):
    """The classes seen, after checking each against its caller, its method's name and its neighbours."""
    seen = set()
    for line in collapsed.splitlines():
        numbers = {int(number) for match in VICTIM.finditer(line) for number in match.groups() if number}
        callers = {int(number) for number in re.findall(r"Churn\.caller(\d)", line)}
        if numbers and not line.startswith("[incomplete"):
            assert len(numbers) == 1, line
            assert {number % 7 for number in numbers} == callers, line
            seen |= numbers
    return seen


def function_count(names):
    count = ffi.new("size_t *")
    lib.pu_names_functions(names.pointer, count)
    return count[0]
