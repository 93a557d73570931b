"""A walk reads more than it needs. A value from the environment is kept only where it does need it."""

import struct

import pytest

import pyunwind
from pyunwind._core.samples import Sample
from pyunwind.frames import Frame, Kind, Language, Reason, Stack
from pyunwind.snapshots import QUICKEST, SnapshotWriter
from pyunwind.target.live import LiveTarget
from pyunwind.target.snapshot.contents import SavedThread
from pyunwind.target.snapshot.journal import JournalTarget
from pyunwind.target.snapshot.redaction import Redactor
from tests.dump.programs import ENVIRONMENT, SECRET, check_has_no_secret, redactor_of, start_idle, start_states
from tests.support.runtimes import NODES, node
from tests.support.workloads import Workload, wait_until
from tests.v8.parked import reader_of

KEY_AND_SOURCE = """
const keys = {[process.env.SECRET]: 1};
globalThis.park = () => { require('fs').writeSync(1, 'ready\\n'); require('fs').readSync(0, Buffer.alloc(1)); };
new Function(`// ${process.env.SECRET} ${process.env.LINES_OF_KEY}
  function ${process.env.NAME}() { park(); }
  ${process.env.NAME}()`)();
"""


def save_and_replay(pid, path):
    writer = SnapshotWriter(pid)
    live = writer.add_threads()
    writer.save(path, QUICKEST)
    assert {thread.tid: thread.replayed for thread in pyunwind.load(path).threads()} == live
    return live


@pytest.fixture(scope="module")
def idle():
    with start_idle(SECRET=SECRET, SCRIPT="/app/main.js") as workload:
        yield LiveTarget(workload.pid)


@pytest.mark.parametrize("version", NODES)
def test_a_secret_in_v8s_heap_is_zeroed_while_names_and_lines_stay(version, tmp_path):
    environment = {**ENVIRONMENT, "NAME": "namedByTheEnvironment", "LINES_OF_KEY": "first line\n// second line"}
    with Workload([node(version), "-e", KEY_AND_SOURCE], env=environment) as workload:
        tid = wait_until(lambda: reader_of(workload.pid))
        stack = save_and_replay(workload.pid, tmp_path / "saved")[tid]
    # Function's own heading takes two lines.
    assert [frame.line for frame in stack.frames if frame.name == "namedByTheEnvironment"] == [5]
    check_has_no_secret(tmp_path / "saved")


def test_a_secret_among_a_jvms_performance_counters_is_zeroed(tmp_path):
    with start_states(flags=[f"-Dpassword={SECRET}"]) as workload:
        save_and_replay(workload.pid, tmp_path / "saved")
    check_has_no_secret(tmp_path / "saved")


def test_a_read_that_touches_a_secret_spares_only_its_own_bytes(idle):
    data = b"<" + SECRET.encode() + b">"
    asked = b"\1\1".ljust(len(data), b"\0")
    assert Redactor(idle).redact(data, asked) == data[:2] + bytes(len(SECRET) - 1) + b">"


def test_a_threads_copies_keep_only_the_values_that_its_frames_show(idle):
    frame = Frame("main", Kind.INTERPRETED, Language.JS, "js", None, "/app/main.js", 1, None, None, False)
    sample = Sample(1, {}, copies=b"main (/app/main.js:1)\0" + SECRET.encode())
    moment = JournalTarget(idle).end_moment([SavedThread("main", None, sample, Stack([frame], Reason.ROOT))], False)
    assert moment.threads[0].sample.copies == b"main (/app/main.js:1)\0" + bytes(len(SECRET))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-32-le"])
def test_a_secret_that_the_edge_of_a_page_cuts_is_zeroed_on_either_side(idle, encoding):
    redactor = Redactor(idle)
    for length in range(8, len(SECRET)):
        before, after = SECRET[:length].encode(encoding), SECRET[-length:].encode(encoding)
        for page in (before.rjust(4096, b"\0"), after.ljust(4096, b"\0")):
            assert redactor.redact(page, bytes(4096)) == bytes(4096)


def test_an_address_that_overwrites_a_stale_secret_stays_even_if_it_starts_with_the_next_letter(idle):
    address = SECRET[16].encode() + (0x7F12345678).to_bytes(7, "little")
    assert Redactor(idle).redact_copy(SECRET[:16].encode() + address, []) == bytes(16) + address


def test_numbers_whose_low_bytes_spell_a_secret_stay(idle):
    numbers = b"".join(bytes([letter, 1]) for letter in SECRET.encode())
    assert Redactor(idle).redact_copy(numbers, []) == numbers


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32-le"])
@pytest.mark.parametrize("value", ["日本語の合言葉です", "key-\U0001f511-of-the-house"])
def test_a_secret_beyond_latin_1_is_zeroed_in_either_wide_form(value, encoding):
    copy = value.encode(encoding)
    assert redactor_of(VALUE=value).redact_copy(copy, []) == bytes(len(copy))


def test_two_small_numbers_are_not_taken_for_a_piece_of_utf_32():
    numbers = struct.pack("<IIQQ", ord("$"), ord(" "), 0, 0) + struct.pack("<QQQ", 0, ord("$"), ord(" "))
    assert redactor_of(VALUE="\U0001f680 prompt $ ").redact_copy(numbers, []) == numbers
