"""What the spelling of a name says about its frame. Collapsed stacks have nothing else to go by."""

import re

import numpy as np

from pyunwind.formats.foreign import ADDRESS
from pyunwind.frames import Category, Kind, Language
from pyunwind.tables import KINDS, Frames, Functions
from pyunwind.tables.arrays import Column, indices, texts
from pyunwind.tables.columns import UNCATEGORISED

# perf's scripts and async-profiler append the kind of frame.
SUFFIXES = {
    "_[k]": Kind.KERNEL,
    "_[0]": Kind.INTERPRETED,
    "_[1]": Kind.COMPILED,
    "_[j]": Kind.COMPILED,
    "_[i]": Kind.INLINED,
}
SUFFIX_LENGTH = 4

# The first pattern that is found decides.
SPELLINGS = [
    (r"\.py[:)]", Kind.INTERPRETED, Language.PYTHON, Category.PYTHON),
    (r"\.[cm]?[jt]s[:)]", Kind.COMPILED, Language.JS, Category.JS),
    (r"\A([a-z]\w*[./]){2,}[A-Z][\w$/.+]*[.:][a-z<]", Kind.COMPILED, Language.JAVA, Category.JAVA),
    (r"\A(JS|LazyCompile):| node:\w", Kind.COMPILED, Language.JS, Category.JS),
    (r"::", Kind.NATIVE, Language.NATIVE, Category.NATIVE),
    (rf"\A{ADDRESS.pattern}\Z", Kind.GENERATED, Language.NATIVE, Category.GENERATED),
]


def describe(spelled: list[str]) -> tuple[Functions, Frames]:
    """A function and a frame for each name."""
    codes = {suffix: KINDS.index(kind) for suffix, kind in SUFFIXES.items()}
    marked_kind: Column = np.array([codes.get(name[1:][-SUFFIX_LENGTH:], -1) for name in spelled], np.int8)
    is_marked, names = marked_kind >= 0, texts(spelled)
    names[is_marked] = [name[:-SUFFIX_LENGTH] for name in names[is_marked]]
    kind = np.full(len(names), KINDS.index(Kind.NATIVE))
    language, category = np.full(len(names), "", object), np.full(len(names), UNCATEGORISED, object)

    def assign(rows: Column, its_kind: Kind, its_language: Language, its_category: Category) -> None:
        kind[rows], language[rows], category[rows] = KINDS.index(its_kind), its_language.value, its_category.value

    assign(marked_kind == KINDS.index(Kind.KERNEL), Kind.KERNEL, Language.NATIVE, Category.KERNEL)
    for pattern, its_kind, its_language, its_category in SPELLINGS:
        rows = np.flatnonzero(language == "")
        found = np.fromiter(map(bool, map(re.compile(pattern).search, names[rows])), bool, len(rows))
        assign(rows[found], its_kind, its_language, its_category)
    # perf marks the code of every JIT alike, so a mark means Java only where the name says nothing else.
    assign(is_marked & (language == ""), Kind.COMPILED, Language.JAVA, Category.JAVA)
    frames = Frames.of(indices(len(names)), kind=np.where(is_marked, marked_kind, kind))
    return Functions.of(names, language=language, category=category), frames
