"""A JVM whose debug information makes no sense."""

import pyunwind
from pyunwind.runtimes.hotspot import layout
from tests.snapshots.fixtures import FOLDER


def test_a_call_whose_scope_is_malformed_does_not_lose_its_inlined_frames_silently(monkeypatch):
    intact = layout.debug_information
    monkeypatch.setattr(layout, "debug_information", lambda vm: intact(vm) | {"scopes_end": intact(vm)["scopes"]})
    with pyunwind.load(FOLDER / "x86_64" / "jdk25-compiled-threads.snapshot") as process:
        pairs = [(thread.replayed, thread.saved.expected) for thread in process.threads()]
    assert any(frame.kind == "inlined" for _, expected in pairs for frame in expected.frames)
    for stack, expected in pairs:
        assert stack.frames == expected.frames[: len(stack.frames)]
        assert stack.complete == (stack.frames == expected.frames)
