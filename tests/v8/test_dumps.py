"""Parked threads against V8's own stack trace."""

import json
import subprocess
from pathlib import Path

import pytest

import pyunwind
from tests.support.build import compile_c
from tests.support.runtimes import NODES, node
from tests.support.workloads import Workload, run_pyunwind
from tests.v8.parked import Parked, parked

each_node = pytest.mark.parametrize("version", NODES)


def stack_of(process, program):
    return process.stacks([program.tid])[program.tid]


@each_node
def test_each_tier_has_the_name_script_and_line_that_v8_reports(version):
    with parked(node(version)) as program:
        process = pyunwind.attach(program.pid)
        stack = stack_of(process, program)
    program.check(stack)
    kinds = {frame.name: frame.kind for frame in stack.frames}
    assert [kinds[name] for name in ("optimized", "midTier", "baseline")] == ["compiled"] * 3
    assert [kinds[name] for name in ("inlinedOnce", "inlinedTwice", "inlinedInMidTier")] == ["inlined"] * 3
    assert kinds["throughCpp"] == "interpreted"


@each_node
def test_builtins_and_cpp_lie_between_the_js_frames(version):
    with parked(node(version)) as program:
        frames = stack_of(pyunwind.attach(program.pid), program).frames
    names = [frame.name for frame in frames]
    order = [
        "compare",
        "Builtins_ArrayPrototypeSort",
        "revive",
        "Builtins_JSEntry",
        "v8::internal::Builtin_JsonParse",
        "throughCpp",
        "node::Start",
    ]
    assert [name for name in dict.fromkeys(names) if name in order] == order
    assert [frame.sp for frame in frames] == sorted(frame.sp for frame in frames)


@each_node
def test_names_stay_right_after_code_is_moved_and_deoptimized(version):
    with parked(node(version), flags=["--stress-compaction", "--compact-on-every-full-gc"]) as program:
        watching = pyunwind.attach(program.pid)
        program.check(stack_of(watching, program))
        for _ in range(3):
            program.move_on()
            program.check(stack_of(watching, program))
            program.check(stack_of(pyunwind.attach(program.pid), program))


@each_node
def test_a_worker_has_its_js_frames(version):
    with parked(node(version), "worker") as program:
        assert program.tid != program.pid
        stacks = pyunwind.attach(program.pid).stacks()
    program.check(stacks[program.tid])
    assert all(stack.complete for stack in stacks.values())


def test_a_stripped_program_of_another_name_needs_no_symbols(tmp_path):
    server = tmp_path / "server"
    subprocess.run(["strip", "-o", server, node(20)], check=True)
    libraries = {"LD_LIBRARY_PATH": str(node(20).resolve().parents[1] / "lib")}
    with parked(server, env=libraries) as program:
        stack = stack_of(pyunwind.attach(program.pid), program)
    program.check(stack)
    assert "Builtins_ArrayPrototypeSort" in [frame.name for frame in stack.frames]


def test_dump_prints_js_frames():
    with parked(node(24)) as program:
        threads = json.loads(run_pyunwind("dump", "--json", program.pid).stdout)["threads"]
    frames = next(thread["frames"] for thread in threads if thread["tid"] == program.tid)
    park = next(frame for frame in frames if frame["name"] == "park")
    assert (park["name"], park["file"], park["line"]) == program.expected[0]
    assert (park["language"], park["category"]) == ("js", "JS")


def test_an_unknown_release_says_so_once_and_keeps_native_frames():
    with Workload([compile_c(Path(__file__).with_name("other_v8.c"), "-rdynamic")]) as workload:
        done = run_pyunwind("dump", workload.pid)
    assert done.stderr.count("V8 99.1 is not supported") == 1
    assert "main" in done.stdout


@each_node
def test_the_walk_passes_through_webassembly_to_an_es_module(version):
    script = Path(__file__).with_name("mixed.mjs")
    with Workload([node(version), script]) as workload:
        program = Parked(workload)
        stack = stack_of(pyunwind.attach(program.pid), program)
    assert stack.complete
    own = [(frame.name, frame.line) for frame in stack.frames if frame.file == script.as_uri()]
    assert own[:2] + own[3:] == [("park", 8), ("<instance_members_initializer>", 12), ("(anonymous)", 15)]
    assert own[2][0] == "Holder"
    assert "generated" in [frame.kind for frame in stack.frames]
