"""A native program at each of its distinct instructions, checked against a shadow stack."""

import platform

from pyunwind.snapshots import SnapshotWriter
from tests.native.programs import program
from tests.native.stepping import step_program

OWN_CODE_ONLY_AFTER = 600
"""By then the start-up has shown the C library's shapes, and the rest of it would only add size."""


def record(path):
    writers, seen = [], set()

    def visitor(pid):
        writers.append(SnapshotWriter(pid))

        def visit(tid, registers, stack):
            top = stack.frames[0]
            is_of_interest = len(seen) < OWN_CODE_ONLY_AFTER or top.module != "libc.so.6" or len(stack.frames) < 3
            if top.pc not in seen and is_of_interest:
                seen.add(top.pc)
                assert writers[0].unwind(tid, registers) == stack

        return visit

    signing = ["-mbranch-protection=standard"] if platform.machine() == "aarch64" else []
    tally = step_program(program("shapes", "-Wl,-z,now", *signing), visitor=visitor)
    assert tally.wrong == []
    writers[0].save(path)


RECORDERS = {"x86_64/native-steps": record, "aarch64/native-steps": record}
