"""Single register sets out of the committed snapshots, with the bytes that their walks read."""

import re
from array import array
from functools import cache
from typing import NamedTuple

from pyunwind.runtimes import Unwinder
from pyunwind.snapshots import walk_saved
from pyunwind.target.snapshot.contents import PAGE_SIZE, Run, Snapshot
from pyunwind.target.snapshot.decoding import read_snapshot
from pyunwind.target.snapshot.journal import journal_of, journalled
from pyunwind.target.snapshot.replay import SnapshotTarget, put_runs
from tests.fuzz.edits import edit_bytes, random_scripts
from tests.snapshots.fixtures import PATHS

SCENES_PER_SNAPSHOT = 16


class Scene(NamedTuple):
    snapshot: Snapshot
    """Of one moment."""
    thread: object
    addresses: list[int]
    """Every byte that a cold walk reads from the process's memory, apart from the runtimes' set-up."""
    set_up: array

    def walk(self, unwinder, sample=None):
        return walk_saved(unwinder, [sample or self.thread.sample], self.snapshot.moments[0].held)[0]

    def landmarks(self):
        """Values that look right, and so get past the first check."""
        frames = self.thread.expected.frames
        return [value for frame in frames for value in (frame.pc, frame.sp) if value] or [0]


@cache
def snapshot_at(path):
    with open(path, "rb") as file:
        return read_snapshot(str(path), file)


def flattened(snapshot, count):
    """The state after `count` moments, as a snapshot of one."""
    moments = snapshot.moments[:count]
    whole = moments[-1]._replace(
        memory=[run for moment in moments for run in moment.memory],
        mappings=next((moment.mappings for moment in reversed(moments) if moment.mappings), None),
        thread_ids=next((moment.thread_ids for moment in reversed(moments) if moment.thread_ids), None),
        recalled={key: value for moment in moments for key, value in moment.recalled.items()},
    )
    return snapshot._replace(moments=[whole])


def asked_for(journal):
    runs = [(start, run) for start, _, asked in journalled(journal) for run in re.finditer(b"\1+", asked)]
    return set().union(*(range(start + run.start(), start + run.end()) for start, run in runs))


@cache
def numbered_scene(number):
    snapshot = snapshot_at(PATHS[number % len(PATHS)])
    places = [(count, thread) for count, moment in enumerate(snapshot.moments, 1) for thread in moment.threads]
    count, thread = places[number // len(PATHS) * len(places) // SCENES_PER_SNAPSHOT]
    scene = Scene(flattened(snapshot, count), thread, [], [])
    target = SnapshotTarget(scene.snapshot)
    target.memory = journal_of(target.memory)
    unwinder = Unwinder(target)
    set_up = asked_for(target.memory)
    scene.walk(unwinder)
    return scene._replace(addresses=sorted(asked_for(target.memory) - set_up), set_up=array("Q", sorted(set_up)))


def seed_scripts():
    """Three scenes of each snapshot: making one is slow, and mutation finds the rest."""
    steps = (0, SCENES_PER_SNAPSHOT // 2, SCENES_PER_SNAPSHOT - 2)
    scripts = random_scripts(scene_count())
    return [script for number, script in enumerate(scripts) if number // len(PATHS) in steps]


def scene_count():
    return len(PATHS) * SCENES_PER_SNAPSHOT


def edit_memory(target, edits, others):
    """Apply edits of (address, how, operand). Returns the pages as they were, and as they are; keep both."""
    before, after = {}, {}
    for address, how, operand in edits:
        start = address - address % PAGE_SIZE
        if start not in before:
            before[start] = target.memory.read_some(start, PAGE_SIZE)
            after[start] = bytearray(before[start])
        edit_bytes(after[start], address - start, how, operand, others)
    runs = [[Run(*page) for page in pages.items()] for pages in (before, after)]
    put_runs(target.memory, runs[1])
    return runs
