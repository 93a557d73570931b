"""A JVM whose description of its code makes no sense."""

import pytest

import pyunwind
from pyunwind._core.memory import ReadError
from pyunwind.errors import RuntimeNotUnderstoodWarning
from pyunwind.runtimes.hotspot import layout
from pyunwind.runtimes.hotspot.vmstructs import PAGE_BYTES, VMStructs
from pyunwind.target.snapshot.contents import Run
from pyunwind.target.snapshot.replay import put_runs
from tests.snapshots.fixtures import FOLDER

COMPILED = FOLDER / "x86_64" / "jdk25-compiled-threads.snapshot"


def test_a_call_whose_scope_is_malformed_does_not_lose_its_inlined_frames_silently(monkeypatch):
    intact = layout.debug_information
    monkeypatch.setattr(layout, "debug_information", lambda vm: intact(vm) | {"scopes_end": intact(vm)["scopes"]})
    with pyunwind.load(COMPILED) as process:
        pairs = [(thread.replayed, thread.saved.expected) for thread in process.threads()]
    assert any(frame.kind == "inlined" for _, expected in pairs for frame in expected.frames)
    for stack, expected in pairs:
        assert stack.frames == expected.frames[: len(stack.frames)]
        assert stack.complete == (stack.frames == expected.frames)


def test_code_heaps_that_overlap_are_refused(monkeypatch):
    intact = layout.code_heap_addresses
    monkeypatch.setattr(layout, "code_heap_addresses", lambda vm: 2 * intact(vm))
    with pytest.warns(RuntimeNotUnderstoodWarning, match="code heaps"), pyunwind.load(COMPILED) as process:
        frames = [frame for thread in process.threads() for frame in thread.replayed.frames]
    assert {frame.language for frame in frames} == {"native"}


@pytest.mark.parametrize("part", ["name", "value"])
def test_a_flag_that_cannot_be_read_does_not_count_as_off(part):
    with pyunwind.load(COMPILED) as process:
        memory, module = process.target.memory, process.unwinder.modules.exporting("gHotSpotVMStructs")
        intact, vm = VMStructs(memory, module), VMStructs(memory, module)
        assert intact.is_on("UseCompressedOops")
        first_name = intact.read(intact.static("JVMFlag::flags"), "JVMFlag::_name")
        lost_page = (first_name if part == "name" else intact._flags["UseCompressedOops"]) & -PAGE_BYTES
        vm._texts._pages.pop(lost_page // PAGE_BYTES, None)
        put_runs(memory, [Run(lost_page, b"")])
        with pytest.raises(ReadError):
            vm.is_on("UseCompressedOops")
