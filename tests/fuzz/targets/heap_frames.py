"""A walk over edited copies of frames on a heap: thread states, frames, code objects, strings and labels."""

import contextlib
from functools import cache

import pyunwind
from pyunwind.runtimes import Unwinder
from pyunwind.target.snapshot.replay import SnapshotTarget
from tests.fuzz.edits import edit_bytes, random_scripts, read_script
from tests.fuzz.scenes import numbered_scene, scene_count

COLD_SHARE = 16


@cache
def scenes():
    return [scene for scene in map(numbered_scene, range(scene_count())) if scene.thread.sample.copies]


@cache
def warm_unwinder(number):
    return Unwinder(SnapshotTarget(scenes()[number].snapshot))


def seeds():
    return random_scripts(len(scenes()))


def run(data):
    choice, edits = read_script(data)
    number = choice % len(scenes())
    scene = scenes()[number]
    sample = scene.thread.sample
    copies = bytearray(sample.copies)
    # Each piece starts with its address, so these words make links that lead somewhere.
    landmarks = scene.landmarks() + [word for word in memoryview(sample.copies).cast("Q") if word >> 20]
    for where, how, operand in edits:
        edit_bytes(copies, where % len(copies), how, operand, landmarks)
    with contextlib.suppress(pyunwind.Error):
        # A cold walk is a hundred times slower, but only it reads the code objects that a warm one trusts.
        is_cold = edits and not edits[0][0] % COLD_SHARE
        unwinder = Unwinder(SnapshotTarget(scene.snapshot)) if is_cold else warm_unwinder(number)
        scene.walk(unwinder, sample._replace(copies=bytes(copies)))
