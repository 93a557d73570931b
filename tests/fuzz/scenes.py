"""Single register sets out of the committed snapshots, with the bytes that their walks read."""

import re
from contextlib import contextmanager
from functools import cache, cached_property

from pyunwind.snapshots import walk_saved
from pyunwind.target.snapshot.contents import PAGE_SIZE
from pyunwind.target.snapshot.decoding import read_snapshot
from pyunwind.target.snapshot.journal import journalled
from pyunwind.target.snapshot.replay import put_runs
from tests.fuzz.edits import edit_bytes, edited_number, place_in
from tests.snapshots.fixtures import PATHS

STEPPED_JVMS = [path for path in PATHS if path.stem.startswith("jdk") and "threads" not in path.stem]
ROOT_FRAME_BYTES = 256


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


class Scene:
    """One of `per_file` evenly spaced register sets in each of `paths`. Numbers go round the files first."""

    def __init__(self, paths, per_file, number, is_wanted=lambda thread: True):
        self.place, file = divmod(number, len(paths))
        self.path = paths[file]
        snapshot = snapshot_at(self.path)
        places = [(count, thread) for count, moment in enumerate(snapshot.moments, 1) for thread in moment.threads]
        places = [(count, thread) for count, thread in places if is_wanted(thread)]
        count, self.thread = places[self.place * len(places) // per_file]
        self.snapshot = flattened(snapshot, count)
        self.held = self.snapshot.moments[0].held

    def walk(self, unwinder, sample=None):
        return walk_saved(unwinder, [sample or self.thread.sample], self.held)[0]

    def with_stack_copy(self, target):
        """The sample, with its whole stack as a copy."""
        sample = self.thread.sample
        if not sample.registers or sample.stack:
            return sample
        sp = sample.registers[target.arch.sp]
        top = max([sp, *(frame.sp or 0 for frame in self.thread.expected.frames)]) + ROOT_FRAME_BYTES
        return sample._replace(stack_address=sp, stack=target.memory.read_some(sp, min(top - sp, 1 << 20)))

    @cached_property
    def landmarks(self):
        """Values that look right, and so get past the first check. Each piece of the copies starts with its address."""
        in_frames = [value for frame in self.thread.expected.frames for value in (frame.pc, frame.sp) if value]
        return in_frames + [word for word in memoryview(self.thread.sample.copies).cast("Q") if word >> 20] or [0]

    def edited_sample(self, sample, edits, pc):
        """A quarter of the edits go to the registers, and the rest to the stack and to the copies of heap frames."""
        registers, names = dict(sample.registers), list(sample.registers)
        stack, copies = bytearray(sample.stack), bytearray(sample.copies)
        for where, how, operand in edits:
            where, part = divmod(where, 4)
            if data := part and (copies if copies and part > 1 else stack):
                edit_bytes(data, where % len(data), how, operand, self.landmarks)
            elif names:
                name = pc if where % 2 else names[where // 2 % len(names)]
                registers[name] = edited_number(registers[name], how, operand, self.landmarks)
        return sample._replace(registers=registers, stack=bytes(stack), copies=bytes(copies))


def asked_for(journal):
    """The ranges of addresses that were read through it."""
    runs = [(start, run) for start, _, asked in journalled(journal) for run in re.finditer(b"\1+", asked)]
    return [range(start + run.start(), start + run.end()) for start, run in runs]


@cache
def original_page(memory, start):
    """The cache also keeps it alive, as a memory does not copy the pages that it is given."""
    return memory.read_some(start, PAGE_SIZE)


@contextmanager
def edited_memory(memory, spans, edits, others):
    """Edits a snapshot's memory for a while, within the spans."""
    pages, others = {}, [*others, *(span.start for span in spans)]
    for where, how, operand in edits if spans else ():
        address = place_in(spans, where)
        start = address - address % PAGE_SIZE
        page = pages.setdefault(start, bytearray(original_page(memory, start)))
        edit_bytes(page, address - start, how, operand, others)
    put_runs(memory, pages.items())
    try:
        yield
    finally:
        put_runs(memory, [(start, original_page(memory, start)) for start in pages])
