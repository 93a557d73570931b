"""A JVM that is first seen before it has started."""

import os
import warnings
from contextlib import contextmanager

import pytest

import pyunwind
from pyunwind.errors import RuntimeNotUnderstoodWarning
from tests.hotspot.programs import (
    HERE,
    embedder,
    libjvm,
    libjvm_without_a_field,
)
from tests.support.build import compile_c


@contextmanager
def attached_while_loading(library):
    """Gives the process once its JVM runs. It was looked at in each stage before that."""
    environment = {**os.environ, "LD_AUDIT": str(compile_c(HERE / "pause_loading.c", "-shared", "-fPIC"))}
    with embedder(library, env=environment) as workload:
        workload.send()
        workload.expect("mapped")
        with pyunwind.attach(workload.pid) as process:
            workload.send()
            workload.expect("relocated")
            process.threads()
            workload.send()
            workload.expect("ready")
            yield process


def test_a_libjvm_that_is_not_relocated_yet_is_understood_later():
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeNotUnderstoodWarning)
        with attached_while_loading(libjvm(17)) as process:
            stacks = {thread.tid: stack for thread, stack in process.dump()}
    assert "Parked.main" in [frame.name for frame in stacks[process.pid].frames]


def test_a_missing_field_that_shows_only_after_the_start_is_one_warning(tmp_path):
    copy, _ = libjvm_without_a_field(tmp_path)
    with (
        pytest.warns(RuntimeNotUnderstoodWarning, match="nmethod::_scopes_pcs_offset") as seen,
        attached_while_loading(copy) as process,
    ):
        dumps = [process.dump(), process.dump()]
    assert len(seen) == 1
    assert all(dumps)
