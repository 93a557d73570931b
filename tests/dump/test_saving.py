import json
import shutil
import stat

import pytest

import pyunwind
from pyunwind.errors import UsageError
from pyunwind.snapshots import QUICKEST, SnapshotWriter, write_snapshot
from tests.dump.programs import (
    chain_program,
    check_chain,
    check_has_no_secret,
    check_states,
    redactor_of,
    start_chain,
    start_states,
)
from tests.support.build import compile_c
from tests.support.workloads import Workload, main_thread, run_pyunwind, wait_until


def test_a_snapshot_replays_once_its_process_and_program_are_gone(tmp_path):
    program, path = shutil.copy(chain_program(), tmp_path), tmp_path / "chain.snapshot"
    path.touch(0o666)
    with start_chain(program) as workload:
        live = run_pyunwind("dump", workload.pid, "--json", "--save", path).stdout
    (tmp_path / "chain").unlink()
    assert run_pyunwind("dump", path, "--json").stdout == live
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    check_has_no_secret(path)
    with pyunwind.load(path) as process:
        check_chain([thread.replayed for thread in process.threads()])
        main = main_thread(process)
        top = main.stack().frames[0]
        assert process.unwind(main.tid, {"rip": top.pc, "rsp": top.sp, "pc": top.pc, "sp": top.sp}) == main.stack()
        with pytest.raises(UsageError, match="live process"):
            process.record(1)


@pytest.mark.parametrize("version", [8, 25])
def test_a_jvm_snapshot_keeps_names_and_states_but_no_environment(tmp_path, version):
    path = tmp_path / "jvm.snapshot"
    with start_states(version=version) as workload:
        live = run_pyunwind("dump", workload.pid, "--json", "--save", path).stdout
    assert json.loads(run_pyunwind("dump", path, "--json").stdout) == json.loads(live)
    check_states([thread.replayed for thread in pyunwind.load(path).threads()])
    check_has_no_secret(path)
    assert path.stat().st_size < 1_000_000


def test_a_snapshot_that_lacks_what_the_walker_needs_still_opens_whole(tmp_path):
    with start_chain(chain_program()) as workload:
        pyunwind.attach(workload.pid).save(tmp_path / "whole")
    snapshot = pyunwind.load(tmp_path / "whole").target.snapshot
    write_snapshot(snapshot._replace(files={}), tmp_path / "lacking", QUICKEST)
    threads = pyunwind.load(tmp_path / "lacking").threads()
    assert not any(thread.replayed.complete for thread in threads)
    check_chain([thread.stack() for thread in threads])


def test_one_file_holds_a_thread_at_many_moments(tmp_path):
    source = tmp_path / "deeper.c"
    source.write_text("""
        #include <stdio.h>
        void deeper(void) { puts("ready"); fflush(stdout); if (getchar() != EOF) deeper(); }
        int main(void) { deeper(); }
    """)
    with Workload([compile_c(source, "-O0")]) as workload, open(f"/proc/{workload.pid}/syscall", "rb", 0) as syscall:
        writer = SnapshotWriter(workload.pid)
        for _ in range(20):
            words = wait_until(lambda: syscall.seek(0) or syscall.read().split()[2:])
            sp, pc = (int(word, 16) for word in words[-2:])
            writer.unwind(workload.pid, {"rip": pc, "rsp": sp, "pc": pc, "sp": sp})
            workload.send()
            workload.expect("ready")
        writer.save(tmp_path / "deeper.snapshot")
    stacks = [thread.replayed for thread in pyunwind.load(tmp_path / "deeper.snapshot").threads()]
    assert [[frame.name for frame in stack.frames].count("deeper") for stack in stacks] == list(range(1, 21))


def test_an_unwritable_path_is_refused_before_anything_is_read(tmp_path):
    done = run_pyunwind("dump", 2**22 + 1, "--save", tmp_path / "absent" / "x.snapshot", status=1)
    assert "create its directory" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_values_that_start_alike_are_zeroed_up_to_the_last_byte_of_a_copy(encoding):
    values = ["token-one-1", "token-two-22", "日本語", "another secret"]
    redactor = redactor_of(**{f"V{number}": value for number, value in enumerate(values)})
    for copy in (value.encode(encoding) for value in values):
        assert redactor.redact_copy(copy + b"token-kept" + copy, []) == bytes(len(copy)) + b"token-kept" + bytes(
            len(copy)
        )
