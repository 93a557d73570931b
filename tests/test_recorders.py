"""This is outside tests/snapshots, which also runs under ASan, since recorders import capstone and ASan refuses it."""

from tests.snapshots.fixtures import PATHS, name_of, recorders


def test_every_snapshot_can_be_recorded_again():
    assert set(map(name_of, PATHS)) <= set(recorders())
