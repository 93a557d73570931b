import pytest

from tests.snapshots.fixtures import PATHS, check_replay, name_of, recorders


@pytest.mark.parametrize("path", PATHS, ids=name_of)
def test_snapshot_gives_its_expected_frames(path):
    assert check_replay(path) > 0


def test_every_snapshot_can_be_recorded_again():
    assert set(map(name_of, PATHS)) <= set(recorders())


def test_snapshots_stay_small_enough_to_commit():
    assert 0 < sum(path.stat().st_size for path in PATHS) < 25_000_000
