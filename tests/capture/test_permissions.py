"""An ordinary user can record their own processes, and a refusal names its cause and its remedy."""

import errno
import os
import re
import shutil
import subprocess

import pytest

from pyunwind.target import permissions
from tests.capture.support import dump, record, restricted, run, shares
from tests.native.programs import program
from tests.support.procfs import children, wait_for_sleepers
from tests.support.workloads import ROOT, Workload, pyunwind_command

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes two users")


def test_an_ordinary_user_can_dump_and_record_their_own_process():
    with Workload(restricted("nobody", shares("idle", 1))) as target:
        wait_for_sleepers(target.pid, 1)
        threads, stderr = dump(target.pid, restrictions="nobody")
        lines = record("-p", target.pid, "-d", 0.5, "-e", "wall", restrictions="nobody")
    assert [thread["complete"] for thread in threads] == [True, True] and not stderr
    assert lines.stats["perf"] and lines.weight("major") and lines.weight("idle_thread")


@needs_root
@pytest.mark.parametrize("words", [["dump"], ["record", "-o", "/dev/null", "-f", "raw", "-p"], ["top"]])
def test_another_users_process_is_refused_with_the_fix(words):
    with Workload(shares("idle", 0)) as target:
        message = run(*words, target.pid, restrictions="nobody", status=1).stderr
    assert message.count("\n") == 1 and "it runs as user 0 and pyunwind as user 65534" in message
    assert "--cap-add SYS_PTRACE" in message and "Kubernetes" in message


@needs_root
def test_root_with_only_the_ptrace_capability_is_told_what_else_it_needs():
    with Workload(restricted("nobody", shares("idle", 0))) as target:
        message = run("dump", target.pid, restrictions="no-file-override", status=1).stderr
    assert "--cap-add DAC_READ_SEARCH" in message


@pytest.mark.parametrize(
    "restrictions, flags, cause",
    [
        ("no-reading", [], "seccomp filter on pyunwind blocks process_vm_readv"),
        ("no-perf", ["--nonblocking"], "seccomp filter on pyunwind blocks perf_event_open"),
    ],
)
def test_seccomp_is_named_and_nothing_is_written(tmp_path, restrictions, flags, cause):
    with Workload(shares("idle", 0)) as target:
        done = run("record", target.pid, "-o", tmp_path / "a.html", *flags, restrictions=restrictions, status=1)
    assert cause in done.stderr and not list(tmp_path.iterdir())


def test_a_thread_that_nothing_can_sample_is_shown_as_such_with_the_cause():
    with Workload(shares("idle", 0)) as target:
        (thread,), stderr = dump(target.pid, restrictions="no-perf no-ptrace")
        lines = record("-p", target.pid, "-d", 1, restrictions="no-perf no-ptrace")
    assert thread["reason"] == "not_captured" and "blocks ptrace" in stderr
    assert lines.percent("[incomplete: not_captured]") == 100 and "blocks ptrace" in lines.stderr


def test_too_few_files_for_perf_falls_back_to_stops():
    with Workload(shares("idle", 300)) as target:
        lines = record("-p", target.pid, "-d", 0.5, "-r", 1000, restrictions="few-files")
    assert "ulimit -Hn" in lines.stderr and lines.percent("main", "major") > 90


@pytest.mark.parametrize(
    "setting, value, explain, expected",
    [
        ("YAMA", 1, lambda: permissions.why_unreadable(os.getpid()), "ptrace_scope is 1; start the program with"),
        ("YAMA", 3, lambda: permissions.why_unreadable(os.getpid()), "forbids it to everyone"),
        (
            "PARANOID",
            4,
            lambda: permissions.why_no_perf(errno.EACCES),
            "perf_event_paranoid is 4; set that sysctl to 2",
        ),
    ],
)
def test_a_sysctl_that_forbids_us_is_named(tmp_path, monkeypatch, setting, value, explain, expected):
    """A test must not change the machine's settings, so a file stands in for each."""
    (tmp_path / "setting").write_text(f"{value}\n")
    monkeypatch.setattr(permissions, setting, str(tmp_path / "setting"))
    monkeypatch.setattr(permissions, "_has", lambda capability: False)
    assert expected in explain()


@needs_root
def test_root_neither_writes_nor_runs_anything_for_another_users_container(tmp_path):
    root = tmp_path / "root"
    (root / "tmp").mkdir(parents=True)
    shutil.copy(program("jit", "-static"), root)
    (tmp_path / "outside.map").write_text("0 ffffffffffff outside\n")
    (root / "tmp/perf-1.map").symlink_to(tmp_path / "outside.map")
    container = ["unshare", "-mpf", "--kill-child", f"--root={root}", "--setuid=65534", "--setgid=65534"]
    tracer = ["strace", "-f", "-e", "trace=%file", "-o", tmp_path / "calls"]
    with Workload([*container, "/jit", "endless"]) as workload:
        [pid] = children(workload.pid)
        wait_for_sleepers(pid, 1)
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
        text = subprocess.check_output([*tracer, *pyunwind_command("dump", pid)], cwd=ROOT, env=environment, text=True)
    calls = (tmp_path / "calls").read_text()
    assert "(generated code)" in text and "perf-1.map" in calls
    assert calls.count("execve(") == 1 and not re.search(
        r"O_WRONLY|O_RDWR|O_CREAT|\b(mkdir|unlink|rename)(at2?)?\(", calls
    )
