"""A profile as a plain list of samples, and each transform as a loop over it: the oracle for the columnar code."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

from hypothesis import strategies as st

from pyunwind import Kind, Profile
from pyunwind.tables import KINDS, Calls, Frames, Functions, Metadata, Samples, Stacks, Thread

GENERATED = "(generated code)"
THREADS = [Thread(10, 10, "main"), Thread(10, 11, "worker"), Thread(20, 20, "child")]
MS = 1_000_000


class Call(NamedTuple):
    name: str
    language: str = "native"
    category: str = "native"
    module: str = ""
    file: str = ""
    signature: str = ""
    start_line: int = 0
    line: int = 0
    kind: Kind = Kind.NATIVE
    approximate: bool = False
    address: int = 0


class Sample(NamedTuple):
    stack: tuple
    """Of Call, oldest first. None once it has been dropped."""
    weight: float = 1
    time_ns: int = 0
    thread: int = 0
    address: int = 0


CALLS = [
    Call("main", module="/bin/app"),
    Call("malloc", module="/lib/libc.so.6"),
    Call("memcpy", category="", module="/lib/libc.so.6"),
    Call("collect", category="GC", module="/lib/libjvm.so"),
    Call("A.run", "java", "Java", file="A.java", line=3, kind=Kind.INTERPRETED),
    Call("A.run", "java", "Java", file="A.java", line=4, kind=Kind.INLINED, approximate=True),
    Call("loop", "js", "JS", file="app.js", start_line=7, line=9, kind=Kind.COMPILED),
    Call("Paint", category="Graphics", kind=Kind.LABEL),
    Call(GENERATED, category="generated", kind=Kind.GENERATED, address=0x1000),
    Call(GENERATED, category="generated", kind=Kind.GENERATED, address=0x2000),
]
NAMES = sorted({call.name for call in CALLS} - {GENERATED})
AWKWARD_NAMES = [
    "</script><script>document.title='run'</script>",
    "<!--",
    "a;b",
    "two\nlines",
    "🔥 é",
    "{data}{script}",
]


def stack_of(text):
    return tuple(map(Call, text.split(";")))


def build(samples, event="cpu", **metadata):
    """A Profile with a row for every frame of every sample, so that the product has to merge them."""
    calls, parents, leaves = list(CALLS), [], []
    for sample in samples:
        for depth, call in enumerate(sample.stack):
            parents.append(len(parents) - 1 if depth else -1)
            calls.append(call)
        leaves.append(len(parents) - 1)
    name, language, category, module, file, signature, start, line, kind, approximate, address = zip(
        *calls, strict=True
    )
    tables = Calls(
        Functions.of(name, module, file, signature, language, category, start),
        Frames.of(range(len(calls)), line, list(map(KINDS.index, kind)), approximate, address),
        Stacks.of(parents, range(len(CALLS), len(calls))),
    )
    columns = ([getattr(sample, key) for sample in samples] for key in ("time_ns", "thread", "weight", "address"))
    return Profile.from_columns(tables, THREADS, Samples.of(leaves, *columns), Metadata(event, **metadata))


def category_of(stack):
    calls = [call for call in reversed(stack) if call.category]
    label = next((call for call in calls if call.category != "native"), None)
    if label and label.kind is Kind.LABEL:
        return label.category
    caller = next((call.category for call in calls if call.category not in ("native", "JVM")), None)
    return caller if caller in ("GC", "JIT compiler") else calls[0].category if calls else "Other"


def positions(stack, name):
    return [index for index, call in enumerate(stack) if call.name == name]


def without_runs(stack, joins=lambda name: True):
    runs = [list(run) for _, run in groupby(stack, lambda call: call.name)]
    return tuple(call for run in runs for call in (run[-1:] if joins(run[0].name) else run))


def shown(stack):
    return without_runs(stack, lambda name: name == GENERATED)


def hiding(stack, hides, label="[no frames]"):
    return tuple(call for call in stack if not hides(call)) or (Call(label),)


def collapse_recursion(stack, name=None):
    if name is None:
        return without_runs(stack)
    at = positions(stack, name)
    return stack[: at[0]] + stack[at[-1] :] if at else stack


def collapse_library(stack, library):
    whole = Call(library, module=f"/lib/{library}")
    return without_runs([whole if call.module == whole.module else call for call in stack], library.__eq__)


def generated(stack, mode):
    if mode == "keep":
        return tuple(call._replace(name=hex(call.address)) if call.address else call for call in stack)
    stack = shown([call._replace(name=GENERATED) if call.address else call for call in stack])
    folded = [at for at in positions(stack, GENERATED) if mode == "merge" and at and stack[at - 1].language == "js"]
    return tuple(call for index, call in enumerate(stack) if index not in folded)


STACK_TRANSFORMS = {
    "detach": lambda stack, name: stack[max(positions(stack, name), default=0) :],
    "focus": lambda stack, name: stack[positions(stack, name)[0] :] if positions(stack, name) else None,
    "drop": lambda stack, name: None if positions(stack, name) else stack,
    "merge": lambda stack, name: hiding(stack, lambda call: call.name == name),
    "language": lambda stack, language: hiding(
        stack, lambda call: call.language != language, f"[no {language} frames]"
    ),
    "collapse_recursion": collapse_recursion,
    "collapse_library": collapse_library,
    "generated": generated,
    "invert": lambda stack: stack[::-1],
}


def replay(rows, summary):
    """The indices of the rows that a summary counts."""
    live, freed = {}, set()
    for index, row in rows.items():
        block = THREADS[row.thread].pid, row.address
        if row.weight >= 0:
            live[block] = index
        elif block in live:
            freed.add(live.pop(block))
    allocated = {index for index, row in rows.items() if row.weight >= 0}
    return {"allocated": allocated, "retained": allocated - freed, "freed": freed, "free-sites": {*rows} - allocated}[
        summary
    ]


def expected(samples, steps, summary=None):
    """For each raw row that counts: its names after the steps, the category of its raw stack, and its weight."""
    rows = dict(enumerate(samples))
    for method, *arguments in steps:
        if method == "range":
            rows = {index: row for index, row in rows.items() if arguments[0] <= row.time_ns / 1e9 < arguments[1]}
        for index, row in rows.items():
            if method == "threads" and THREADS[row.thread].name not in arguments:
                rows[index] = row._replace(stack=None)
            elif method in STACK_TRANSFORMS and row.stack:
                rows[index] = row._replace(stack=STACK_TRANSFORMS[method](row.stack, *arguments))
    return {
        index: (
            tuple(c.name for c in shown(rows[index].stack)),
            category_of(samples[index].stack),
            abs(rows[index].weight),
        )
        for index in sorted(replay(rows, summary) if summary else rows)
        if rows[index].stack
    }


def totals(pairs):
    counter = Counter()
    for key, weight in pairs:
        counter[key] += weight
    return dict(+counter)


def expected_paths(rows):
    return totals((names, weight) for names, _, weight in rows.values())


def expected_categories(rows):
    return totals((category, weight) for _, category, weight in rows.values())


def paths(profile):
    """The self weight of each path of names in the profile's call tree."""
    path, found = [], []
    for node in profile.tree():
        path[node.depth :] = [node.name]
        found.append((tuple(path), node.self))
    return totals(found)


