import os
from pathlib import Path

import pytest

from pyunwind.cli import main
from tests.profiles.model import CALLS, MS, Call, Sample, build, stack_of
from tests.support.workloads import run_pyunwind

LINES = "main;spin;task 6\nmain;spin 1\nmain;parse 3\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("in.collapsed").write_text(LINES)

    def run(command, status=0):
        try:
            code = main(command.split())
        except SystemExit as stop:
            code = stop.code
        output = capsys.readouterr()
        assert code == status, output.err
        return output.err if status else output.out

    return run


def cells(text):
    return [line.split() for line in text.splitlines()[2:]]


def test_report_prints_the_top_functions(run):
    assert cells(run("report in.collapsed -n 2")) == [
        ["6", "60.0%", "6", "60.0%", "task"],
        ["3", "30.0%", "3", "30.0%", "parse"],
    ]


def test_overloads_are_told_apart_by_their_parameters(run):
    signatures = ["(Ljava/util/Map$Entry;[[JZ)Ljava/lang/String;", "()V", "(char const*)"]
    build([Sample((Call("put", signature=signature),)) for signature in signatures]).save("in.json")
    rows = run("report in.json").splitlines()[2:]
    assert [row.partition("put  ")[2] for row in rows] == ["(Map$Entry, long[][], boolean)", "()", "(char const*)"]


def test_report_prints_a_tree_heaviest_first(run):
    assert run("report in.collapsed --by tree --min-percent 50").splitlines()[1:] == [
        "total       %  self  function",
        "   10  100.0%     0  main",
        "    7   70.0%     1    spin",
        "    6   60.0%     6      task",
    ]


def test_flags_apply_in_the_order_given(run):
    assert run("report in.collapsed --detach spin --drop main -f collapsed") == "spin 1\nspin;task 6\n"
    assert run("report in.collapsed --drop main --detach spin -f collapsed") == ""


def test_threads_add_up_and_a_range_takes_units(run):
    build([Sample(stack_of("main"), 2**n, n * 100 * MS, n % 3) for n in range(6)]).save("in.json")
    assert cells(run("report in.json --thread main --range 100ms:.5 --thread 11 --by thread")) == [
        ["18", "69.2%", "worker", "(11)"],
        ["8", "30.8%", "main", "(10)"],
    ]


@pytest.mark.parametrize("view", ["function", "line", "tree", "category", "thread"])
def test_every_view_follows_the_summary_and_says_if_events_were_lost(run, view):
    rows = [Sample((CALLS[4],), size, address=abs(size)) for size in (100, 23, -23, -7)]
    build(rows, "alloc", lost=2).save("in.json")
    for flag, total in {"": 100, "--summary allocated": 123, "--summary freed": 23, "--summary free-sites": 30}.items():
        text = run(f"report in.json --by {view} {flag}")
        assert cells(text)[0][:2] == [str(total), "100.0%"]
        assert "2 allocation events were lost" in text


@pytest.mark.parametrize("command", ["report in.json", "report in.json --by tree", "diff in.json in.json"])
def test_a_name_cannot_drive_the_terminal(run, command):
    build([Sample((Call("\x1b[2Jx\ny"),))]).save("in.json")
    assert run(command).endswith("\\x1b[2Jx\\ny\n")


def test_diff_applies_a_name_that_only_one_profile_has(run):
    Path("new.collapsed").write_text("main;A$$Lambda$3/0x0000000800c03000.run;task 2\nmain;parse 18\n")
    command = "diff in.collapsed new.collapsed --merge spin --merge A$$Lambda$3/0x0000000800c03000.run"
    assert cells(run(command))[1][:3] == ["30.0%", "90.0%", "+60.0%"]
    assert run(f"{command} -f collapsed") == "main 2 0\nmain;parse 6 18\nmain;task 12 2\n"


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("report missing.json", 1, "No such file"),
        ("report .", 1, "Is a directory"),
        ("report in.collapsed --focus pasre -o out.html", 1, "did you mean 'parse'?"),
        ("report in.collapsed -o out.html -o nowhere/out.html", 1, "create its directory"),
        ("report in.collapsed -o out.svg", 2, "cannot tell the format"),
        ("report in.collapsed --drop spin -o ./in.collapsed", 2, "would be lost"),
        ("report in.collapsed --range 5", 2, "FROM:TO"),
        ("report in.collapsed --range 1x:", 2, "write a time such as"),
        ("report in.collapsed more.collapsed", 2, "more.collapsed; see `pyunwind report --help`"),
        ("repot in.collapsed", 2, "invalid choice"),
        ("report in.collapsed --summary freed", 2, "no allocations"),
        ("diff in.collapsed in.collapsed -o out.json", 2, "cannot show a comparison"),
        ("diff in.collapsed in.collapsed --focus pasre", 1, "did you mean 'parse'?"),
    ],
)
def test_a_wrong_call_names_its_cause_and_writes_nothing(run, command, status, cause):
    assert cause in run(command, status)
    assert os.listdir() == ["in.collapsed"]
    assert Path("in.collapsed").read_text() == LINES


def test_saving_over_a_link_keeps_the_link_and_the_permissions(run):
    Path("private.collapsed").touch(0o600)
    Path("link.collapsed").symlink_to("private.collapsed")
    run("report in.collapsed --focus parse -o link.collapsed")
    assert Path("private.collapsed").read_text() == "parse 3\n"
    assert Path("private.collapsed").stat().st_mode & 0o777 == 0o600


def test_a_write_that_fails_leaves_the_old_file_whole(tmp_path):
    (tmp_path / "out.html").write_text("old")
    limit = ["prlimit", "--fsize=2000"]
    done = run_pyunwind("report", "-", "-o", tmp_path / "out.html", input=LINES, prefix=limit, status=1)
    assert "File too large" in done.stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_profiles_pass_through_pipes():
    done = run_pyunwind("report", "-", "--focus", "parse", "-o", "/dev/stdout", "-f", "raw", input=LINES)
    assert done.stdout == "parse 3\n"
