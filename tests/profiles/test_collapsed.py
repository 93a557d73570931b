import gzip

import pytest

from pyunwind import Kind, Profile
from pyunwind.errors import UsageError
from pyunwind.tables import KINDS
from tests.profiles.model import Call, Sample, build, paths

CLEAN = "[main tid=7];café;operator new(unsigned long) 3\n[main tid=7];naïve 2 5\n".encode()
CLEAN_PATHS = {("[main tid=7]", "café", "operator new(unsigned long)"): 3, ("[main tid=7]", "naïve 2"): 5}
BOM = b"\xef\xbb\xbf"


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "in").write_bytes(content)
        return Profile.load(tmp_path / "in")

    return load


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param(CLEAN.replace(b"\n", b"\r\n"), id="crlf"),
        pytest.param(CLEAN.replace(b"\n", b"\r"), id="cr"),
        pytest.param(BOM + CLEAN, id="bom"),
        pytest.param(BOM + CLEAN.replace(b"\n", b"\n" + BOM), id="joined files with boms"),
        pytest.param(b"\n \n" + CLEAN.replace(b"\n", b"  \n\t\n\n"), id="blank lines"),
        pytest.param(b"\n" * 5000 + CLEAN, id="many blank lines"),
        pytest.param(CLEAN.rstrip(), id="no final newline"),
        pytest.param(CLEAN.replace(b" 3", b"\t3").replace(b" 5", b";   5.0"), id="other spacing"),
        pytest.param(b"# recorded in 2027\n#note\n" + CLEAN, id="comments"),
        pytest.param(gzip.compress(BOM + CLEAN, mtime=0), id="gzip"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, content):
    assert paths(load(content)) == CLEAN_PATHS


def test_repeated_lines_add_up_and_weights_may_be_fractions_or_huge(load):
    profile = load(b"a;b 1.5\n#private 2\na;b 2.5e-1\nc 0\nd 9007199254740992\n 4\n")
    assert paths(profile) == {("a", "b"): 1.75, ("#private",): 2, ("d",): 2**53, ("[no frames]",): 4}


def test_lines_that_cross_or_outgrow_the_read_buffer_are_whole(load):
    deep = tuple(f"function_number_{n}" for n in range(120_000))
    profile = load(b"main;work 1\n" * 100_000 + ";".join(deep).encode() + b" 2\n")
    assert [(node.name, node.total) for node in profile.tree()] == [("main", 100_000), ("work", 100_000)] + [
        (name, 2) for name in deep
    ]


@pytest.mark.parametrize(
    ("spelled", "name", "category", "kind"),
    [
        ("java/util/HashMap.get_[i]", "java/util/HashMap.get", "Java", Kind.INLINED),
        ("Main.run_[0]", "Main.run", "Java", Kind.INTERPRETED),
        ("java.util.HashMap.get", None, "Java", Kind.COMPILED),
        ("do_syscall_64_[k]", "do_syscall_64", "kernel", Kind.KERNEL),
        ("JS:*parse /app/main.js:3:1_[j]", "JS:*parse /app/main.js:3:1", "JS", Kind.COMPILED),
        ("src/lib/Model.py:train", None, "Python", Kind.INTERPRETED),
        ("os::sleep", None, "native", Kind.NATIVE),
        ("0x7f00beef", "(generated code)", "generated", Kind.GENERATED),
        ("0x7f00beef (libc.so.6)", None, "Other", Kind.NATIVE),
        ("libc.so.6+0x1234", None, "Other", Kind.NATIVE),
    ],
)
def test_the_marks_of_other_tools_give_kinds_and_categories(load, spelled, name, category, kind):
    profile = load(f"{spelled} 1\n".encode())
    calls = profile.selection.calls
    assert (paths(profile), profile.categories()) == ({(name or spelled,): 1}, {category: 1})
    assert KINDS[calls.frames.kind[calls.stacks.frame[0]]] is kind


def test_a_name_cannot_forge_a_frame_a_line_or_a_comment(tmp_path):
    build([Sample(tuple(map(Call, ["# x", "a;b", "x 9\nforged", "", "🔥"])), 2)]).save(tmp_path / "out.collapsed")
    assert (tmp_path / "out.collapsed").read_bytes().decode() == "#_x;a:b;x 9\\nforged;[unnamed];🔥 2\n"


def test_a_file_without_times_has_no_ranges(load):
    with pytest.raises(UsageError, match="no times"):
        load(CLEAN).range(0, 1)