def transformed(profile, steps):
    for method, *arguments in steps:
        profile = getattr(profile, method)(*arguments)
    return profile


def in_time_order(samples):
    return sorted(samples, key=lambda sample: sample.time_ns)


stacks = st.lists(st.sampled_from(CALLS), min_size=1, max_size=7).map(tuple)
times = st.integers(0, 9).map(lambda step: step * 125 * MS)
threads = st.integers(0, len(THREADS) - 1)
cpu_samples = st.lists(st.builds(Sample, stacks, st.integers(1, 9), times, threads, st.just(0)), max_size=12).map(
    in_time_order
)
# Few addresses and few times, so that reuse, frees on other threads, frees of unknown blocks and ties are all common.
allocation_rows = st.lists(
    st.builds(Sample, stacks, st.sampled_from([16, 48, -16, -48]), times, threads, st.sampled_from([64, 128, 2**47])),
    max_size=20,
).map(in_time_order)

conserving_steps = st.one_of(
    st.tuples(st.sampled_from(["detach", "merge", "collapse_recursion"]), st.sampled_from(NAMES)),
    st.tuples(st.just("language"), st.sampled_from(["java", "js", "native"])),
    st.tuples(st.just("generated"), st.sampled_from(["label", "merge", "keep"])),
    st.sampled_from([("invert",), ("collapse_recursion",), ("collapse_library", "libc.so.6")]),
)
filtering_steps = st.one_of(
    st.tuples(st.sampled_from(["focus", "drop"]), st.sampled_from(NAMES)),
    st.sampled_from([("threads", "main"), ("threads", "worker", "child")]),
    st.builds(lambda start, length: ("range", start / 8, (start + length) / 8), st.integers(0, 5), st.integers(1, 9)),
)
step_lists = st.lists(conserving_steps | filtering_steps, max_size=4)
