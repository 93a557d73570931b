"""Other people's programs read our files, and must find the numbers that the naive model gives."""

import json
import random
import re

import pytest

from pyunwind import Profile
from tests.profiles import model
from tests.profiles.consumers import npm_package, pprof, pq
from tests.profiles.model import CALLS, MS, THREADS, Call, Sample, build

STRATEGIES = {
    "allocated": "native-allocations",
    "retained": "native-retained-allocations",
    "freed": "native-deallocations-memory",
    "free-sites": "native-deallocations-sites",
}


def random_stack(dice, calls=CALLS):
    return tuple(dice.choices(calls, k=dice.randint(1, 6)))


def cpu_samples(calls=CALLS):
    dice = random.Random(1)
    return [Sample(random_stack(dice, calls), dice.randint(1, 3), n * MS, dice.randrange(3)) for n in range(400)]


def allocation_rows():
    """Two threads that reuse 30 addresses. The first allocates, and either frees."""
    dice, live, rows = random.Random(2), {}, []
    for n in range(400):
        address = 2**46 + 16 * dice.randrange(30)
        size = -live.pop(address) if address in live else live.setdefault(address, dice.randint(1, 5000))
        rows.append(Sample(random_stack(dice), size, n * MS, dice.randrange(2) if size < 0 else 0, address))
    return rows


@pytest.mark.parametrize(
    "steps", [[], [("detach", "loop"), ("merge", "collect"), ("invert",)]], ids=["raw", "reshaped"]
)
def test_the_firefox_profiler_shows_the_same_tree_and_categories(tmp_path, steps):
    samples = cpu_samples([*CALLS, *map(Call, model.AWKWARD_NAMES)])
    model.transformed(build(samples, rate=1000), steps).save(tmp_path / "out.json.gz")
    zoomed = model.expected(samples, [*steps, ("range", 0.1005, 0.3005), ("threads", "worker")])
    with pq(tmp_path / "out.json.gz") as session:
        # One thread at a time, because the Firefox Profiler drops weights when it merges threads.
        for index, thread in enumerate(THREADS):
            rows = model.expected(samples, [*steps, ("threads", thread.name)])
            assert session.paths([index]) == model.expected_paths(rows)
            assert session.categories([index]) == model.expected_categories(rows)
        session.run("zoom", "push", "0.1005,0.3005")
        assert session.paths([1]) == model.expected_paths(zoomed)


def test_the_firefox_profiler_gives_the_same_allocation_summaries_zoomed_or_not(tmp_path):
    samples, steps = allocation_rows(), [("merge", "malloc"), ("drop", "Paint")]
    model.transformed(build(samples, "alloc"), steps).summary("freed").save(tmp_path / "out.json")
    with pq(tmp_path / "out.json") as session:
        # Its tree of freed memory is by the stack that allocated, but its categories are those of the frees.
        # The samples of the file, which hold the chosen summary, have ours.
        freed = model.expected(samples, steps, "freed")
        assert session.paths([0], "--strategy", "timing") == model.expected_paths(freed)
        assert session.categories([0], "--strategy", "timing") == model.expected_categories(freed)
        for zoom in ([], [("range", 0.1005, 0.3005)]):
            if zoom:
                session.run("zoom", "push", "0.1005,0.3005")
            for summary, strategy in STRATEGIES.items():
                rows = model.expected(samples, steps + zoom, summary)
                assert session.paths([0], "--strategy", strategy) == model.expected_paths(rows) != {}
                if summary != "freed":
                    assert session.categories([0], "--strategy", strategy) == model.expected_categories(rows)


def as_version_75(document):
    """Gaps become zeros, and flags say which values are real. pq checks that this is the format."""
    layouts = {
        "frameTable": ["inlineDepth", "address", "category", "nativeSymbol", "line", "column", "originalLocation"],
        "funcTable": ["isJS", "relevantForJS", "resource", "source", "lineNumber", "columnNumber", "originalLocation"],
    }
    for name, columns in layouts.items():
        table = document["shared"][name]
        table["flags"] = [0] * table["length"]
        for bit, column in enumerate(columns):
            for row, value in enumerate(table[column]):
                table["flags"][row] |= (
                    value > 0 if bit == 0 else value not in (None, -1) and value is not False
                ) << bit
                table[column][row] = max(value or 0, 0)
        del table[columns[0]]
    document["shared"]["frameTable"]["subcategory"] = [0] * document["shared"]["frameTable"]["length"]
    document["meta"]["preprocessedProfileVersion"] = 75
    del document["meta"]["pyunwind"]
    return document


