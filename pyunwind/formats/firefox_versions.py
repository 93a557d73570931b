"""The versions of the processed format that can be read, and how they differ from the one that we write."""

from typing import Any

import numpy as np

from pyunwind.errors import FormatError
from pyunwind.formats.firefox import EXTENSION, EXTENSION_VERSION, PROCESSED_VERSION
from pyunwind.formats.large_json import numbers

OLDEST_VERSION = 66
NEWEST_VERSION = 75

# From version 71 for frames and 75 for functions, a table has a column of flags. Bit 0 replaces a column, and each of
# the other bits says whether a column has a value.
FLAGS = {
    "frameTable": ("inlineDepth", {"category": 4, "line": 16}),
    "funcTable": ("isJS", {"resource": 4, "source": 8, "lineNumber": 16, "columnNumber": 32}),
}


class VersionError(FormatError):
    """The file is sound, but older or newer than this reader."""


def check_version(meta: dict[str, Any]) -> None:
    version = meta["preprocessedProfileVersion"]
    if EXTENSION in meta and meta[EXTENSION]["version"] > EXTENSION_VERSION:
        raise VersionError("it was saved by a newer pyunwind; upgrade pyunwind")
    if not OLDEST_VERSION <= version <= NEWEST_VERSION:
        remedy = "upgrade pyunwind" if version > NEWEST_VERSION else "open it in the Firefox Profiler and save it again"
        raise VersionError(
            f"it is a Firefox Profiler file of version {version}, and pyunwind reads {OLDEST_VERSION} to "
            f"{NEWEST_VERSION}; {remedy}"
        )


def unpack_flags(table: dict[str, Any], first: str, presence: dict[str, int]) -> None:
    flags = numbers(table["flags"])
    table[first] = flags & 1
    for name, bit in presence.items():
        table[name] = np.where(flags & bit, numbers(table[name]), -1)


def to_our_version(document: dict[str, Any]) -> None:
    check_version(document["meta"])
    if document["meta"]["preprocessedProfileVersion"] == PROCESSED_VERSION:
        return
    shared = document["shared"]
    for name, layout in FLAGS.items():
        if "flags" in shared[name]:
            unpack_flags(shared[name], *layout)
    # Another program has saved it since we did, and may have moved the rows that our columns describe.
    allocations = (thread.get("nativeAllocations", {}) for thread in document["threads"])
    for table in (shared["funcTable"], shared["frameTable"], shared["stackTable"], *allocations):
        table.pop(EXTENSION, None)
