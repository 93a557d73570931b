"""The programs that these tests look at, and the frames that their sources say they have."""

import os
from pathlib import Path

from tests.support.build import compile_c, java_command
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
PARKED = ["States.descend"] * 50


def asleep(pid):
    """The ids of the threads that are in a wait."""
    states = {int(task.name): (task / "stat").read_bytes() for task in Path(f"/proc/{pid}/task").iterdir()}
    return {tid for tid, stat in states.items() if stat.rpartition(b") ")[2].startswith(b"S")}


def chain_program(*flags):
    return compile_c(HERE / "chain.c", "-fomit-frame-pointer", *flags)


def start_chain(program=None, **options):
    workload = Workload([program or chain_program(), f"--password={SECRET}"], env=ENVIRONMENT, **options)
    wait_until(lambda: len(asleep(workload.pid)) == 5)
    return workload


def start_states(parked=3, version=17, flags=(), **options):
    command = java_command(HERE / "States.java", parked, version=version, options=[*SMALL_AND_STEADY, *flags])
    workload = Workload(command, env=ENVIRONMENT, **options)
    wait_until(lambda: len(asleep(workload.pid)) == len(os.listdir(f"/proc/{workload.pid}/task")))
    return workload


def own_frames(stack):
    return [frame.name for frame in stack.frames if frame.module == "chain" and frame.name != "_start"]


def check_chain(stacks):
    assert [stack.reason for stack in stacks] == ["root"] * 6
    assert sorted(map(own_frames, stacks)) == CHAIN


def check_states(stacks, parked=3):
    assert {stack.reason for stack in stacks} == {"root"}
    names = [[frame.name for frame in stack.frames] for stack in stacks]
    assert [stack.count("States.descend") for stack in names if "States.descend" in stack] == [len(PARKED)] * parked
    for function in ("States.sleep", "States.enter", "States.main"):
        assert sum(function in stack for stack in names) == 1
