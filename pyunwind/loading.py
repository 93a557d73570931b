"""A core file or a snapshot as a Process."""

import os
import stat
from collections.abc import Iterable, Mapping

from pyunwind._core.samples import Sample, walk_samples
from pyunwind.errors import Error, FormatError, NoSuchProcessError
from pyunwind.frames import Stack
from pyunwind.process import Path, Process, Thread
from pyunwind.snapshots import QUICKEST, replay, write_snapshot
from pyunwind.target.core import CoreTarget
from pyunwind.target.elf import ELF_MAGIC
from pyunwind.target.snapshot.container import MAGIC
from pyunwind.target.snapshot.contents import SavedThread, Snapshot
from pyunwind.target.snapshot.decoding import blaming_the_file, read_snapshot
from pyunwind.target.snapshot.replay import SnapshotTarget


class ReplayedThread(Thread):
    def __init__(self, process: Process, saved: SavedThread, stack: Stack) -> None:
        super().__init__(process, saved.sample.tid, saved.name, saved.state)
        self.saved = saved
        self.replayed = stack

    def stack(self, nonblocking: bool = False) -> Stack:
        """A later walker may need a page that the snapshot lacks. What was saved then gets further, and is kept."""
        saved = self.saved.expected
        return self.replayed if self.replayed.complete or len(self.replayed.frames) >= len(saved.frames) else saved


class ReplayedProcess(Process):
    """A snapshot. A thread that was saved at many moments is listed once for each."""

    target: SnapshotTarget

    def __init__(self, path: str, snapshot: Snapshot) -> None:
        # The shape of a recalled fact is known only to the code that uses it, so a wrong one shows during the walks.
        with blaming_the_file(path):
            super().__init__(SnapshotTarget(snapshot))
            self.replayed = [ReplayedThread(self, saved, stack) for saved, stack in replay(self.unwinder, self.target)]

    def threads(self) -> list[Thread]:
        return list(self.replayed)

    def stacks(self, tids: Iterable[int] | None = None, nonblocking: bool = False) -> dict[int, Stack]:
        latest = {thread.tid: thread.stack() for thread in self.replayed}
        return latest if tids is None else {tid: latest[tid] for tid in tids if tid in latest}

    def dump(self, nonblocking: bool = False) -> list[tuple[Thread, Stack]]:
        return [(thread, thread.stack()) for thread in self.replayed]

    def save(self, path: Path, nonblocking: bool = False) -> list[tuple[Thread, Stack]]:
        write_snapshot(self.target.snapshot, path, QUICKEST)
        return self.dump()

    def sample(self, tid: int) -> Sample:
        """The thread's latest. Whatever it lacks is in the target's memory."""
        for thread in reversed(self.replayed):
            if thread.tid == tid:
                return thread.saved.sample
        raise NoSuchProcessError(f"the snapshot has no thread {tid}; choose one of those that dump lists")

    def unwind(self, tid: int, registers: Mapping[str, int]) -> Stack:
        sample = self.sample(tid)._replace(registers=dict(registers))
        return walk_samples(self.unwinder.walker, [sample], self.target.memory)[0]


def load(path: Path, binaries: Iterable[Path] = ()) -> Process:
    """Open a core file or a snapshot. `binaries` are files and folders in which to look for what a core had mapped."""
    name = os.fspath(path)
    try:
        if not stat.S_ISREG(os.stat(name).st_mode):
            raise FormatError(f"{name} is not a regular file; give a pid, a core file or a snapshot")
        with open(name, "rb") as file:
            start = file.read(len(MAGIC))
            file.seek(0)
            snapshot = read_snapshot(name, file) if start and MAGIC.startswith(start) else None
    except OSError as error:
        raise Error(f"cannot read {name}: {error.strerror}; give a pid, a core file or a snapshot") from None
    if snapshot:
        return ReplayedProcess(name, snapshot)
    if start.startswith(ELF_MAGIC):
        places = [binaries] if isinstance(binaries, str | os.PathLike) else binaries
        return Process(CoreTarget(name, [os.fspath(place) for place in places]))
    raise FormatError(
        f"{name} is neither a core file nor a snapshot; decompress a core first, or use `report` for a profile"
    )
