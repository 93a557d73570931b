"""A cold walk of Java frames over edits to all that it reads: the code heap, code, scopes, methods and stack chunks.

Python describes each JVM once, and only the C resolver is made anew.
"""

from functools import cache

from pyunwind._core import ffi, lib
from pyunwind._core.samples import walk_samples
from pyunwind._core.walker import Walker
from pyunwind.errors import Error
from pyunwind.runtimes import Unwinder
from pyunwind.runtimes.hotspot.continuations import describe_continuations
from pyunwind.runtimes.hotspot.stub_list import find_stub_list
from pyunwind.target.snapshot.journal import journal_of
from pyunwind.target.snapshot.replay import SnapshotTarget
from tests.fuzz.edits import random_scripts, read_script
from tests.fuzz.scenes import STEPPED_JVMS, Scene, asked_for, edited_memory, flattened, snapshot_at

SCENES_PER_FILE = 48
SPARE_HEAP_BYTES = 1 << 18
INTERPRETER_SHARE = 8
"""Mapping the interpreter is slow, so the other scenes end at their first interpreted frame."""


def seeds():
    return random_scripts(SCENES_PER_FILE * len(STEPPED_JVMS))


@cache
def described(path):
    """The JVM as it is at the file's end, and its layouts with and without the interpreter."""
    snapshot = snapshot_at(path)
    [jvm] = Unwinder(SnapshotTarget(flattened(snapshot, None))).runtimes
    pcs = {frame.pc for moment in snapshot.moments for thread in moment.threads for frame in thread.expected.frames}
    whole, compiled_only = layouts = [ffi.new("pu_hotspot_layout *", jvm._layout) for _ in range(2)]
    # The resolver's table for a heap's unused part would cost ASan more than the whole walk.
    for heap in (heap for layout in layouts for heap in layout.code.heaps):
        last = max((pc for pc in pcs if heap.start <= pc < heap.end), default=heap.start)
        heap.end = min(heap.end, last + SPARE_HEAP_BYTES)
    compiled_only.interpreter.queue_pointer = 0
    return jvm, whole, compiled_only


@cache
def answer(jvm, request):
    if request == lib.PU_HOTSPOT_FIND_STUB_LIST:
        return lib.pu_hotspot_set_stub_list, find_stub_list(jvm.target, jvm.module, jvm._layout)
    try:
        layout = describe_continuations(jvm._objects)
    except Error:
        layout = {}
    return lib.pu_hotspot_set_continuations, ffi.new("pu_hotspot_continuation_layout *", layout)


def walk_java_frames(scene, memory):
    def serve(request, _):
        give, value = answer(jvm, request)
        give(resolver, value)

    jvm, whole, compiled_only = described(scene.path)
    layout = compiled_only if scene.place % INTERPRETER_SHARE else whole
    walker, resolver = Walker(jvm.target.arch, memory, jvm.target.code_mask), lib.pu_hotspot_create(layout)
    walker.add_resolver(resolver, serve)
    return walk_samples(walker, [scene.thread.sample], memory)[0]


@cache
def stage(number):
    """The scene, its memory, and the addresses that its walk reads."""
    scene = Scene(STEPPED_JVMS, SCENES_PER_FILE, number)
    memory = SnapshotTarget(scene.snapshot).memory
    journal = journal_of(memory)
    walk_java_frames(scene, journal)
    return scene, memory, asked_for(journal)


def run(data):
    choice, edits = read_script(data)
    scene, memory, spans = stage(choice % (SCENES_PER_FILE * len(STEPPED_JVMS)))
    with edited_memory(memory, spans, edits, scene.landmarks):
        walk_java_frames(scene, memory)
