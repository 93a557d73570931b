import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyunwind import Profile
from pyunwind.errors import FormatError
from pyunwind.target.snapshot.container import MAGIC
from tests.profiles.model import CALLS, Sample, build
from tests.support.limits import MEMORY_BYTES
from tests.support.workloads import run_pyunwind

GOOD = Path(__file__).with_name("version-1-alloc.json").read_bytes()


def refusal(path, content):
    path.write_bytes(content)
    with pytest.raises(FormatError) as caught:
        Profile.load(path)
    return str(caught.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"\x7fELF\x02\x01", "ELF"),
        (MAGIC, "a snapshot"),
        (b"FLR\0\0\x02", "Java Flight Recorder"),
        (b"PERFILE2h\0", "perf.data"),
        (b"java 12/13 [001] 5.250: 1000 cpu-clock:\n\t 7f00 main (/bin/app)\n", "perf script"),
        ("a;b 1\n".encode("utf-16"), "UTF-16"),
        (b"\x89PNG\r\n\x1a\n\0\0", "binary data"),
        (b'{"nodes": [], "startTime": 0}', ".cpuprofile"),
        (b'{"traceEvents": []}', "Chrome trace"),
        (b'{"pid": 1, "threads": []}', "dump --json"),
        (b'[{"a": 1}]', "JSON, but no profile"),
        (b'{"a":' * 100_000 + b"1" + b"}" * 100_000, "damaged"),
        (b"a;b 1\n\na;c\n", "line 3 ends in 'a;c'"),
        (b"a;b 1\r\n\r\na 1\ra;c\r\n", "line 4 ends in 'a;c'"),
        (b"a;b -1\n", "line 1"),
        (b"a;b nan\n", "line 1"),
        (b"a;b 1e999\n", "weight"),
        (GOOD.replace(b'"preprocessedProfileVersion":70', b'"preprocessedProfileVersion":49'), "version 49"),
        (GOOD.replace(b'"pyunwind":{"version":1', b'"pyunwind":{"version":2'), "upgrade pyunwind"),
        (GOOD.replace(b'"prefixOffset":[0,1', b'"prefixOffset":[0,-1'), "parent is out of range"),
        (gzip.compress(GOOD)[:-8] + bytes(8), "gzip data is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_profile_is_named_for_what_it_is(tmp_path, content, cause):
    assert cause in refusal(tmp_path / "in", content).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("ending", "cause"),
    [(".pb.gz", "a pprof profile"), (".speedscope.json", "a speedscope profile"), (".html", "HTML")],
)
@pytest.mark.parametrize("event", ["cpu", "alloc"])
def test_formats_that_are_only_written_are_named(tmp_path, ending, cause, event):
    build([Sample(tuple(CALLS))], event, rate=100).save(tmp_path / f"out{ending}")
    assert cause in refusal(tmp_path / "in", (tmp_path / f"out{ending}").read_bytes())


@pytest.mark.parametrize("content", [GOOD.rstrip(), gzip.compress(GOOD)], ids=["plain", "gzip"])
def test_a_file_cut_anywhere_is_refused_as_cut_short(tmp_path, content):
    for size in range(2, len(content), 7):
        assert "cut short" in refusal(tmp_path / "in", content[:size])


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


@settings(max_examples=400)
@given(st.data(), st.sampled_from([None, -2, 99, 2**31, 1e300, "text", [], [[0]], [0], {}]))
def test_a_damaged_value_is_refused_or_harmless(tmp_path_factory, data, value):
    document, folder = json.loads(GOOD), tmp_path_factory.getbasetemp()
    node, key = data.draw(st.sampled_from(list(places(document))))
    node[key] = value
    (folder / "damaged.json").write_text(json.dumps(document))
    try:
        profile = Profile.load(folder / "damaged.json")
    except FormatError:
        return
    assert sum(row.self for row in profile.functions()) == profile.total
    for ending in ("json", "html", "pb", "speedscope.json", "collapsed"):
        profile.save(folder / f"harmless.{ending}")


def sparse(path, start, size):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


def bomb(path, start, filler):
    path.write_bytes(gzip.compress(start) + gzip.compress(filler * ((16 << 20) // len(filler))) * 1000)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: sparse(path, b"a;b 1\n" * 1000, 100 << 30), "over 4 GiB"),
        (lambda path: sparse(path, b"a;b 1\n" * 1000, 1 << 30), "line 1001 is over 64 MiB"),
        (lambda path: sparse(path, b'{"meta":"' + b"x" * 5000, 1 << 30), "cut short"),
        (lambda path: bomb(path, b'{"meta":[', b"0,"), "over 200 times its size"),
        (lambda path: bomb(path, b"", b"a;b 1\n"), "over 200 times its size"),
        (lambda path: path.write_bytes(b'{"meta":[' + b"[]," * 8_000_000 + b"0]}"), "more memory"),
    ],
    ids=["huge", "endless line", "huge and cut", "json bomb", "collapsed bomb", "too large for the cap"],
)
def test_an_oversized_file_is_refused_under_a_memory_cap(tmp_path, make, cause):
    make(tmp_path / "in")
    done = run_pyunwind("report", tmp_path / "in", prefix=["prlimit", f"--as={MEMORY_BYTES}"], status=1)
    assert cause in done.stderr and done.stderr.count("\n") == 1
