"""A warm walk from edited registers, over edited stack contents and edited copies of frames on a heap."""

import contextlib
from functools import cache

import pyunwind
from pyunwind.runtimes import Unwinder
from pyunwind.target.snapshot.replay import SnapshotTarget
from tests.fuzz.edits import random_scripts, read_script
from tests.fuzz.scenes import Scene
from tests.snapshots.fixtures import PATHS

SCENES_PER_FILE = 16


def seeds():
    return random_scripts(SCENES_PER_FILE * len(PATHS))


@cache
def stage(number):
    """The scene, its unwinder, and its sample with the whole stack as a copy."""
    scene = Scene(PATHS, SCENES_PER_FILE, number)
    target = SnapshotTarget(scene.snapshot)
    unwinder = Unwinder(target)
    # Most walk as a recording does, where a wild pc does not have the mappings read again.
    unwinder.modules.follow(number >= len(PATHS))
    return scene, unwinder, scene.with_stack_copy(target)


def run(data):
    choice, edits = read_script(data)
    scene, unwinder, sample = stage(choice % (SCENES_PER_FILE * len(PATHS)))
    with contextlib.suppress(pyunwind.Error):
        scene.walk(unwinder, scene.edited_sample(sample, edits, unwinder.target.arch.pc))
