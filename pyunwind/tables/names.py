"""Finding the functions, libraries and threads that a user names."""

import os
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from pyunwind.errors import NoMatchError
from pyunwind.frames import Kind
from pyunwind.tables.arrays import Column, texts
from pyunwind.tables.calls import Calls
from pyunwind.tables.columns import KINDS, Thread
from pyunwind.text import printable

SUGGESTION_COUNT = 3
COMPARED_COUNT = 300


def near_matches(wanted: str, known: Iterable[str]) -> list[str]:
    from difflib import SequenceMatcher

    wanted = wanted.lower().strip("*")[:200]
    pairs = {wanted[at : at + 2] for at in range(len(wanted) - 1)}

    def likeness(name: str) -> float:
        # People type the end of a qualified name, so it counts like the whole.
        name = name.lower()
        ends = (name[:400], name[-len(wanted) :], re.split(r"[./:]", name)[-1][:400])
        return (wanted in name) + max(SequenceMatcher(None, wanted, end).ratio() for end in ends)

    # difflib is too slow for every name of a large profile, so shared letter pairs make a short list first.
    names = sorted(set(known), key=lambda name: (-sum(map(name.lower().__contains__, pairs)), len(name), name))
    scored = sorted((-likeness(name), len(name), name) for name in names[:COMPARED_COUNT])
    return [name for score, _, name in scored[:SUGGESTION_COUNT] if -score >= max(0.6, -scored[0][0] - 0.15)]


def no_match(what: str, wanted: str, known: Iterable[str], remedy: str) -> NoMatchError:
    near = " or ".join(f"'{printable(name)}'" for name in near_matches(wanted, known))
    return NoMatchError(f"the profile has no {what} '{wanted}': " + (f"did you mean {near}?" if near else remedy))


def wildcard(pattern: str) -> Callable[[str], bool]:
    """`*` stands for any text. Nothing else is special, since names are full of brackets."""
    first, *middle, last = pattern.split("*")

    def matches(name: str) -> bool:
        at = len(first)
        for part in middle:
            if (at := name.find(part, at)) < 0:
                return False
            at += len(part)
        return name.startswith(first) and name.endswith(last, at)

    return matches


def matching(names: Column, pattern: str) -> Column:
    exact: Column = names == pattern
    return exact if exact.any() or "*" not in pattern else np.array(list(map(wildcard(pattern), names)), bool)


def functions(calls: Calls, name: str) -> Column:
    """A mask of the functions with this name, overloads included."""
    names = calls.functions.name
    found = matching(names, name)
    # Gecko appends details to a label, as in "SpinEventLoopUntil nsThread::Shutdown".
    labels = np.unique(calls.frames.function[calls.frames.kind == KINDS.index(Kind.LABEL)])
    found[labels] |= np.array([label.startswith(f"{name} ") for label in names[labels]], bool)
    if not found.any():
        raise no_match("function", name, names, "a report without transforms lists them, and * matches any text")
    return found


def library(calls: Calls, name: str) -> Column:
    """A mask of the functions in a library, named by path, by file name, or by that up to ".so"."""
    modules = calls.functions.module
    files = texts(map(os.path.basename, modules))
    stems = texts(file.partition(".so")[0] for file in files)
    found: Column = (matching(modules, name) | matching(files, name) | (stems == name)) & (modules != "")
    if not found.any():
        known = sorted(set(files) - {""})
        raise no_match("library", name, known, f"it has {', '.join(known[:12])}" if known else "it names no libraries")
    return found


def language(calls: Calls, name: str) -> Column:
    found: Column = calls.functions.language == name.lower()
    if not found.any():
        known = sorted(set(calls.functions.language) - {""})
        raise no_match("language", name, [], f"it has {', '.join(known)}" if known else "it names no languages")
    return found


def threads(known: Sequence[Thread], wanted: Iterable[int | str]) -> Column:
    """A mask of the threads with any of these names or ids."""
    names, tids = texts(thread.name for thread in known), texts(str(thread.tid) for thread in known)
    found = np.zeros(len(known), bool)
    for name in map(str, wanted):
        these = matching(names, name) | (tids == name)
        if not these.any():
            raise no_match("thread", name, names, "`report --by thread` lists them")
        found |= these
    return found
