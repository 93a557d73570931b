"""Native frames in a recording."""

import pyunwind
from tests.native.programs import plugin, program
from tests.support.collapsed import Lines
from tests.support.workloads import Workload, wait_until


def test_samples_meet_the_library_that_was_loaded_when_they_were_taken():
    pairs = set()

    def has_seen_both(process):
        for names, _ in Lines.of(process.record(duration=0.4, rate=1000)).stacks:
            pairs.update((names[at - 1], name) for at, name in enumerate(names) if name.startswith("under_"))
        return len(pairs) >= 2

    command = [program("churn"), plugin("first", 200), plugin("other", 400)]
    with Workload(command) as workload, pyunwind.attach(workload.pid) as process:
        wait_until(lambda: has_seen_both(process))
    assert pairs == {("first", "under_first"), ("other", "under_other")}
