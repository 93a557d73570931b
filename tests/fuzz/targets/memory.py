"""A cold walk over edited memory: code headers, scopes, methods, heap objects, and the runtimes' own tables."""

import contextlib

import pyunwind
from pyunwind.runtimes import Unwinder
from pyunwind.target.snapshot.replay import SnapshotTarget
from tests.fuzz.edits import read_script
from tests.fuzz.scenes import edit_memory, numbered_scene, scene_count, seed_scripts

SET_UP_SHARE = 8


def seeds():
    return seed_scripts()


def run(data):
    choice, edits = read_script(data)
    scene = numbered_scene(choice % scene_count())
    target = SnapshotTarget(scene.snapshot)
    pools = [scene.addresses if where % SET_UP_SHARE else scene.set_up for where, _, _ in edits]
    placed = [
        (pool[where // SET_UP_SHARE % len(pool)], how, operand)
        for pool, (where, how, operand) in zip(pools, edits, strict=True)
        if pool
    ]
    target.edited_pages = edit_memory(target, placed, scene.landmarks() + scene.addresses[::64])
    with contextlib.suppress(pyunwind.Error):
        scene.walk(Unwinder(target))
