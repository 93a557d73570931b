"""What fuzzing has found. Most of these fail only under the sanitizers, where CI runs them too."""

import struct

from pyunwind.runtimes import Unwinder
from pyunwind.snapshots import walk_saved
from pyunwind.target.snapshot.replay import SnapshotTarget
from tests.fuzz.scenes import edited_memory, flattened, snapshot_at
from tests.snapshots.fixtures import FOLDER, essentials


def last_moment(name):
    snapshot = flattened(snapshot_at(FOLDER / f"{name}.snapshot"), None)
    return SnapshotTarget(snapshot), snapshot.moments[0]


def test_a_walk_may_begin_with_a_thread_that_has_no_labels():
    target, moment = last_moment("x86_64/firefox-page")
    for thread in moment.threads:
        [stack] = walk_saved(Unwinder(target), [thread.sample], moment.held)
        assert essentials(stack) == essentials(thread.expected)


def test_a_return_address_in_js_that_follows_no_call_ends_the_stack():
    target, moment = last_moment("x86_64/node22-parked")
    frames = [(thread.sample, frame) for thread in moment.threads for frame in thread.expected.frames]
    calls = [(sample, frame.pc) for sample, frame in frames if frame.kind == "compiled"]
    assert calls
    for sample, pc in calls:
        stack = sample.stack.replace(struct.pack("<Q", pc), struct.pack("<Q", pc - 4))
        [walked] = walk_saved(Unwinder(target), [sample._replace(stack=stack)], moment.held)
        assert stack != sample.stack and not walked.complete


def test_a_library_whose_memory_is_not_its_file_is_not_opened_over_and_over(monkeypatch):
    target, moment = last_moment("x86_64/native-threads")
    unwinder, reloads = Unwinder(target), []
    [libc] = (module for module in unwinder.modules if module.name == "libc.so.6")
    build_id = libc.bias + libc.elf.summary.build_id_address
    monkeypatch.setattr(target, "mappings", lambda: reloads.append(1) or moment.mappings)
    flip_a_bit = 0, 2, 0
    with edited_memory(target.memory, [range(build_id, build_id + 1)], [flip_a_bit], []):
        stacks = walk_saved(unwinder, [thread.sample for thread in moment.threads], moment.held)
    assert not any(stack.complete for stack in stacks) and len(reloads) < 10
