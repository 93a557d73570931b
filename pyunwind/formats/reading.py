"""Opening a profile: telling what a file is by its content, and refusing what is damaged or too large."""

import codecs
import gzip
import os
import re
import sys
import zlib
from contextlib import ExitStack
from typing import IO, Any, cast

from pyunwind.errors import Error, FormatError
from pyunwind.formats import collapsed, large_json
from pyunwind.tables.selection import Selection

MAX_BYTES = 4 << 30
MAX_EXPANSION = 200
"""Profiles shrink 5 to 50 times under gzip. Past this ratio a large one is refused without being unpacked."""
ALWAYS_UNPACKED_BYTES = 256 << 20
CHUNK_BYTES = 1 << 20
HEAD_BYTES = 4096

READABLE = "pyunwind reads its own .json and .json.gz files, Gecko profiles and collapsed stacks"
WRITE_ONLY = "which pyunwind writes but does not read; use the .json.gz file of the recording"

# Patterns for the start of a file, and what to say about it.
OTHER_FILES = [
    (rb"\s*\Z", "empty; record it again"),
    (rb"\x7fELF", "an ELF program or core file; `pyunwind dump` reads core files"),
    (rb"pyunwind snapshot\n", "a snapshot of stacks; `pyunwind dump` reads those"),
    (rb"FLR\0", "a Java Flight Recorder file; convert it to collapsed stacks with jfrconv"),
    (rb"PERFILE2", "a perf.data file; convert it with `perf script | stackcollapse-perf.pl`"),
    (rb"JAVA PROFILE", f"a Java heap dump; {READABLE}"),
    (rb"PK\x03\x04", "a zip archive; unpack it first"),
    (rb"\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY", "compressed with zstd, xz or bzip2; unpack it first"),
    (rb"\xff\xfe|\xfe\xff", "UTF-16 text; save it as UTF-8"),
    (rb"(?i)\s*<(!doctype|html|\?xml|svg)", f"an HTML, SVG or XML page, such as a flame graph; {READABLE}"),
    (rb"\n[\x02-\x08]\x08.{1,3}\x10|H.{1,10}\n[\x02-\x08]\x08", f"a pprof profile, {WRITE_ONLY}"),
    (
        rb"(#[^\n]*\n)*[^\n;]+ \d+\.\d+: [^\n]*\n\s+[0-9a-f]+ ",
        "the output of `perf script`; fold it with stackcollapse-perf.pl",
    ),
    (rb"[^\0]*\0", f"binary data; {READABLE}"),
]
# Keys at the top of a JSON document.
OTHER_DOCUMENTS = [
    ({"profiles", "shared"}, f"a speedscope profile, {WRITE_ONLY}"),
    ({"nodes", "startTime"}, f"a V8 .cpuprofile; {READABLE}"),
    ({"traceEvents"}, f"a Chrome trace; {READABLE}"),
    ({"snapshot", "nodes"}, f"a V8 heap snapshot; {READABLE}"),
    ({"pid", "threads"}, "the output of `pyunwind dump --json`; make a profile with `pyunwind record`"),
]
# A collapsed line can start with a bracket too, as in "[main tid=1];run 3" or "{closure};run 3".
JSON_START = re.compile(rb'\s*(\{\s*("|\}|\Z)|\[\s*([\[{"]|\]\s*\Z))')


def too_large() -> FormatError:
    return FormatError(f"it holds over {MAX_BYTES >> 30} GiB; record shorter periods with --every")


def spooled(stream: IO[bytes], cleanup: ExitStack) -> IO[bytes]:
    """A pipe cannot be read twice."""
    from tempfile import TemporaryFile

    copy = cleanup.enter_context(TemporaryFile())  # noqa: SIM115
    while chunk := stream.read(CHUNK_BYTES):
        if copy.write(chunk) and copy.tell() > MAX_BYTES:
            raise too_large()
    return copy


def unpacked_size(file: IO[bytes], packed: IO[bytes]) -> int:
    """Unpacks without keeping anything, so that a damaged or oversized file costs no memory."""
    size = 0
    while chunk := file.read(CHUNK_BYTES):
        if (size := size + len(chunk)) > MAX_BYTES:
            raise too_large()
        if size > max(ALWAYS_UNPACKED_BYTES, packed.tell() * MAX_EXPANSION):
            raise FormatError(f"it unpacks to over {MAX_EXPANSION} times its size; if it is a profile, gunzip it first")
    return size


def peek(file: IO[bytes]) -> bytes:
    file.seek(0)
    head = file.read(HEAD_BYTES)
    file.seek(len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0)
    return head.removeprefix(codecs.BOM_UTF8)


def from_document(document: Any) -> Selection:
    from pyunwind.formats import firefox_reader, firefox_versions, gecko

    keys = set(document) if isinstance(document, dict) else set()
    if not {"meta", "threads"} <= keys:
        known = (what for needed, what in OTHER_DOCUMENTS if needed <= keys)
        raise FormatError(f"it is {next(known, f'JSON, but no profile; {READABLE}')}")
    try:
        return (firefox_reader.read if "preprocessedProfileVersion" in document["meta"] else gecko.read)(document)
    except firefox_versions.VersionError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise FormatError(f"it is a damaged Firefox profile ({cause}); save or record it again") from None


def from_file(raw: IO[bytes]) -> Selection:
    size = raw.seek(0, os.SEEK_END)
    if size > MAX_BYTES:
        raise too_large()
    is_packed = peek(raw).startswith(b"\x1f\x8b")
    file = cast(IO[bytes], gzip.GzipFile(fileobj=raw, mode="rb")) if is_packed else raw
    head = peek(file)
    for pattern, what in OTHER_FILES:
        if re.match(pattern, head, re.DOTALL) and not (head.isspace() and len(head) > HEAD_BYTES // 2):
            raise FormatError(f"it is {what}")
    is_json = JSON_START.match(head)
    if is_packed:
        size = unpacked_size(file, raw)
    elif is_json:
        large_json.check_ending(file, size)
    peek(file)
    return from_document(large_json.load(file.read(size))) if is_json else collapsed.read(file)


def read(path: str) -> Selection:
    try:
        with ExitStack() as cleanup:
            file: IO[bytes] = sys.stdin.buffer if path == "-" else cleanup.enter_context(open(path, "rb"))
            return from_file(file if file.seekable() else spooled(file, cleanup))
    except FormatError as error:
        cause = str(error)
    except EOFError:
        cause = "its gzip data is cut short; copy or record it again"
    except (gzip.BadGzipFile, zlib.error):
        cause = "its gzip data is damaged; copy or record it again"
    except MemoryError:
        cause = "it needs more memory than this process may use; raise the limit, or record shorter periods"
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}; name a profile file") from None
    raise FormatError(f"cannot read {path}: {cause}")
