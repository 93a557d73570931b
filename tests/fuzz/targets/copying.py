"""A stop's copy of frames on a heap, from an edited stack and heap, and then a walk of that copy."""

import contextlib
import struct
from functools import cache
from itertools import pairwise

import pyunwind
from pyunwind._core import ffi, lib
from pyunwind._core.samples import walk_samples
from pyunwind.runtimes import Unwinder
from pyunwind.target.snapshot.contents import PAGE_SIZE
from pyunwind.target.snapshot.journal import journal_of
from pyunwind.target.snapshot.replay import SnapshotTarget, put_runs
from tests.fuzz.edits import random_scripts, read_script
from tests.fuzz.scenes import Scene, asked_for, edited_memory
from tests.snapshots.fixtures import PATHS

FILES = [path for path in PATHS if path.stem.startswith(("jdk21-steps", "jdk25-steps", "python", "firefox"))]
SCENES_PER_FILE = 16
SAMPLE_SHARE = 4
CAPACITIES = [1 << 16, 1 << 16, 9000, 200]
CONTINUATION_ENTRY = "jdk.internal.vm.Continuation.enterSpecial"
PIECE = struct.Struct("<QQ")


def seeds():
    return random_scripts(SCENES_PER_FILE * len(FILES))


def has_heap_frames(thread):
    """A virtual thread's are all given the sp of the frame that entered it."""
    return bool(thread.sample.copies) or any(
        caller.name == CONTINUATION_ENTRY and callee.sp == caller.sp and callee.kind != "stub"
        for callee, caller in pairwise(thread.expected.frames)
    )


def put_back(memory, copies):
    """Adds to the memory what a snapshot has only as a sample's copies. The pages must be kept alive."""
    pages, at = {}, 0
    while at < len(copies):
        address, size = PIECE.unpack_from(copies, at)
        for place, byte in enumerate(copies[at + PIECE.size :][:size], address):
            start = place - place % PAGE_SIZE
            if start not in pages:
                pages[start] = bytearray(memory.read_some(start, PAGE_SIZE).ljust(PAGE_SIZE, b"\0"))
            pages[start][place - start] = byte
        at += PIECE.size + (size + 7 & ~7)
    put_runs(memory, pages.items())
    return pages


def copied(walker, sample, heap, capacity=CAPACITIES[0]):
    """The sample, with the copies that a stop would make."""
    stack, room = ffi.from_buffer("uint8_t[]", sample.stack), ffi.new("uint8_t[]", capacity)
    copies = ffi.new("pu_copies *", {"bytes": room, "capacity": capacity})
    fields = {"tid": sample.tid, "stack_address": sample.stack_address, "stack": stack, "stack_size": len(stack)}
    held = ffi.new("pu_sample *", {**fields, "copies": copies, "held": heap.pointer})
    walker.arch.pack(sample.registers, held.registers)
    lib.pu_walker_copy_heap_frames(walker.pointer, held)
    return sample._replace(copies=bytes(ffi.buffer(room, copies.size)))


@cache
def stage(number):
    """The scene, its warm unwinder, its sample, the addresses that the copy reads, and pages to keep alive."""
    scene = Scene(FILES, SCENES_PER_FILE, number, has_heap_frames)
    target = SnapshotTarget(scene.snapshot)
    pages, unwinder = put_back(target.memory, scene.thread.sample.copies), Unwinder(target)
    scene.walk(unwinder)
    sample, journal = scene.with_stack_copy(target)._replace(copies=b""), journal_of(target.memory)
    copied(unwinder.walker, sample, journal)
    return scene, unwinder, sample, asked_for(journal), pages


def run(data):
    choice, edits = read_script(data)
    rest, number = divmod(choice, SCENES_PER_FILE * len(FILES))
    scene, unwinder, sample, spans, _ = stage(number)
    target = unwinder.target
    sample = scene.edited_sample(sample, [edit for edit in edits if not edit[1] % SAMPLE_SHARE], target.arch.pc)
    with edited_memory(target.memory, spans, [edit for edit in edits if edit[1] % SAMPLE_SHARE], scene.landmarks):
        sample = copied(unwinder.walker, sample, target.memory, CAPACITIES[rest % len(CAPACITIES)])
    with contextlib.suppress(pyunwind.Error):
        walk_samples(unwinder.walker, [sample])
