"""A warm walk from edited registers over edited stack contents."""

import contextlib
from functools import cache

import pyunwind
from pyunwind.runtimes import Unwinder
from pyunwind.target.snapshot.replay import SnapshotTarget
from tests.fuzz.edits import edit_bytes, edited_number, read_script
from tests.fuzz.scenes import numbered_scene, scene_count, seed_scripts

REGISTER_SHARE = 4
ROOT_FRAME_BYTES = 256


def seeds():
    return seed_scripts()


@cache
def stage(number):
    """The scene, its unwinder, and its sample with the whole stack as a copy."""
    scene = numbered_scene(number)
    target, sample = SnapshotTarget(scene.snapshot), scene.thread.sample
    if sample.registers and not sample.stack:
        sp = sample.registers[target.arch.sp]
        top = max([sp, *(frame.sp or 0 for frame in scene.thread.expected.frames)]) + ROOT_FRAME_BYTES
        sample = sample._replace(stack_address=sp, stack=target.memory.read_some(sp, min(top - sp, 1 << 20)))
    return scene, Unwinder(target), sample, scene.landmarks()


def run(data):
    choice, edits = read_script(data)
    scene, unwinder, sample, landmarks = stage(choice % scene_count())
    registers, stack, names = dict(sample.registers), bytearray(sample.stack), list(sample.registers)
    for where, how, operand in edits:
        where, in_stack = divmod(where, REGISTER_SHARE)
        if in_stack and stack:
            edit_bytes(stack, where % len(stack), how, operand, landmarks)
        elif names:
            name = unwinder.target.arch.pc if where % 2 else names[where // 2 % len(names)]
            registers[name] = edited_number(registers[name], how, operand, landmarks)
    with contextlib.suppress(pyunwind.Error):
        scene.walk(unwinder, sample._replace(registers=registers, stack=bytes(stack)))
