"""The programs that these tests record, and their profiles as plain lines."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from tests.support.build import compile_c
from tests.support.workloads import PATIENCE_SECONDS, ROOT, pyunwind_command, wait_until

PROGRAMS = Path(__file__).parent / "programs"


def program(name, *arguments):
    return [str(compile_c(PROGRAMS / f"{name}.c")), *map(str, arguments)]


def shares(*arguments):
    return program("shares", *arguments)


def restricted(restrictions, command):
    return [*program("restricted", *restrictions.split(), "--"), *command] if restrictions else command


def run(*words, restrictions="", status=0, **options):
    command = restricted(restrictions, pyunwind_command(*words))
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, cwd=ROOT, **options)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


class Lines:
    """A collapsed file."""

    def __init__(self, path):
        rows = (line.rpartition(" ") for line in Path(path).read_text().splitlines())
        self.stacks = [(stack.split(";"), float(weight)) for stack, _, weight in rows]
        self.total = self.weight()

    def having(self, *names):
        return [(frames, weight) for frames, weight in self.stacks if all(name in frames for name in names)]

    def weight(self, *names):
        return sum(weight for _, weight in self.having(*names))

    def percent(self, *names):
        return 100 * self.weight(*names) / self.total

    def incomplete(self, *names):
        return sum(weight for frames, weight in self.having(*names) if frames[0].startswith("[incomplete"))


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


def task_files(pid, name):
    return {int(task.name): (task / name).read_text() for task in Path(f"/proc/{pid}/task").iterdir()}


def states(pid):
    return [text.rpartition(")")[2].split()[0] for text in task_files(pid, "stat").values()]


def wait_for_sleepers(pid, count):
    wait_until(lambda: states(pid).count("S") >= count)


def cpu_seconds(pid):
    return sum(int(text.split()[0]) for text in task_files(pid, "schedstat").values()) / 1e9


def wait_until_sampling(pid):
    """For a pyunwind process: its last step before sampling is to catch SIGTERM."""
    wait_until(lambda: int(Path(f"/proc/{pid}/status").read_text().split("SigCgt:")[1].split()[0], 16) >> 14 & 1, 30)


def let_run(pid, seconds):
    """Wait until the process has used this much more CPU time."""
    end = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) > end)
