"""A profile that a real Firefox saves. Expected values come from walking its JSON, and from the Firefox Profiler."""

import json
import os
import subprocess
from itertools import pairwise

import pytest

from pyunwind import Profile
from tests.profiles.consumers import pq
from tests.profiles.model import GENERATED, paths, totals
from tests.support.runtimes import installed
from tests.support.workloads import OFFLINE

# The regular expression runs as generated code that has no JS frame. Firefox spins nested event loops as it quits.
PAGE = """<script>
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
function work() { for (let i = 0; i < 100; i++) fib(22) + /(a+)+b/.test("a".repeat(17)); }
work();
</script>"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firefox")
    (folder / "page.html").write_text(PAGE)
    (folder / "profile").mkdir()
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MOZ_PROFILER_STARTUP": "1",
        "MOZ_PROFILER_STARTUP_FEATURES": "js,stackwalk",
        "MOZ_PROFILER_STARTUP_FILTERS": "GeckoMain",
        "MOZ_PROFILER_STARTUP_INTERVAL": "4",
        "MOZ_PROFILER_SHUTDOWN": str(folder / "gecko.json"),
    }
    options = ["--headless", "--profile", folder / "profile", "--screenshot", folder / "page.png"]
    command = [*OFFLINE, installed("firefox-esr"), *options, (folder / "page.html").as_uri()]
    subprocess.run(command, env=environment, capture_output=True, check=True, timeout=300)
    return folder / "gecko.json"


@pytest.fixture(scope="module")
def profile(saved):
    return Profile.load(saved)


def raw_stacks(process):
    """Each sample's location strings, oldest first, with "lib" for an address in a library."""
    for thread in process["threads"]:
        names = [thread["stringTable"][frame[0]] for frame in thread["frameTable"]["data"]]
        for index, name in enumerate(names):
            if name.startswith("0x") and any(lib["start"] <= int(name, 16) < lib["end"] for lib in process["libs"]):
                names[index] = "lib"
        stacks = []
        for prefix, frame in thread["stackTable"]["data"]:
            stacks.append((*(() if prefix is None else stacks[prefix]), names[frame]))
        yield from (stacks[sample[0]] for sample in thread["samples"]["data"] if sample[0] is not None)
    for child in process["processes"]:
        yield from raw_stacks(child)


@pytest.fixture(scope="module")
def stacks(saved):
    return list(raw_stacks(json.loads(saved.read_bytes())))


def test_detach_moves_nested_event_loops_to_the_root(profile, stacks):
    def cut(stack):
        return stack[max((at for at, name in enumerate(stack) if name.startswith("SpinEventLoopUntil")), default=0) :]

    expected = totals(((cut(stack)[0], len(cut(stack))), 1) for stack in stacks)
    detached = paths(profile.detach("SpinEventLoopUntil").generated("keep"))
    assert any(root.startswith("SpinEventLoopUntil") for root, _ in expected)
    assert totals(((path[0], len(path)), weight) for path, weight in detached.items()) == expected


def test_only_jit_addresses_are_generated_code(profile, stacks):
    def is_jit(stack):
        return stack[-1].startswith("0x") and stack[-1] != "0x0" and any(n == "lib" or "://" in n for n in stack)

    in_jit, labelled = sum(map(is_jit, stacks)), paths(profile)
    assert in_jit > 0
    assert sum(weight for path, weight in labelled.items() if path[-1] == GENERATED) == in_jit
    assert not any(path[1:2] == (GENERATED,) or (GENERATED,) * 2 in pairwise(path) for path in labelled)
    kept = {name for path in paths(profile.generated("keep")) for name in path if name.startswith("0x")}
    assert {stack[-1] for stack in stacks if is_jit(stack)} <= kept <= {name for stack in stacks for name in stack}


def test_merged_jit_code_counts_for_its_js_function(profile, stacks):
    def owner(stack):
        return next(name for name in reversed(stack) if not name.startswith("0x")).partition(" (file:")[0]

    merged = {row.name: row for row in profile.generated("merge").functions()}
    assert merged["fib"].self == sum(owner(stack) == "fib" for stack in stacks) > 0
    assert (os.path.basename(merged["fib"].file), merged["fib"].line, merged["fib"].category) == (
        "page.html",
        2,
        "JavaScript",
    )
    assert profile.generated("merge").total == len(stacks)


def test_categories_agree_with_the_firefox_profiler_before_and_after_conversion(saved, profile, tmp_path):
    profile.detach("SpinEventLoopUntil").language("js").save(tmp_path / "out.json")
    for path in (saved, tmp_path / "out.json"):
        with pq(path) as session:
            assert session.categories(range(len(profile.selection.recording.threads))) == profile.categories()
