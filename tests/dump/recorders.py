"""Whole dumps, checked against the call graphs in the programs' sources."""

from pyunwind.snapshots import SnapshotWriter
from tests.dump.programs import check_chain, check_states, start_chain, start_states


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
}
