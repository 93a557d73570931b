"""A cold start and walk over edited memory: the runtimes' own tables, code, heap objects and frames on a heap."""

import contextlib
from functools import cache

import pyunwind
from pyunwind._core import lib
from pyunwind.runtimes import Unwinder
from pyunwind.target.snapshot.journal import journal_of
from pyunwind.target.snapshot.replay import SnapshotTarget
from tests.fuzz.edits import random_scripts, read_script
from tests.fuzz.scenes import STEPPED_JVMS, Scene, asked_for, edited_memory
from tests.snapshots.fixtures import PATHS

FILES = [path for path in PATHS if path not in STEPPED_JVMS]
"""`scopes` takes the others."""
SCENES_PER_FILE = 8
SET_UP_SHARE, SAMPLE_SHARE = 4, 5


def seeds():
    return random_scripts(SCENES_PER_FILE * len(FILES))


@cache
def stage(number):
    """The scene, its target, and the addresses that the set-up and the walk read."""
    scene = Scene(FILES, SCENES_PER_FILE, number)
    watched = SnapshotTarget(scene.snapshot)
    watched.memory = journal_of(watched.memory)
    unwinder = Unwinder(watched)
    set_up = asked_for(watched.memory)
    lib.pu_journal_clear(watched.memory.pointer)
    scene.walk(unwinder)
    return scene, SnapshotTarget(scene.snapshot), set_up, asked_for(watched.memory)


def run(data):
    choice, edits = read_script(data)
    rest, number = divmod(choice, SCENES_PER_FILE * len(FILES))
    scene, target, set_up, walked = stage(number)
    spans = set_up if rest % SET_UP_SHARE == 1 else walked
    to_sample = [edit for edit in edits if not edit[1] % SAMPLE_SHARE]
    sample = scene.edited_sample(scene.thread.sample, to_sample, target.arch.pc)
    to_memory = [edit for edit in edits if edit[1] % SAMPLE_SHARE]
    with edited_memory(target.memory, spans, to_memory, scene.landmarks), contextlib.suppress(pyunwind.Error):
        scene.walk(Unwinder(target), sample)
