import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyunwind import Kind, Profile
from pyunwind.tables import KINDS
from tests.profiles import model
from tests.profiles.model import CALLS, MS, Call, Sample, build, paths

calls = st.builds(
    Call,
    name=st.text(max_size=6) | st.sampled_from([*model.AWKWARD_NAMES, '"stack":[1,2]']),
    language=st.sampled_from(["native", "java", "js", "python"]),
    category=st.sampled_from(["", "Java", "Other", "ünusual"]),
    module=st.sampled_from(["", "/a/lib.so", "/b/lib.so"]),
    file=st.sampled_from(["", "A.java"]),
    signature=st.sampled_from(["", "(I)V"]),
    start_line=st.integers(0, 2),
    line=st.integers(0, 2),
    kind=st.sampled_from(Kind),
    approximate=st.booleans(),
    address=st.just(0),
)
varied_stacks = st.lists(calls | st.sampled_from(CALLS[-2:]), min_size=1, max_size=4).map(tuple)
weights = st.integers(1, 2**50) | st.sampled_from([0.5, 2.25])
varied_samples = st.lists(
    st.builds(Sample, varied_stacks, weights, st.integers(0, 10**15), model.threads, st.just(0)), max_size=5
)


def reopened(profile, ending):
    with tempfile.TemporaryDirectory() as folder:
        profile.save(f"{folder}/profile{ending}")
        return Profile.load(f"{folder}/profile{ending}")


def everything(profile):
    """Each sample with all that the profile knows of it. Categories belong to samples, so calls show none."""
    tables, rows, recording = profile.selection.calls, profile.samples, profile.selection.recording

    def stack(node):
        if node < 0:
            return ()
        frame = {key: values[tables.stacks.frame[node]] for key, values in tables.frames.columns().items()}
        row = frame.pop("function")
        function = {key: values[row] for key, values in tables.functions.columns().items()}
        return (
            *stack(tables.stacks.parent[node]),
            Call(**function | frame | {"kind": KINDS[frame["kind"]], "category": ""}),
        )

    columns = zip(rows.time_ns, rows.thread, rows.weight, rows.stack, rows.category, strict=True)
    return sorted((t, recording.threads[n], w, stack(s), recording.categories[c]) for t, n, w, s, c in columns)


def as_given(samples):
    def bare(stack):
        return tuple(call._replace(category="") for call in stack)

    return sorted(
        (s.time_ns, model.THREADS[s.thread], s.weight, bare(s.stack), model.category_of(s.stack)) for s in samples
    )


@settings(max_examples=80)
@given(varied_samples, st.sampled_from([".json", ".json.gz"]))
def test_the_firefox_file_loses_nothing(samples, ending):
    profile = build(samples, "wall", rate=99.5, start_time=1.7e9, duration=2.5, command="app </b>", lost=3)
    again = reopened(profile, ending)
    assert everything(again) == as_given(samples)
    assert again.metadata == profile.metadata


@settings(max_examples=80)
@given(model.cpu_samples, model.step_lists)
def test_a_transformed_profile_keeps_its_tree_and_its_original_categories_in_a_file(samples, steps):
    steps = [step for step in steps if step != ("generated", "keep")]
    profile, rows = model.transformed(build(samples), steps), model.expected(samples, steps)
    again = reopened(profile, ".json")
    assert paths(again) == model.expected_paths(rows)
    assert again.categories() == model.expected_categories(rows)
    assert not rows or paths(reopened(profile, ".collapsed")) == model.expected_paths(rows)


@settings(max_examples=80)
@given(model.allocation_rows, st.lists(model.filtering_steps, max_size=2))
def test_a_filtered_allocation_profile_gives_every_summary_from_its_file(samples, steps):
    again = reopened(model.transformed(build(samples, "alloc"), steps).summary("freed"), ".json")
    assert paths(again) == model.expected_paths(model.expected(samples, steps, "freed"))
    for summary in ("allocated", "retained", "free-sites"):
        rows = model.expected(samples, [*steps, ("threads", "main", "child")], summary)
        assert paths(again.summary(summary).threads("main", "child")) == model.expected_paths(rows)


@pytest.mark.parametrize("event", ["cpu", "alloc"])
def test_columns_that_are_read_in_pieces_come_back_whole(event):
    samples = [Sample((CALLS[n % 3],), 1 + n % 2, n * 1_000_003, n % 2, 2**47 + n) for n in range(50_000)]
    profile = build(samples, event).drop("malloc")
    before, after = profile.samples, reopened(profile, ".json.gz").samples
    assert len(after) == 33_333
    for key in ("time_ns", "thread", "weight"):
        assert getattr(after, key).tolist() == getattr(before, key).tolist()


@pytest.mark.parametrize("ending", [".json", ".collapsed", ".html", ".pb.gz", ".speedscope.json"])
@pytest.mark.parametrize(
    "samples", [[], [Sample((Call("caf\udce9", module="/\udcff"),))]], ids=["empty", "undecodable"]
)
def test_no_recording_is_lost_for_want_of_samples_or_of_decodable_names(tmp_path, ending, samples):
    build(samples, command="\udcff").save(tmp_path / f"out{ending}")
    assert [file.name for file in tmp_path.iterdir()] == [f"out{ending}"]


RELEASED_SAMPLES = [Sample(tuple(CALLS), 64, MS, 0, 4096), Sample(tuple(CALLS[:2]), 32, 2 * MS, 2, 4096)]


def test_files_of_the_first_release_still_open_whole():
    cpu, allocations = (Profile.load(Path(__file__).with_name(f"version-1-{event}.json")) for event in ("cpu", "alloc"))
    assert everything(cpu) == as_given(RELEASED_SAMPLES)
    assert everything(allocations.summary("allocated")) == as_given(RELEASED_SAMPLES)
    assert everything(allocations) == as_given(RELEASED_SAMPLES[1:])
    assert cpu.metadata[:6] == ("cpu", 100, 1.7e9, 1, "app", 2)


@pytest.mark.parametrize("ending", [".json", ".html"])
def test_a_file_is_the_same_however_its_columns_are_cut_into_pieces(tmp_path, monkeypatch, ending):
    profile = build([Sample(tuple(CALLS[n:]), 1, n * MS, 0, 0) for n in range(len(CALLS))])
    profile.save(whole := tmp_path / f"whole{ending}")
    monkeypatch.setattr("pyunwind.formats.large_json.PIECE_ROWS", 2)
    profile.save(pieces := tmp_path / f"pieces{ending}")
    assert pieces.read_bytes() == whole.read_bytes()
