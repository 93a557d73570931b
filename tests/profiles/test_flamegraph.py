"""The flame graph in a real browser, driven by mouse and keyboard."""

import pytest

from tests.profiles.model import AWKWARD_NAMES, CALLS, Call, Sample, build, stack_of

ROW_PX = 20
SAMPLES = [
    Sample(stack_of("main;parse;lex"), 5),
    Sample(stack_of("main;parse"), 1),
    Sample(stack_of("main;render;lex"), 2, thread=1),
    Sample(stack_of("idle"), 2, thread=1),
]


@pytest.fixture
def show(page, tmp_path):
    def show(profile):
        profile.save(tmp_path / "graph.html")
        page.goto((tmp_path / "graph.html").as_uri())

    return show


def point(page, across, row):
    box = page.locator("#graph").bounding_box()
    return box["x"] + across * box["width"], box["y"] + (row + 0.5) * ROW_PX


def tooltip(page, across, row):
    page.mouse.move(*point(page, across, row))
    return page.inner_text("#tooltip").split("\n") if page.is_visible("#tooltip") else None


def pixel(page, across, row):
    script = """([across, y]) => {
        const canvas = document.getElementById("graph");
        return [...canvas.getContext("2d").getImageData(across * canvas.width, y, 1, 1).data];
    }"""
    return page.evaluate(script, [across, (row + 0.5) * ROW_PX])


def test_a_click_zooms_in_and_escape_zooms_out(page, show):
    show(build(SAMPLES))
    assert tooltip(page, 0.3, 2)[:5] == ["parse", "Total", "60.0% · 6 samples", "Self", "10.0% · 1 sample"]
    assert tooltip(page, 0.9, 2) is None
    page.mouse.click(*point(page, 0.7, 2))
    assert [tooltip(page, across, 2)[0] for across in (0.01, 0.99)] == ["render", "render"]
    page.keyboard.press("Escape")
    assert tooltip(page, 0.01, 2)[0] == "parse"


def test_search_highlights_matches_and_counts_each_sample_once(page, show):
    show(build(SAMPLES))
    page.keyboard.press("/")
    page.keyboard.type("/parse|lex/")
    assert page.inner_text("#matched") == "80.0%"
    assert pixel(page, 0.45, 2) == pixel(page, 0.75, 3) != pixel(page, 0.75, 2)


def test_inverting_and_choosing_a_thread_combine(page, show):
    show(build(SAMPLES))
    page.click("#invert")
    assert tooltip(page, 0.1, 1)[:3] == ["lex", "Total", "70.0% · 7 samples"]
    assert tooltip(page, 0.6, 2)[:3] == ["render", "Total", "20.0% · 2 samples"]
    page.select_option("#thread", label="worker (11) · 40.0%")
    assert page.inner_text("#facts") == "4 cpu samples"
    assert [tooltip(page, 0.75, row)[0] for row in (1, 2, 3)] == ["lex", "render", "main"]


def test_colours_follow_category_and_kind_and_the_legend_follows_the_original_stacks(page, show):
    interpreted, inlined = CALLS[4], CALLS[5]._replace(name="B.get")
    show(build([Sample((interpreted, inlined, CALLS[1], CALLS[3]), 3), Sample((interpreted,))]).merge("collect"))
    assert page.inner_text("#legend").split() == ["GC", "75.0%", "Java", "25.0%"]
    java, inlined_java, native = (pixel(page, 0.5, row) for row in (1, 2, 3))
    assert java != inlined_java
    assert java[1] > java[0] and native[0] > native[1]
    page.select_option("#colouring", "kind")
    assert pixel(page, 0.5, 1) != java
    assert page.inner_text("#legend").split() == ["native", "75.0%", "interpreted", "25.0%"]


def test_names_stay_text(page, show):
    title = "app <b>&amp; {script}"
    show(build([Sample(tuple(Call(name, category=name, file=name) for name in AWKWARD_NAMES))], command=title))
    shown = [tooltip(page, 0.5, row + 1)[0] for row in range(len(AWKWARD_NAMES))]
    assert shown == [name.replace("\n", "\\n") for name in AWKWARD_NAMES]
    assert page.title() == page.inner_text("h1") == title


def test_an_allocation_graph_shows_its_summary_and_its_losses(page, show):
    rows = [Sample(stack_of("grab"), 3072, address=8), Sample(stack_of("release"), -3072, address=8)]
    show(build(rows, "alloc", lost=5).summary("free-sites"))
    assert tooltip(page, 0.5, 1)[:3] == ["release", "Total", "100.0% · 3.0 KiB"]
    assert "5 allocation events were lost" in page.inner_text("#warnings")
    show(build(rows, "alloc"))
    assert page.inner_text("#facts") == "0 bytes retained"


def test_a_comparison_is_red_where_a_share_grew_and_blue_where_it_shrank(page, show):
    before, after = ([Sample(stack_of("main;a"), a), Sample(stack_of("main;b"), b)] for a, b in ((5, 5), (90, 10)))
    show(build(before).diff(build(after)))
    (red, _, less_blue, _), (less_red, _, blue, _) = pixel(page, 0.5, 2), pixel(page, 0.9, 2)
    assert red > less_blue + 20 and blue > less_red + 20
    assert tooltip(page, 0.9, 2) == ["b", "Before", "50.0%", "After", "10.0%", "Change", "\N{MINUS SIGN}40.0%"]


def test_the_end_of_a_stack_ten_thousand_deep_can_be_reached(page, show):
    show(build([Sample(stack_of("recurse;" * 10_000 + "leaf"))]))
    page.evaluate("document.getElementById('scroller').scrollTop = 1e9")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    last_row = page.locator("#graph").bounding_box()["height"] / ROW_PX - 2
    assert tooltip(page, 0.5, last_row)[0] == "leaf"
    assert pixel(page, 0.5, last_row)[3] == 255
