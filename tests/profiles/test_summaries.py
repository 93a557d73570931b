import pytest
from hypothesis import given, settings

from tests.profiles import model
from tests.profiles.model import MS, Sample, build, paths, stack_of

SUMMARIES = ["allocated", "retained", "freed", "free-sites"]


def event(time_ms, site, size, address, thread=0):
    return Sample(stack_of(site), size, time_ms * MS, thread, address)


def by_site(profile):
    return {row.name: row.self for row in profile.functions()}


@settings(max_examples=200)
@given(model.allocation_rows, model.step_lists)
def test_every_summary_agrees_with_a_naive_replay_under_any_range_and_transform(samples, steps):
    raw = build(samples, "alloc")
    for summary in SUMMARIES:
        rows = model.expected(samples, steps, summary)
        for profile in model.transformed(raw, steps).summary(summary), model.transformed(raw.summary(summary), steps):
            assert profile.samples.index.tolist() == list(rows)
            assert paths(profile) == model.expected_paths(rows)
            assert profile.categories() == model.expected_categories(rows)


def test_the_range_applies_before_frees_are_matched():
    blocks = [event(n, "grab", 1, 16 * n) for n in range(100)] + [
        event(1000 + n, "drop", -1, 16 * n) for n in range(50)
    ]
    profile = build(blocks, "alloc")
    assert (profile.total, profile.range(end=1).total) == (50, 100)
    late = profile.range(start=1)
    assert [by_site(late.summary(summary)) for summary in SUMMARIES] == [{}, {}, {}, {"drop": 50}]


def test_realloc_in_place_retains_only_the_last_size():
    profile = build([event(1, "first", 10, 64), event(2, "grow", -10, 64), event(2, "grow", 30, 64)], "alloc")
    assert by_site(profile) == {"grow": 30}
    assert by_site(profile.summary("freed")) == {"first": 10}


@pytest.mark.parametrize("step", [("threads", "main"), ("drop", "release"), ("focus", "grab")])
def test_a_free_that_a_filter_hides_still_frees_its_block(step):
    profile = build([event(1, "grab", 10, 64), event(2, "release", -10, 64, thread=1)], "alloc")
    assert model.transformed(profile, [step]).total == 0


def test_a_free_in_another_process_frees_nothing():
    assert build([event(1, "grab", 10, 64), event(2, "release", -10, 64, thread=2)], "alloc").total == 10
