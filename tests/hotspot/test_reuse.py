"""Methods and compiled code die during a recording, and others take their addresses."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.hotspot.test_dumps import parked
from tests.support.build import java_command
from tests.support.workloads import ROOT, Workload, run_pyunwind

VICTIM = re.compile(r"Victim(\d+)\.(?:applyAsLong|mix(\d+))")


def churning(version, *options):
    quick = ["-Xbatch", "-Xmx16m", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=8m"]
    return Workload(java_command(Path(__file__).with_name("Churn.java"), version=version, options=[*quick, *options]))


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


@pytest.mark.parametrize(("version", "redefine"), [(8, False), (17, False), (17, True), (25, False)])
def test_a_frame_never_gets_the_name_of_another_method(version, redefine, tmp_path):
    with zipfile.ZipFile(tmp_path / "agent.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: Churn\nCan-Redefine-Classes: true\n")
    with churning(version, *[f"-javaagent:{tmp_path / 'agent.jar'}"] * redefine) as workload:
        run_pyunwind("record", "-p", workload.pid, "-d", 2, "-r", 1000, "-o", tmp_path / "out.collapsed")
    assert len(check_victims((tmp_path / "out.collapsed").read_text())) >= 3


REPLACE_A_LIBRARY_AND_LEAVE = """
import gc, sys, pyunwind
process = pyunwind.attach(int(sys.argv[1]))
code = next(it for it in process.target.mappings() if "x" in it.permissions and it.path.endswith("libjava.so"))
process.unwinder.modules.mapped(code._replace(inode=code.inode + 1, path="/another.so"))
assert "libjava.so" not in [module.name for module in process.unwinder.modules]
del process
gc.collect()
"""


def test_a_library_that_goes_after_the_last_walk_touches_no_freed_memory():
    scribbling = {**os.environ, "MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    with parked(17, threads=1) as workload:
        command = [sys.executable, "-c", REPLACE_A_LIBRARY_AND_LEAVE, str(workload.pid)]
        assert subprocess.run(command, cwd=ROOT, env=scribbling).returncode == 0
