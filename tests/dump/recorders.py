"""Whole dumps, checked against the call graphs in the programs' sources."""

from functools import partial

from pyunwind.snapshots import SnapshotWriter
from tests.dump.programs import check_chain, check_states, start_chain, start_states

COMPILE_EARLY = [
    *("-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=quiet"),
    *(f"-XX:CompileCommand=compileonly,{owner}.*" for owner in ("States*", "java/util/concurrent/locks/LockSupport")),
]


def check_compiled(stacks):
    check_states(stacks)
    assert "compiled" in {frame.kind for stack in stacks for frame in stack.frames if frame.name == "States.descend"}


def recorder(start, check):
    def record(path):
        with start() as workload:
            writer = SnapshotWriter(workload.pid)
            check(list(writer.add_threads().values()))
            writer.save(path)

    return record


RECORDERS = {
    "x86_64/native-threads": recorder(start_chain, check_chain),
    "x86_64/jdk17-threads": recorder(start_states, check_states),
    "x86_64/jdk8-compiled-threads": recorder(partial(start_states, version=8, flags=COMPILE_EARLY), check_compiled),
    "x86_64/jdk25-compiled-threads": recorder(partial(start_states, version=25, flags=COMPILE_EARLY), check_compiled),
}
