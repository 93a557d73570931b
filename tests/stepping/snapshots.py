"""The committed snapshots that stepping recorded."""

import pyunwind
from pyunwind.runtimes import Unwinder
from pyunwind.snapshots import replay
from pyunwind.target.snapshot.replay import SnapshotTarget
from tests.snapshots.fixtures import PATHS, name_of
from tests.stepping.recorders import RECORDERS


def stepped_snapshots(arch=""):
    return [path for path in PATHS if name_of(path) in RECORDERS and path.parent.name.startswith(arch)]


def moments(path):
    """Each saved thread, with an unwinder that sees the target as it was then and has walked all before it."""
    target = SnapshotTarget(pyunwind.load(path).target.snapshot)
    unwinder = Unwinder(target)
    for thread, _ in replay(unwinder, target):
        yield unwinder, thread
