"""Loading and printing a snapshot with edits to its file, its index or its raw bytes."""

import contextlib
import inspect
import io
import json
from functools import cache

import pyunwind
from pyunwind.cli.dump import as_json
from pyunwind.cli.stacks import dump_lines
from pyunwind.loading import ReplayedProcess
from pyunwind.snapshots import QUICKEST
from pyunwind.target.snapshot import container
from pyunwind.target.snapshot.decoding import Decoder, blaming_the_file, decode_frame, read_snapshot
from pyunwind.target.snapshot.encoding import Encoder
from tests.fuzz.edits import edit_bytes, edited_number, random_scripts, read_script
from tests.fuzz.scenes import snapshot_at
from tests.snapshots.fixtures import PATHS

SMALLEST = sorted(PATHS, key=lambda path: path.stat().st_size)[:3]
STRANGERS = [None, True, -1, 1.5, 1e999, 2**70, "", "\0", "\ud800", "x" * 5000, [], [[]], [0, 0], {}, {"": {}}]
TRACED = [container.unpack, decode_frame, *(each for each in vars(Decoder).values() if inspect.isfunction(each))]


def seeds():
    return random_scripts(16 * len(SMALLEST))


@cache
def parts(path):
    """Of its first moments, and as a file that is quick to unpack."""
    snapshot, encoder = snapshot_at(path), Encoder()
    index = encoder.snapshot(snapshot._replace(moments=snapshot.moments[:3]))
    return b"".join(container.pack("fuzzed", index, encoder.raw, QUICKEST)), json.dumps(index), b"".join(encoder.raw)


def edit_index(index, where, how, operand):
    """Descend by the digits of `where`, so that the few top-level values are hit as often as the many leaves."""
    parent = index
    while parent:
        where, place = divmod(where * 0x9E3779B1 + 1, len(parent))
        key = list(parent)[place] if isinstance(parent, dict) else place
        if isinstance(parent[key], dict | list) and where % 16:
            parent = parent[key]
            continue
        if how < 160 and isinstance(parent[key], int):
            parent[key] = edited_number(parent[key], how, operand, [4096])
        elif how < 240:
            parent[key] = json.loads(json.dumps(STRANGERS[operand % len(STRANGERS)]))
        else:
            del parent[key]
        return


def edited_snapshot(path, layer, edits):
    data, text, raw = parts(path)
    data, index, raw = bytearray(data), json.loads(text), bytearray(raw)
    for where, how, operand in edits:
        if layer == 0:
            edit_bytes(data, where % (len(data) if where % 2 else container.HEADER.size), how, operand)
        elif layer < 6:
            edit_bytes(raw, where % len(raw), how, operand)
        else:
            edit_index(index, where, how, operand)
    if layer == 0:
        return read_snapshot("fuzzed", io.BytesIO(data))
    with blaming_the_file("fuzzed"):
        return Decoder(index, memoryview(raw)).snapshot()


def run(data):
    choice, edits = read_script(data)
    which, layer = divmod(choice, 16)
    with contextlib.suppress(pyunwind.Error):
        process = ReplayedProcess("fuzzed", edited_snapshot(SMALLEST[which % len(SMALLEST)], layer, edits))
        assert list(dump_lines(process.pid, process.dump(), colour=True))
        assert as_json(process.pid, process.dump())
