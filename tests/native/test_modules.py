"""Libraries that come, go, vanish from disk or live in another root."""

import os
import shutil
from pathlib import Path

import pytest

import pyunwind
from pyunwind.target import live
from pyunwind.target.files import open_inside
from tests.native.files import make_huge
from tests.native.programs import await_sleep, holds_chain, names, plugin, program, waiting_stack
from tests.support.procfs import children, state_of
from tests.support.workloads import Workload, wait_until


@pytest.fixture(params=["privileged", "without_map_files"])
def either_privilege(request, monkeypatch):
    """An ordinary user may not follow the links in map_files."""
    if request.param == "without_map_files":
        opener = live.open_regular
        monkeypatch.setattr(
            live, "open_regular", lambda path, *rest: None if "map_files" in path else opener(path, *rest)
        )


def enter(loader, path, function):
    loader.send(f"{path} {function}")
    loader.expect("ready")


def frame_in_plugin(stack):
    assert stack.complete
    return stack.frames[names(stack).index("main") - 1]


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build_id", "no_build_id"])
def test_a_library_at_a_reused_address_has_its_own_names_and_rules(flags):
    with Workload([program("loader")]) as loader, pyunwind.attach(loader.pid) as process:
        addresses = set()
        for function, size in [("first", 200), ("other", 400)] * 3:
            enter(loader, plugin(function, size, *flags), function)
            frame = frame_in_plugin(waiting_stack(loader.pid, process))
            assert (frame.name, frame.module) == (function, f"lib{function}.so")
            addresses.add(frame.pc)
    assert len(addresses) == 1


def test_while_following_a_module_changes_only_when_its_mapping_is_reported():
    with Workload([program("loader")]) as loader, pyunwind.attach(loader.pid) as process:
        modules, seen = process.unwinder.modules, []
        modules.follow()
        for function in ("first", "other"):
            enter(loader, plugin(function, 200), function)
            seen.append([module.name for module in modules if module.name in ("libfirst.so", "libother.so")])
            [code] = [each for each in process.target.mappings() if function in each.path and "x" in each.permissions]
            modules.mapped(code)
            assert frame_in_plugin(waiting_stack(loader.pid, process)).name == function
    assert seen == [[], ["libfirst.so"]]


def test_a_reported_library_that_was_deleted_at_once_is_read_from_memory(tmp_path, either_privilege):
    path = shutil.copy(plugin("first", 200), tmp_path)
    with Workload([program("loader")]) as loader, pyunwind.attach(loader.pid) as process:
        process.unwinder.modules.follow()
        enter(loader, path, "first")
        os.unlink(path)
        [code] = [each for each in process.target.mappings() if each.path == path and "x" in each.permissions]
        process.unwinder.modules.mapped(code)
        assert frame_in_plugin(waiting_stack(loader.pid, process)).name == "first"


@pytest.mark.parametrize(
    "replace",
    [lambda path: None, lambda path: shutil.copy(plugin("other", 400), path), os.mkfifo, make_huge],
    ids=["deleted", "upgraded", "fifo", "huge"],
)
def test_a_library_that_is_gone_from_disk_still_unwinds(tmp_path, either_privilege, replace):
    path = shutil.copy(plugin("first", 200), tmp_path)
    with Workload([program("loader")]) as loader:
        enter(loader, path, "first")
        os.unlink(path)
        replace(path)
        frame = frame_in_plugin(waiting_stack(loader.pid))
    assert (frame.name, frame.module) == ("first", "libfirst.so")


def test_a_deleted_program_keeps_its_local_names(tmp_path, either_privilege):
    with Workload([path := shutil.copy(program("waiter"), tmp_path)]) as workload:
        os.unlink(path)
        assert holds_chain(waiting_stack(workload.pid))


def test_a_library_that_is_cut_short_while_it_is_open_does_not_crash_us(tmp_path):
    path = shutil.copy(plugin("first", 200), tmp_path)
    with Workload([program("loader")]) as loader:
        enter(loader, path, "first")
        await_sleep(loader.pid)
        with pyunwind.attach(loader.pid) as process:
            os.truncate(path, 0)
            stack = waiting_stack(loader.pid, process)
    assert "wait_for_line" in names(stack) and "main" not in names(stack) and not stack.complete