def test_a_newer_file_from_another_program_reads_as_the_firefox_profiler_reads_it(tmp_path):
    build(cpu_samples(), rate=1000).save(tmp_path / "ours.json")
    (tmp_path / "theirs.json").write_text(json.dumps(as_version_75(json.loads((tmp_path / "ours.json").read_bytes()))))
    profile = Profile.load(tmp_path / "theirs.json").threads("main")
    with pq(tmp_path / "theirs.json") as session:
        assert (model.paths(profile), profile.categories()) == (session.paths([0]), session.categories([0]))
    places = {row.name: (row.module, row.file, row.line) for row in profile.functions()}
    assert (places["loop"], places["malloc"]) == (("", "app.js", 7), ("libc.so.6", "", 0))


def pprof_paths(path, *options):
    found = []
    for trace in re.split(r"-+\+-+\n", pprof("-traces", *options, path))[1:-1]:
        weight, names = re.search(r"^ *(\d+)(?:B|ms)? +(.*)", trace, re.MULTILINE | re.DOTALL).groups()
        found.append((tuple(name.strip() for name in reversed(names.splitlines())), int(weight)))
    return model.totals(found)


def test_pprof_reads_the_same_stacks_times_and_threads(tmp_path):
    samples = cpu_samples()
    build(samples, rate=1000).save(tmp_path / "out.pb.gz")
    everything, worker = (model.expected_paths(model.expected(samples, s)) for s in ([], [("threads", "worker")]))
    assert pprof_paths(tmp_path / "out.pb.gz", "-unit=ms") == everything
    assert pprof_paths(tmp_path / "out.pb.gz", "-sample_index=samples", "-tagfocus=thread=worker") == worker
    assert "A.run A.java:4" in pprof("-top", "-lines", tmp_path / "out.pb.gz")


@pytest.mark.parametrize("summary", STRATEGIES)
def test_pprof_reads_each_summary(tmp_path, summary):
    samples = allocation_rows()
    build(samples, "alloc").summary(summary).save(tmp_path / "out.pb.gz")
    assert pprof_paths(tmp_path / "out.pb.gz", "-unit=B") == model.expected_paths(model.expected(samples, [], summary))


def speedscope_table(page, path):
    """The total and self weight of each function in the first profile, from the Sandwich view."""
    page.goto((npm_package("speedscope") / "dist" / "release" / "index.html").as_uri())
    page.set_input_files("input[type=file]", path)
    page.wait_for_function("document.title.includes('pyunwind')")
    page.get_by_text("Sandwich").click()
    page.locator("tr:has(td):visible").first.wait_for()
    rows = [row.split("\t") for row in page.locator("tr:has(td):visible").all_inner_texts()]
    return {name.strip(): [float(cell.split()[0].replace(",", "")) for cell in cells] for *cells, name in rows}


@pytest.mark.parametrize("max_ordered_frames", [10**6, 10], ids=["in order", "summed"])
def test_speedscope_shows_the_same_totals(page, tmp_path, monkeypatch, max_ordered_frames):
    monkeypatch.setattr("pyunwind.formats.speedscope.MAX_ORDERED_FRAMES", max_ordered_frames)
    monkeypatch.setattr("pyunwind.tables.trees.PATH_BATCH_NODES", 50)
    samples = cpu_samples([*CALLS, Call("</script>"), Call("🔥")])
    build(samples).save(tmp_path / "out.speedscope.json")
    weights = model.totals((THREADS[sample.thread].name, sample.weight) for sample in samples)
    rows = model.expected(samples, [("threads", max(weights, key=weights.get))]).values()
    total = model.totals((name, weight) for names, _, weight in rows for name in set(names))
    own = model.totals((names[-1], weight) for names, _, weight in rows)
    assert speedscope_table(page, tmp_path / "out.speedscope.json") == {
        name: [total[name], own[name]] for name in total
    }
