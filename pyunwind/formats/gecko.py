"""Reading the profiles that Firefox itself saves. Each thread has its own tables, as rows with a schema."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pyunwind.formats import foreign
from pyunwind.formats.firefox_reader import number_of, pick, read_metadata, timed_samples
from pyunwind.formats.large_json import numbers
from pyunwind.frames import Kind, Language
from pyunwind.tables import KINDS, Calls, Frames, Functions, Samples, Stacks, Thread
from pyunwind.tables.arrays import indices, texts
from pyunwind.tables.assembly import assemble, check_index, validate
from pyunwind.tables.selection import Selection

# "parse (https://example.org/app.js:12:5)[3]", where the brackets hold an index of sources
JS_FUNCTION = re.compile(r"(?P<name>.*?) \((?P<file>.+?):(?P<line>\d{1,9})(:(?P<column>\d+))?\)(\[\d+\])?", re.DOTALL)
# "https://example.org/app.js:12:5", "https://example.org/app.js[3]" or the bare address, for the top level of a script
JS_SCRIPT = re.compile(r"(?P<name>)(?P<file>[a-z][-+.a-z]*:\S+?)(:(?P<line>\d{1,9})(:(?P<column>\d+))?)?(\[\d+\])?")
# "malloc (in libc.so.6) + 12"
SYMBOL = re.compile(r"(?P<name>.*) \(in (?P<module>[^)]*)\)( \+ \d+| \(.*\))?", re.DOTALL)

JIT_TIERS = {"baseline", "ion"}


class Location(NamedTuple):
    name: str
    kind: Kind
    module: str = ""
    file: str = ""
    signature: str = ""
    start_line: int = 0


class Libraries:
    def __init__(self, libs: list[dict[str, Any]]) -> None:
        self.libs = sorted(libs, key=lambda lib: lib["start"])
        self.starts = [lib["start"] for lib in self.libs]

    def locate(self, address: int) -> Location:
        index = bisect_right(self.starts, address) - 1
        if index < 0 or address >= (lib := self.libs[index])["end"]:
            return Location(hex(address), Kind.NATIVE)
        name = lib["name"] or "[library]"
        return Location(f"{name}+{address - lib['start'] + lib.get('offset', 0):#x}", Kind.NATIVE, lib["path"] or name)


def parse_location(text: str, is_label: bool, libraries: Libraries) -> Location:
    if foreign.ADDRESS.fullmatch(text):
        return libraries.locate(int(text, 16))
    if not is_label and len(text) < 4096:
        if match := SYMBOL.fullmatch(text):
            return Location(match["name"], Kind.NATIVE, match["module"])
        if match := JS_FUNCTION.fullmatch(text) or JS_SCRIPT.fullmatch(text):
            column = f"column {match['column']}" if match["column"] else ""
            name = match["name"] or match["file"]
            return Location(name, Kind.INTERPRETED, "", match["file"], column, int(match["line"] or 0))
    return Location(text, Kind.LABEL)


def field(table: dict[str, Any], name: str) -> list[Any]:
    """A column. Rows leave out the nulls at their end."""
    at = table["schema"].get(name)
    return [row[at] if at is not None and at < len(row) else None for row in table["data"]]


def read_frames(thread: dict[str, Any], process: dict[str, Any], libraries: Libraries) -> tuple[Functions, Frames]:
    table, strings = thread["frameTable"], texts(thread["stringTable"])
    spelled = zip(pick(strings, field(table, "location")), field(table, "relevantForJS"), strict=True)
    locations = [parse_location(text, bool(is_label), libraries) for text, is_label in spelled]
    name, kinds, module, file, signature, start_line = np.array(locations, object).reshape(-1, len(Location._fields)).T
    language = texts(str(Language.JS if known else Language.NATIVE) for known in file)
    category = pick(texts(entry["name"] for entry in process["meta"]["categories"]), field(table, "category"))
    tiers = zip(kinds, pick(strings, field(table, "implementation")), strict=True)
    kind = [KINDS.index(Kind.COMPILED if tier in JIT_TIERS else kind) for kind, tier in tiers]
    functions = Functions.of(name, module, file, signature, language, category, start_line)
    return functions, Frames.of(indices(len(kind)), numbers(field(table, "line")).clip(min=0), kind)


def processes(process: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield process
    for child in process.get("processes", []):
        yield from processes(child)


def read(document: dict[str, Any]) -> Selection:
    metadata = read_metadata({"product": "Firefox", **document["meta"]})
    threads: list[Thread] = []
    parts: list[Calls] = []
    samples: list[Samples] = []
    stack_count = 0
    for process in processes(document):
        libraries = Libraries(process["libs"])
        lead_ms = process["meta"]["startTime"] - document["meta"]["startTime"]
        for entry in process["threads"]:
            stacks = Stacks(*(numbers(field(entry["stackTable"], name)) for name in ("prefix", "frame")))
            calls = Calls(*read_frames(entry, process, libraries), stacks)
            validate(calls, [], Samples.of([]), metadata)
            parts.append(foreign.with_gecko_generated(calls))
            stack = check_index("a stack", numbers(field(entry["samples"], "stack")), len(stacks), lowest=-1)
            time = numbers(field(entry["samples"], "time"), float) - document["meta"].get("profilingStartTime", 0)
            samples.append(timed_samples(np.where(stack < 0, -1, stack + stack_count), time + lead_ms, len(threads)))
            threads.append(Thread(number_of(entry["pid"]), number_of(entry["tid"]), entry["name"]))
            stack_count += len(stacks)
    return assemble(Calls.joined(parts), threads, Samples.of([]).extended(*samples), metadata)
