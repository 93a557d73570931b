"""The outside of a snapshot file: a header, and one xz stream that holds a JSON index and then raw bytes."""

import json
import lzma
import os
import struct
from collections.abc import Sequence
from typing import Any, BinaryIO

from pyunwind.errors import FormatError

MAGIC = b"pyunwind snapshot\n\0\0"
VERSION = 1
HEADER = struct.Struct("<20sIQQQ")
"""The magic, the version, and the sizes of the stream, the index and the raw bytes."""
MAX_INDEX_BYTES = 32 << 20
MAX_RAW_BYTES = 1 << 30
MAX_STREAM_BYTES = MAX_INDEX_BYTES + MAX_RAW_BYTES
MAX_DECODER_BYTES = 80 << 20


def damaged(path: str, cause: str) -> FormatError:
    return FormatError(f"the snapshot {path} is {cause}; copy it again or save a new one")


def check_size(path: str, stream_size: int, index_size: int, raw_size: int) -> None:
    if index_size > MAX_INDEX_BYTES or raw_size > MAX_RAW_BYTES or stream_size > MAX_STREAM_BYTES:
        raise FormatError(
            f"the snapshot {path} is larger than the limit of {MAX_RAW_BYTES >> 20} MB of memory and "
            f"{MAX_INDEX_BYTES >> 20} MB of index; use a core file for a process of that size"
        )


def pack(path: str, index: Any, raw: Sequence[bytes | memoryview], effort: int) -> list[bytes]:
    text = json.dumps(index, separators=(",", ":")).encode()
    raw_size = sum(map(len, raw))
    check_size(path, 0, len(text), raw_size)
    compressor = lzma.LZMACompressor(preset=effort)
    stream = [compressor.compress(text), *map(compressor.compress, raw), compressor.flush()]
    return [HEADER.pack(MAGIC, VERSION, sum(map(len, stream)), len(text), raw_size), *stream]


def unpack(path: str, file: BinaryIO) -> tuple[Any, memoryview]:
    """The index and the raw bytes. Sizes are checked before anything is read."""
    header = file.read(HEADER.size)
    if len(header) < HEADER.size:
        raise damaged(path, "truncated")
    _, version, stream_size, index_size, raw_size = HEADER.unpack(header)
    if not version:
        raise damaged(path, "damaged (its header has no version)")
    if version > VERSION:
        raise FormatError(f"the snapshot {path} has format {version}, newer than this pyunwind's; upgrade pyunwind")
    check_size(path, stream_size, index_size, raw_size)
    present = file.seek(0, os.SEEK_END) - HEADER.size
    if present != stream_size:
        cause = "truncated" if present < stream_size else "longer than its header says"
        raise damaged(path, f"{cause} ({present + HEADER.size} bytes, not {stream_size + HEADER.size})")
    file.seek(HEADER.size)
    decoder = lzma.LZMADecompressor(memlimit=MAX_DECODER_BYTES)
    try:
        body = decoder.decompress(file.read(), index_size + raw_size + 1)
        if not decoder.eof or len(body) != index_size + raw_size:
            raise damaged(path, "damaged (its contents are not of the size that its header says)")
        return json.loads(body[:index_size]), memoryview(body)[index_size:]
    except (lzma.LZMAError, json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise damaged(path, f"damaged ({error})") from None
