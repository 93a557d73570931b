import os
import resource
import shutil
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyunwind
from pyunwind.errors import MissingBinaryWarning
from tests.dump.cores import gcore, kernel_core
from tests.dump.programs import (
    MAIN,
    chain_program,
    check_chain,
    check_has_no_secret,
    check_states,
    own_frames,
    start_chain,
    start_states,
)
from tests.support.limits import run_capped
from tests.support.workloads import run_pyunwind


def stacks_of(core, binaries=()):
    with pyunwind.load(core, binaries) as process:
        return [thread.stack() for thread in process.threads()]


@pytest.mark.parametrize("make_core", [gcore, kernel_core])
def test_a_native_core_has_the_stacks_of_its_source(tmp_path, make_core):
    with start_chain(cwd=tmp_path) as workload:
        core = make_core(workload, tmp_path)
    check_chain(stacks_of(core))
    assert run_pyunwind("dump", core).stdout.startswith(f"Process {workload.pid}: 6 threads")


@pytest.mark.parametrize("make_core", [gcore, kernel_core])
def test_a_jvm_core_has_java_frames_and_shrinks_to_a_snapshot(tmp_path, make_core):
    with start_states(cwd=tmp_path) as workload:
        core = make_core(workload, tmp_path)
    check_states(stacks_of(core))
    text = run_pyunwind("dump", core, "--save", tmp_path / "small.snapshot").stdout
    core.unlink()
    assert '"blocked": BLOCKED' in text
    assert run_pyunwind("dump", tmp_path / "small.snapshot").stdout == text
    check_has_no_secret(tmp_path / "small.snapshot")


@pytest.mark.parametrize("link", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_another_build_of_a_binary_is_refused_until_the_right_one_is_named(tmp_path, link):
    program = shutil.copy(chain_program(link), tmp_path)
    with start_chain(program) as workload:
        core = gcore(workload, tmp_path)
    shutil.copy(chain_program(link, "-O0"), program)
    with pytest.warns(MissingBinaryWarning, match="another build of .*/chain,"):
        stacks = stacks_of(core)
    assert not any(stack.complete or set(own_frames(stack)) & set(MAIN) for stack in stacks)
    check_chain(stacks_of(core, [chain_program(link)]))
    os.unlink(program)
    assert "cannot find" in run_pyunwind("dump", core).stderr
    done = run_pyunwind("dump", core, "--binaries", chain_program(link).parent)
    assert (done.stderr, "incomplete" in done.stdout) == ("", False)


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    def small_stacks():
        resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10))

    with start_chain(preexec_fn=small_stacks) as workload:
        return gcore(workload, tmp_path_factory.mktemp("core"))


@pytest.mark.parametrize("size", [10, 100, 100_000])
def test_a_truncated_core_is_refused(core, tmp_path, size):
    (tmp_path / "cut").write_bytes(core.read_bytes()[:size])
    assert "is truncated" in run_capped("dump", tmp_path / "cut")


def test_a_core_that_claims_too_much_is_refused(core, tmp_path):
    header = bytearray(core.read_bytes()[:64])
    huge_notes = struct.pack("<IIQQQQQQ", 4, 0, 4096, 0, 0, 1 << 36, 0, 0)
    struct.pack_into("<H", header, 56, 1)
    (tmp_path / "huge").write_bytes(header + huge_notes)
    os.truncate(tmp_path / "huge", 1 << 37)
    assert "is oversized" in run_capped("dump", tmp_path / "huge")
    struct.pack_into("<Q", header, 40, 64)
    struct.pack_into("<H", header, 56, 0xFFFF)
    (tmp_path / "huge").write_bytes(header + b"\xff" * 64)
    assert "is oversized" in run_capped("dump", tmp_path / "huge")


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=100)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4095), st.binary(min_size=1, max_size=8)), max_size=8))
def test_a_corrupted_core_gives_stacks_or_one_error(core, changes):
    data = bytearray(core.read_bytes())
    [notes] = struct.unpack_from("<Q", data, 64 + 8)
    for in_notes, offset, new in changes:
        at = offset + notes * in_notes
        data[at : at + len(new)] = new
    core.with_name("corrupted").write_bytes(data)
    try:
        assert stacks_of(core.with_name("corrupted"))
    except pyunwind.Error as error:
        assert "; " in str(error)
