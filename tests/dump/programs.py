"""The programs that these tests look at, and the frames that their sources say they have."""

import lzma
import os
import sys
from pathlib import Path

from pyunwind.target.live import LiveTarget
from pyunwind.target.snapshot.container import HEADER
from pyunwind.target.snapshot.redaction import Redactor
from tests.support.build import compile_c, java_command
from tests.support.procfs import states, wait_for_sleepers
from tests.support.workloads import Workload, wait_until

HERE = Path(__file__).parent
SECRET = "hunter2-is-not-for-sharing"
ENVIRONMENT = {**os.environ, "SECRET": SECRET, "MALLOC_ARENA_MAX": "1"}

# gcore writes out whatever is reserved, and a compiler thread that came and went would upset the wait below.
SMALL_AND_STEADY = [
    *("-Xmx32m", "-XX:CompressedClassSpaceSize=8m", "-XX:ReservedCodeCacheSize=16m", "-XX:+UseSerialGC"),
    *("-XX:+IgnoreUnrecognizedVMOptions", "-XX:-UseDynamicNumberOfCompilerThreads"),
]

MAIN = ["inner", *["middle"] * 10, "outer", "main"]
CHAIN = sorted([MAIN, ["spin", "spinner"], *[["nap", "sleeper"]] * 4])
PARKED_DEPTH = 50


def chain_program(*flags):
    return compile_c(HERE / "chain.c", "-fomit-frame-pointer", *flags)


def start_chain(program=None, **options):
    workload = Workload([program or chain_program(), f"--password={SECRET}"], env=ENVIRONMENT, **options)
    wait_for_sleepers(workload.pid, 5)
    return workload


def start_states(parked=3, version=17, flags=(), **options):
    command = java_command(HERE / "States.java", parked, version=version, options=[*SMALL_AND_STEADY, *flags])
    workload = Workload(command, env=ENVIRONMENT, **options)
    wait_until(lambda: set(states(workload.pid)) == {"S"})
    return workload


def own_frames(stack, program="chain"):
    return [frame.name for frame in stack.frames if frame.module == program and frame.name != "_start"]


def check_chain(stacks):
    assert [stack.reason for stack in stacks] == ["root"] * 6
    assert sorted(map(own_frames, stacks)) == CHAIN


def check_states(stacks, parked=3):
    assert {stack.reason for stack in stacks} == {"root"}
    names = [[frame.name for frame in stack.frames] for stack in stacks]
    assert [stack.count("States.descend") for stack in names if "States.descend" in stack] == [PARKED_DEPTH] * parked
    for function in ("States.sleep", "States.enter", "States.main"):
        assert sum(function in stack for stack in names) == 1


def start_idle(**environment):
    return Workload([sys.executable, "-c", "print('ready', flush=True); input()"], env=environment)


def redactor_of(**environment):
    with start_idle(**environment) as workload:
        return Redactor(LiveTarget(workload.pid))


def pieces_in(path, secret):
    """The runs of 16 of its characters that a snapshot holds, in any encoding that a runtime uses."""
    contents = lzma.decompress(path.read_bytes()[HEADER.size :])
    assert b"libc" in contents
    pieces = [secret[at : at + 16] for at in range(max(len(secret) - 15, 1))]
    codecs = ("utf-8", "latin-1", "utf-16-le", "utf-32-le")
    return [piece for piece in pieces if any(piece.encode(codec, "replace") in contents for codec in codecs)]


def check_has_no_secret(path):
    assert not pieces_in(path, SECRET) and not pieces_in(path, "PATH=/")
