"""Judges a stack of graph.js by the calls that its source declares."""

import re
from itertools import pairwise
from pathlib import Path

SCRIPT = Path(__file__).with_name("graph.js")
TOP = "(anonymous)"
HEADING = re.compile(r"(?:function\*? (\w+)|  (constructor|norm)\(|  const (scale) =)")


def _read():
    """For each line, the function that it is in and the functions that it calls."""
    owners, calls, open_functions = {}, {}, [(TOP, None)]
    for number, line in enumerate(SCRIPT.read_text().splitlines(), 1):
        indent = len(line) - len(line.lstrip())
        owners[number] = {open_functions[-1][0]}
        if heading := HEADING.match(line):
            name = next(filter(None, heading.groups())).replace("constructor", "Point")
            open_functions.append((name, indent))
            owners[number].add(name)
        elif line.lstrip().startswith("}") and indent == open_functions[-1][1]:
            open_functions.pop()
        calls[number] = set(line.partition("// calls ")[2].split())
    return owners, calls


OWNERS, CALLS = _read()
CALLEES = {
    name: set().union(*(CALLS[n] for n in OWNERS if name in OWNERS[n])) for name in set().union(*OWNERS.values())
}


def own_frames(frames):
    return [frame for frame in frames if frame.language == "js" and frame.file.endswith(SCRIPT.name)]


def fault(frames, complete):
    """What is wrong with the frames, youngest first, or None."""
    own = own_frames(frames)
    for frame in own:
        if frame.line is None and not frame.approximate:
            return f"{frame.name} has no line"
        if frame.line is not None and frame.name not in OWNERS.get(frame.line, ()):
            return f"line {frame.line} is not in {frame.name}"
    for callee, caller in pairwise(own):
        allowed = CALLEES[caller.name] if caller.approximate else CALLS[caller.line]
        if callee.name not in allowed:
            return f"{caller.name} does not call {callee.name} at line {caller.line}"
    if complete and own and own[-1].name != TOP:
        return f"the outermost function is {own[-1].name}"
    return None


def is_changing_tier(frames):
    return any(re.search("Deoptimiz|OnStackReplacement|EnterAt|ContinueTo", frame.name) for frame in frames)
