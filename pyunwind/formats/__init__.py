"""Profile files. Each format is a module whose `write(selection)` yields the file's bytes.

Checking an output path imports no format, and so no NumPy: a recording starts without waiting for it.
"""

import os
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from pyunwind.errors import UsageError
from pyunwind.formats.output import STDOUT, check_writable, gzipped, write_atomically

if TYPE_CHECKING:
    from pyunwind.tables.diff import Comparison
    from pyunwind.tables.selection import Selection


class Format(NamedTuple):
    module: str
    endings: tuple[str, ...]
    """The first is the usual one."""
    is_lossless: bool = False
    is_binary: bool = False
    shows_changes: bool = False
    """Whether the module also has `write_comparison(comparison)`."""


# An ending picks the first row that has it, so .speedscope.json stands before .json.
FORMATS = {
    "speedscope": Format("speedscope", (".speedscope.json",)),
    "firefox": Format("firefox", (".json.gz", ".json"), is_lossless=True),
    "flamegraph": Format("flamegraph", (".html",), shows_changes=True),
    "pprof": Format("pprof", (".pb.gz", ".pb", ".pprof"), is_binary=True),
    "collapsed": Format("collapsed", (".collapsed", ".folded"), shows_changes=True),
}
ALIASES = {"raw": "collapsed", "html": "flamegraph"}
FORMAT_NAMES = [*FORMATS, *ALIASES]
FORMAT_HELP = f"the format, whatever the ending: {', '.join(FORMATS)}"


def choose_format(path: str | os.PathLike[str], name: str | None = None) -> str:
    """The key in FORMATS of the format called `name`, or else of the one that the path's ending asks for."""
    if name is not None:
        if name not in FORMAT_NAMES:
            raise UsageError(f"there is no format called {name}: choose from {', '.join(FORMATS)}")
        return ALIASES.get(name, name)
    for key, row in FORMATS.items():
        if os.fspath(path).lower().removesuffix(".gz").endswith(row.endings):
            return key
    endings = ", ".join(row.endings[0] for row in FORMATS.values())
    raise UsageError(f"cannot tell the format of {path} from its ending: use one of {endings}, or name one with -f")


def check_output(path: str | os.PathLike[str], format: str | None = None) -> None:
    """Raise now what `save` would raise after the work is done. Creates and changes nothing."""
    if FORMATS[choose_format(path, format)].is_binary and path == STDOUT and sys.stdout.isatty():
        raise UsageError("that format is binary and would garble the terminal; name a file with -o, or use a pipe")
    check_writable(os.fspath(path))


def write_file(path: str | os.PathLike[str], chunks: Iterable[bytes]) -> None:
    write_atomically(os.fspath(path), gzipped(chunks) if os.fspath(path).lower().endswith(".gz") else chunks)


def save(selection: "Selection", path: str | os.PathLike[str], format: str | None = None) -> None:
    from pyunwind.tables.generated import shown

    row = FORMATS[choose_format(path, format)]
    write_file(
        path, import_module(f"{__name__}.{row.module}").write(selection if row.is_lossless else shown(selection))
    )


def comparison_format(path: str | os.PathLike[str], format: str | None = None) -> Format:
    row = FORMATS[choose_format(path, format)]
    if not row.shows_changes:
        endings = " or ".join(row.endings[0] for row in FORMATS.values() if row.shows_changes)
        raise UsageError(f"the format of {path} cannot show a comparison: write {endings}")
    return row


def save_comparison(comparison: "Comparison", path: str | os.PathLike[str], format: str | None = None) -> None:
    write_file(path, import_module(f"{__name__}.{comparison_format(path, format).module}").write_comparison(comparison))
