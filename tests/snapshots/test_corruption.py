import faulthandler
import io
import lzma
import os
import struct
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyunwind._core.samples import walk_samples
from pyunwind.errors import FormatError
from pyunwind.target.snapshot.container import HEADER, MAGIC, VERSION
from pyunwind.target.snapshot.decoding import read_snapshot
from tests.fuzz.edits import EDIT
from tests.fuzz.scenes import STEPPED_JVMS
from tests.fuzz.targets import copying, memory, scopes, snapshot, stack
from tests.snapshots.fixtures import FOLDER, essentials, name_of
from tests.support.limits import run_capped
from tests.support.workloads import PATIENCE_SECONDS

GOOD = (FOLDER / "x86_64" / "native-threads.snapshot").read_bytes()
scripts = st.builds(
    lambda choice, edits: struct.pack("<H", choice) + b"".join(edits),
    st.integers(0, 2**16 - 1),
    st.lists(st.binary(min_size=EDIT.size, max_size=EDIT.size), min_size=1, max_size=16),
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "target", [snapshot, memory, scopes, stack, copying], ids=lambda target: target.__name__.rpartition(".")[2]
)
@settings(max_examples=60)
@given(scripts)
def test_corruption_never_crashes_or_hangs(target, script):
    faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True, file=sys.__stderr__)
    try:
        assert target.run(script) is None
    finally:
        faulthandler.cancel_dump_traceback_later()


def test_the_scopes_target_decodes_inlined_frames_of_every_jvm():
    files = len(STEPPED_JVMS)
    for file in range(files):
        stages = map(scopes.stage, range(file, files * scopes.SCENES_PER_FILE, files))
        stacks = (scopes.walk_java_frames(scene, pages) for scene, pages, _ in stages)
        assert any(frame.kind == "inlined" for stack in stacks for frame in stack.frames)


@pytest.mark.parametrize("path", copying.FILES, ids=name_of)
def test_the_copying_target_copies_all_that_an_unedited_walk_needs(path):
    scene, unwinder, sample, _, _ = copying.stage(copying.FILES.index(path))
    samples = [sample, copying.copied(unwinder.walker, sample, unwinder.target.memory)]
    without, whole = walk_samples(unwinder.walker, samples)
    assert essentials(without) != essentials(whole) == essentials(scene.thread.expected)


@settings(max_examples=60)
@given(st.integers(len(MAGIC), len(GOOD) - 1), st.integers(1, 255))
def test_no_changed_byte_goes_unnoticed(at, flip):
    with pytest.raises(FormatError):
        read_snapshot("changed", io.BytesIO(GOOD[:at] + bytes([GOOD[at] ^ flip]) + GOOD[at + 1 :]))


def header(stream_size, index_size=2, raw_size=0, version=VERSION):
    return HEADER.pack(MAGIC, version, stream_size, index_size, raw_size)


def with_stream(stream, *sizes):
    return header(len(stream), *sizes) + stream


def bomb():
    compressor = lzma.LZMACompressor(preset=0)
    return b"".join(compressor.compress(bytes(1 << 20)) for _ in range(16)) + compressor.flush()


BAD_FILES = {
    "cut in the magic": (lambda: GOOD[:5], "truncated"),
    "cut in the stream": (lambda: GOOD[:-1], "truncated"),
    "newer": (lambda: header(0, version=VERSION + 1), "upgrade pyunwind"),
    "huge claim": (lambda: header(0, raw_size=1 << 40), "larger than the limit"),
    "more than claimed": (lambda: with_stream(bomb()), "not of the size"),
    "deep index": (lambda: with_stream(lzma.compress(b"[" * 100_000), 100_000), "damaged"),
    "empty index": (lambda: with_stream(lzma.compress(b"{}")), "damaged"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_snapshot_is_refused_with_its_cause(tmp_path, case):
    contents, cause = BAD_FILES[case]
    (tmp_path / "bad").write_bytes(contents())
    assert cause in run_capped("dump", tmp_path / "bad")


def test_a_huge_file_is_refused_unread(tmp_path):
    (tmp_path / "huge").write_bytes(GOOD)
    os.truncate(tmp_path / "huge", 1 << 37)
    assert "longer than its header says" in run_capped("dump", tmp_path / "huge")
