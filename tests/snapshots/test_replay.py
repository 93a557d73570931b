import pytest

from tests.snapshots.fixtures import PATHS, check_replay, name_of


@pytest.mark.parametrize("path", PATHS, ids=name_of)
def test_snapshot_gives_its_expected_frames(path):
    assert check_replay(path) > 0


def test_snapshots_stay_small_enough_to_commit():
    assert 0 < sum(path.stat().st_size for path in PATHS) < 25_000_000