@pytest.mark.parametrize("namespaces", ["-r", "-rm"])
def test_files_are_found_inside_and_outside_a_root_that_the_process_changed_to(tmp_path, either_privilege, namespaces):
    shutil.copy(plugin("first", 200), tmp_path)
    with Workload(["unshare", namespaces, program("loader"), tmp_path]) as loader:
        enter(loader, "/libfirst.so", "first")
        frame = frame_in_plugin(waiting_stack(loader.pid))
    assert frame.name == "first" and frame.line


def test_a_path_that_means_another_file_in_the_targets_mount_namespace(tmp_path, either_privilege):
    shutil.copy(plugin("other", 400), tmp_path / "lib.so")
    script = 'mount -t tmpfs none "$0" && cp "$1" "$0/lib.so" && exec "$2"'
    with Workload(["unshare", "-rm", "sh", "-c", script, tmp_path, plugin("first", 200), program("loader")]) as loader:
        enter(loader, tmp_path / "lib.so", "first")
        frame = frame_in_plugin(waiting_stack(loader.pid))
    assert frame.name == "first" and frame.line


def test_a_container_with_another_libc_and_its_own_pids(tmp_path, either_privilege):
    (tmp_path / "lib").mkdir()
    shutil.copy(next(Path("/lib").glob("ld-musl-*")), tmp_path / "lib")
    shutil.copy(program("waiter", compiler="musl-gcc"), tmp_path)
    with Workload(["unshare", "-rmpf", "--kill-child", f"--root={tmp_path}", "/waiter"]) as workload:
        [pid] = children(workload.pid)
        stack = waiting_stack(pid)
        assert live.LiveTarget(pid).thread_ids() == {pid: 1}
    assert holds_chain(stack) and "read" in names(stack) and names(stack)[-1] == "_start"


@pytest.mark.parametrize(
    ("compiler", "flag"), [("gcc", "-static"), ("gcc", "-static-pie"), ("musl-gcc", "-static"), ("gcc", "-no-pie")]
)
def test_programs_of_every_linkage_reach_their_root(compiler, flag):
    with Workload([program("waiter", flag, compiler=compiler)]) as workload:
        assert holds_chain(waiting_stack(workload.pid))


def test_a_process_whose_first_thread_has_exited():
    with Workload([program("threaded"), "leave"]) as workload:
        wait_until(lambda: state_of(workload.pid) == "Z")
        with pyunwind.attach(workload.pid) as process:
            [tid] = process.target.thread_ids().keys() - {workload.pid}
            assert holds_chain(waiting_stack(tid, process), ["in_thread"])


def test_a_process_that_runs_another_program_while_attached():
    command = ["sh", "-c", 'echo ready; read line; exec "$0"', program("waiter")]
    with Workload(command) as workload, pyunwind.attach(workload.pid) as process:
        assert waiting_stack(workload.pid, process).complete
        workload.send()
        workload.expect("ready")
        assert holds_chain(waiting_stack(workload.pid, process))


def test_closing_lets_go_of_every_file():
    with Workload([program("waiter")]) as workload:
        with pyunwind.attach(workload.pid) as process:
            assert waiting_stack(workload.pid, process).complete
            held = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()].count(str(program("waiter")))
        left = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()].count(str(program("waiter")))
    assert left == held - 1


@pytest.mark.parametrize("path", ["/../secret", "/up/secret", "/absolute", "/inner/../../secret"])
def test_no_path_leads_out_of_a_root(tmp_path, path):
    (tmp_path / "root/inner").mkdir(parents=True)
    (tmp_path / "secret").write_text("outside")
    (tmp_path / "root/secret").write_text("inside")
    (tmp_path / "root/up").symlink_to("../..")
    (tmp_path / "root/absolute").symlink_to("/secret")
    root = os.open(tmp_path / "root", os.O_PATH)
    assert open_inside(root, path).read_some(0, 99) == b"inside"
    os.close(root)
