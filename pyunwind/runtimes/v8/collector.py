"""Finds where V8 counts its full collections. No constant says, so the offsets come from the code that writes them.

Without them, as in a stripped build, all code that a batch of samples uses is read again."""

import re

from pyunwind.runtimes.v8.layout import Constants, release_of
from pyunwind.target.base import Target
from pyunwind.target.modules import Module

MARK_COMPACT = "_ZN2v88internal4Heap11MarkCompactEv"
SET_STATE = "_ZN2v88internal4Heap10SetGCStateENS1_9HeapStateE"
ISOLATE_COUNTERS = "_ZN2v88internal12_GLOBAL__N_115isolate_counterE", "_ZN2v88internal12_GLOBAL__N_1L15isolate_counterE"
SEARCHED_BYTES = 512
STATE_TO_COUNT = 24

# [register + disp32], with a displacement below 4096.
_FIELD = rb"(?:[\x80-\x83\x85-\x87]|\x84\x24)(.[\x00-\x0f])\0\0"
# inc dword [heap + ms_count_]      ; or add ..., 1
# mov rdi, heap                   ; optional
# mov dword [heap + contexts_disposed_], 0
COUNTING = re.compile(
    rb"(?:\xff%b|\x83%b\x01)(?:[\x48\x4c]\x89.)?\x41?\xc7%b\0{4}" % (_FIELD, _FIELD, _FIELD), re.DOTALL
)
# mov dword [heap + gc_state_], MARK_COMPACT
ENTERING = re.compile(rb"\xc7%b\x02\0\0\0" % _FIELD, re.DOTALL)
# mov [rdi + gc_state_], esi
SETTING = re.compile(rb"\x89\xb7(..)\0\0\xc3", re.DOTALL)


def _offset_in(target: Target, function: int | None, pattern: re.Pattern[bytes]) -> int | None:
    match = pattern.search(target.memory.read_some(function, SEARCHED_BYTES)) if function else None
    return int.from_bytes(match[1] or match[2], "little") if match else None


def describe_collector(target: Target, module: Module) -> dict[str, int] | None:
    """The fields of a `pu_v8_collector_layout`, if the two offsets lie as they do in every supported release."""
    collect = module.lookup(MARK_COMPACT, others=ISOLATE_COUNTERS) if target.arch.name == "x86_64" else None
    count = _offset_in(target, collect, COUNTING)
    state = _offset_in(target, collect, ENTERING) or _offset_in(target, module.exported(SET_STATE), SETTING)
    if not state or count != state + STATE_TO_COUNT:
        return None
    isolates = next(filter(None, map(module.lookup, ISOLATE_COUNTERS)), None)
    release = release_of(Constants(target, module))
    if not isolates or state < release.heap_isolate:
        return None
    return {
        "isolate_count": isolates,
        "chunk_metadata": release.chunk_metadata,
        "chunk_flags": 0 if release.chunk_metadata else 8,
        "chunk_heap": release.chunk_heap,
        "heap_isolate": release.heap_isolate,
        "heap_state": state,
        "heap_collections": count,
    }
