"""The programs that these tests record, and the command line under restrictions."""

import json
import os
import signal
import tempfile
from pathlib import Path

from tests.support.build import compile_c
from tests.support.collapsed import Lines
from tests.support.procfs import status_field
from tests.support.workloads import run_pyunwind, wait_until

PROGRAMS = Path(__file__).parent / "programs"


def program(name, *arguments):
    return [str(compile_c(PROGRAMS / f"{name}.c")), *map(str, arguments)]


def shares(*arguments):
    return program("shares", *arguments)


def restricted(restrictions, command):
    return [*program("restricted", *restrictions.split(), "--"), *command] if restrictions else command


def run(*words, restrictions="", **options):
    return run_pyunwind(*words, prefix=restricted(restrictions, []), **options)


def record(*words, cpu_ms=None, restrictions=""):
    """The lines of a recording, with its `stats` and `stderr`. `cpu_ms` ends a command after that much CPU time."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        environment = {**os.environ, **({"CPU_MS": str(cpu_ms)} if cpu_ms else {})}
        outputs = ["-o", f"{folder}/out.collapsed", "--stats", f"{folder}/stats.json"]
        done = run("record", *outputs, *words, restrictions=restrictions, env=environment)
        lines = Lines(f"{folder}/out.collapsed")
        lines.stats, lines.stderr = json.loads(Path(folder, "stats.json").read_text()), done.stderr
        return lines


def dump(pid, *flags, restrictions=""):
    done = run("dump", pid, "--json", *flags, restrictions=restrictions)
    threads = json.loads(done.stdout)["threads"]
    return [{**thread, "names": [frame["name"] for frame in thread["frames"]]} for thread in threads], done.stderr


def wait_until_sampling(pid):
    """For a pyunwind process: its last step before sampling is to catch SIGTERM."""
    wait_until(lambda: int(status_field(pid, "SigCgt"), 16) >> (signal.SIGTERM - 1) & 1, 30)
