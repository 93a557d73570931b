"""Classes and threads that come and go during an allocation profile."""

import os
from contextlib import contextmanager

from pyunwind.allocations.channel import Channel
from pyunwind.allocations.recorder import AllocationRecorder
from tests.allocations.recording import leaks_program, totals
from tests.hotspot.churn import check_victims, churn_command, function_count
from tests.support.workloads import Workload, wait_until

EVENTS_IN_A_PERIOD = 1000


@contextmanager
def recording(command, interval):
    channel = Channel(str(command[0]), interval, subprocesses=False)
    with (
        Workload(command, ready=None, env={**os.environ, **channel.environment}) as workload,
        AllocationRecorder(workload.pid, channel, "program") as recorder,
    ):
        yield recorder


def period(recorder):
    before = recorder.counts()["samples"]
    wait_until(lambda: recorder.counts()["samples"] > before + EVENTS_IN_A_PERIOD)
    return recorder.take().summary("allocated")


def test_no_allocation_is_charged_to_a_later_class_and_dead_names_go_with_their_samples(tmp_path):
    def victims_of_a_period():
        period(recorder).save(tmp_path / "period.collapsed")
        return check_victims((tmp_path / "period.collapsed").read_text())

    with recording(churn_command(17, "-Dfirst=-1", "-Dcalls=0"), 1 << 17) as recorder:
        victims = set()
        while function_count(recorder._store.names) >= len(victims):
            assert len(victims) < 20_000
            victims |= victims_of_a_period()
        later_victims = wait_until(victims_of_a_period)
    assert min(later_victims) >= max(victims)


def test_threads_that_have_exited_go_with_their_samples_and_the_others_keep_their_ids():
    with recording([leaks_program(), "short_threads"], 0) as recorder:
        tids = set()
        while len(tids) < 1500:
            tids |= {thread.tid for thread in period(recorder).selection.recording.threads}
        last = period(recorder)
        assert len(recorder._store._threads()) < 1000
    assert totals(last.threads(recorder.pid))["make"] == totals(last)["make"]
