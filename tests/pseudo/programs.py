"""The programs other than plain Python, and what must hold of their stacks."""

import sys
from itertools import groupby, pairwise

import pyunwind
from tests.pseudo.pythons import WORKLOADS
from tests.support.build import built
from tests.support.runtimes import jdk, missing
from tests.support.workloads import ROOT, Workload

HEADER = ROOT / "pyunwind" / "include" / "pyunwind_labels.h"
NESTED = [
    ("rest", "native"),
    ("third", "Parsing"),
    ("x" * 127, "Grüße"),
    ("GET /users/7", "Network"),
    ("first", "Network"),
    ("inner", "native"),
    ("outer", "App"),
    ("nested", "native"),
    ("main", "native"),
]


def labelled(*flags, compiler="gcc"):
    source = WORKLOADS / "labelled.c"
    strict = ["-O2", "-Wall", "-Wextra", "-pedantic", "-Werror", "-D_GNU_SOURCE=1", f"-I{pyunwind.get_include()}"]
    folder = built([source, HEADER], lambda folder: [compiler, *strict, *flags, source, "-o", folder / "labelled"])
    return folder / "labelled"


def own_frames(stack):
    return [frame for frame in stack.frames if frame.kind == "label" or frame.module == "labelled"]


def check_nested(stack):
    assert stack.complete
    assert [(frame.name, frame.category) for frame in own_frames(stack)][: len(NESTED)] == NESTED
    assert all(younger.sp <= older.sp for younger, older in pairwise(stack.frames))


def start_bridge():
    try:
        import jpype  # noqa: F401
    except ImportError:
        missing("JPype")
    return Workload([sys.executable, WORKLOADS / "bridge.py", jdk(17) / "lib" / "server" / "libjvm.so"])


def is_asleep_in_java(stack):
    return any(frame.name == "java.lang.Thread.sleep" for frame in stack.frames)


def check_bridge(stack):
    assert stack.complete
    languages = [language for language, _ in groupby(frame.language for frame in stack.frames)]
    assert languages == ["native", "java", "native", "python"] * 2 + ["native"]
    wanted = ["java.lang.Thread.sleep", "called_back", "java.util.concurrent.FutureTask.run", "calling", "<module>"]
    assert [frame.name for frame in stack.frames if frame.name in wanted] == wanted
