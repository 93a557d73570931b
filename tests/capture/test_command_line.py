"""The files and messages of `record` and `top`."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

import pyunwind
from pyunwind import Profile
from tests.capture.support import run, shares
from tests.support.build import java_command
from tests.support.collapsed import Lines
from tests.support.workloads import ROOT, Workload, pyunwind_command, run_pyunwind, wait_until

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT), "TERM": "xterm"}


def test_without_an_output_it_saves_two_fresh_files_and_says_what_next(tmp_path):
    for _ in range(2):
        done = run_pyunwind("record", "--", *shares("brief", 100_000), cwd=tmp_path, env=ENVIRONMENT)
    saved = sorted(tmp_path.glob("shares-*.json.gz"))
    assert len(saved) == len(list(tmp_path.glob("shares-*.html"))) == 2
    assert Profile.load(saved[0]).functions(1)[0].name == "major"
    assert "major" in done.stdout and "pyunwind report shares-" in done.stderr


def test_every_writes_files_that_outlive_kill_9(tmp_path):
    with Workload(shares("idle", 1)) as target:
        command = pyunwind_command("record", target.pid, "-e", "wall", "--every", 0.2, "-o", tmp_path / "p.collapsed")
        with Workload(command, ready=None, cwd=ROOT):
            wait_until(lambda: sum(bool(Lines(path).total) for path in tmp_path.glob("p-*.collapsed")) >= 3)
    periods = [lines for lines in map(Lines, tmp_path.glob("p-*.collapsed")) if lines.total]
    assert all(lines.weight("start_thread", "idle_thread") for lines in periods)


@pytest.mark.parametrize(
    "words, status, message",
    [
        ([], 2, "name one target"),
        (["-p", 1, "--", "true"], 2, "name one target"),
        (["ls", "-l"], 2, "-l (a command to start goes after --)"),
        (["-d", "1x", "--", "true"], 2, "write a time such as 30, 250ms"),
        (["--interval", 1000000, "--", "true"], 2, "set how often to sample with -r"),
        (["-e", "alloc", "--interval", "1ms", "--", "true"], 2, "write a number of bytes"),
        (["-r", 0, "--", "true"], 2, "choose a rate from 1 to 10000"),
        (["-d", "nan", "--", "true"], 2, "give a duration above 0"),
        (["--every", 1, "-o", "-", "-f", "collapsed", "--", "true"], 2, "not a stream"),
        (["-o", "/no/such/folder/a.html", "--", "true"], 1, "create its directory"),
        (["-o", "/dev/null", "-f", "raw", "--", "no-such-program"], 1, "no such executable"),
        (["-o", "/dev/null", "-f", "raw", "-p", 2**40], 1, "no running program"),
    ],
)
def test_a_wrong_call_gets_one_sentence(words, status, message):
    stderr = run("record", *words, status=status).stderr
    assert message in stderr and stderr.count("\n") == 1


def test_a_command_keeps_its_streams_and_signals_and_its_failure_is_told(tmp_path):
    script = "cat; grep SigIgn /proc/$$/status; exit 3"
    done = run("record", "-o", tmp_path / "a.collapsed", "--", "sh", "-c", script, input="typed\n")
    alone = subprocess.run(["sh", "-c", script], input="typed\n", capture_output=True, text=True)
    assert done.stdout == alone.stdout and "sh exited with status 3" in done.stderr


def test_a_command_ends_with_the_recording(tmp_path):
    # `run` only returns once nothing holds its pipes any more.
    run("record", "-d", "200ms", "-e", "wall", "-o", tmp_path / "a.collapsed", "--", "sleep", 1000)
    assert Lines(tmp_path / "a.collapsed").total


def on_a_terminal(words, wanted):
    """What the command shows, up to `wanted`."""
    ours, theirs = pty.openpty()
    shown = b""
    with Workload(pyunwind_command(*words), ready=None, stdout=theirs, stderr=theirs, cwd=ROOT, env=ENVIRONMENT):
        os.close(theirs)
        while wanted not in shown:
            shown += os.read(ours, 65536)
    os.close(ours)
    return shown


def test_a_terminal_shows_progress_and_a_live_top(tmp_path):
    with Workload(shares("busy", 1)) as target:
        progress = on_a_terminal(["record", target.pid, "-o", tmp_path / "a.html"], b"lost")
        top = on_a_terminal(["top", target.pid], b"busy_thread")
    assert b"samples" in progress and b"incomplete" in progress
    assert top.index(b"self time") < top.index(b"major") < top.index(b"busy_thread")


def test_a_binary_format_is_kept_off_the_terminal():
    assert b"name a file with -o" in on_a_terminal(["record", "-o", "-", "-f", "pprof", "--", "true"], b"\n")


def test_a_call_with_no_command_lists_them():
    assert "print the stack of every thread" in run(status=2).stderr


def test_the_version_is_printed():
    assert run("--version").stdout == f"pyunwind {pyunwind.__version__}\n"


def test_top_prints_plain_tables_to_a_pipe():
    done = run("top", "--", *shares("brief", 300_000))
    assert "major" in done.stdout.strip().split("function\n")[-1].splitlines()[0] and "\x1b" not in done.stdout


@pytest.mark.parametrize("flags", [[], ["-XX:+UnlockDiagnosticVMOptions", "-XX:-DebugNonSafepoints"]])
def test_the_summary_mentions_approximate_frames_only_where_a_flag_would_mend_them(flags):
    command = java_command(Path(__file__).parent / "programs" / "Inlined.java", options=flags)
    stderr = run("record", "-r", 1000, "-o", os.devnull, "-f", "raw", "--", *command).stderr
    assert ("approximate" in stderr) == ("+DebugNonSafepoints makes them exact" in stderr) == bool(flags)


@pytest.mark.parametrize("command", ["record", "dump"])
def test_a_command_starts_without_the_slow_imports(command):
    script = f"import sys, pyunwind.cli.{command}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert not {"numpy", "rich", "capstone", "elftools", "logging", "dataclasses"}.intersection(loaded)
