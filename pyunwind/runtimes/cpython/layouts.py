"""Where each CPython keeps its fields. The keys are those of `pu_cpython_layout`."""

# ruff: noqa: C408
import struct

from pyunwind._core import lib
from pyunwind._core.memory import Memory
from pyunwind.errors import UnsupportedError
from pyunwind.target.base import Target

Layout = dict[str, int]

_BEFORE_DEBUG_OFFSETS = {
    "interpreter_next": 0,
    "thread_previous": 0,
    "thread_next": 8,
    "thread_interpreter": 16,
    "object_type": 8,
    "type_name": 24,
    "bytes_size": 16,
    "bytes_data": 32,
    "string_length": 16,
    "string_state": 32,
    "string_kind_shift": 2,
}

# fmt: off
_FIXED: dict[int, Layout] = {
    10: dict(
        grouping=lib.PU_CPYTHON_CALL_PER_FRAME, runtime_interpreters=32, interpreter_threads=8,
        thread_frame=24, thread_cframe=48, thread_pthread=176, cframe_previous=8,
        frame_previous=24, frame_code=32, frame_stack_depth=80, frame_instruction=96,
        code_first_line=40, code_file=104, code_name=112, code_line_table=120,
        string_ascii_data=48, string_compact_data=72,
    ),
    11: dict(
        grouping=lib.PU_CPYTHON_CFRAME_GROUPS, runtime_interpreters=40, interpreter_threads=16,
        thread_cframe=56, thread_pthread=152, thread_id=160, cframe_frame=8, cframe_previous=16,
        frame_code=32, frame_previous=48, frame_instruction=56, frame_is_entry=68, frame_owner=69,
        code_first_line=72, code_file=112, code_name=128, code_line_table=136, code_bytecode=184,
        string_ascii_data=48, string_compact_data=72,
    ),
    12: dict(
        grouping=lib.PU_CPYTHON_ENTRY_FRAMES, runtime_interpreters=40, interpreter_threads=72,
        thread_cframe=56, thread_pthread=136, thread_id=144, cframe_frame=0, cframe_previous=8,
        frame_code=0, frame_previous=8, frame_instruction=56, frame_owner=70,
        code_first_line=68, code_version=92, code_file=112, code_name=128, code_line_table=136, code_bytecode=192,
        string_ascii_data=40, string_compact_data=56,
    ),
}

_PUBLISHED: dict[int, Layout] = {
    13: dict(
        runtime_interpreters=5, interpreter_next=8, interpreter_threads=9,
        thread_previous=20, thread_next=21, thread_interpreter=22, thread_frame=23,
        thread_pthread=24, thread_id=25,
        frame_previous=29, frame_code=30, frame_instruction=31, frame_owner=33,
        code_file=35, code_name=37, code_line_table=38, code_first_line=39, code_local_names=41, code_bytecode=43,
        object_type=45, type_name=47, bytes_size=65, bytes_data=66,
        string_state=68, string_length=69, string_ascii_data=70,
    ),
    14: dict(
        runtime_interpreters=5, interpreter_next=8, interpreter_threads=9,
        thread_previous=23, thread_next=24, thread_interpreter=25, thread_frame=26,
        thread_pthread=27, thread_id=28,
        frame_previous=32, frame_code=33, frame_instruction=34, frame_owner=36, frame_bytecode_copy=38,
        code_file=40, code_name=42, code_line_table=43, code_first_line=44, code_local_names=46, code_bytecode=48,
        code_bytecode_copies=49, object_type=51, type_name=53, bytes_size=75, bytes_data=76,
        string_state=78, string_length=79, string_ascii_data=80,
    ),
}
"""From 3.13 the offsets are in `_Py_DebugOffsets`. These are their places in it, in words."""
# fmt: on

_PTHREAD_TID = {("x86_64", False): 720, ("aarch64", False): 208, ("x86_64", True): 48, ("aarch64", True): 32}
"""Where a `struct pthread` has the kernel's id, by architecture and whether libc is musl."""
_UNBOUNDED = {"runtime_interpreters", "interpreter_next", "interpreter_threads"}


def unsupported(version: str) -> UnsupportedError:
    return UnsupportedError(f"Python {version} is not understood, so only native frames show; 3.10 to 3.14 are")


def layout_of(version: int, target: Target, runtime: int) -> Layout | None:
    """`version` is as in `sys.hexversion`. None while the loader has yet to map the table of offsets."""
    major, minor, micro, release = version.to_bytes(4, "big")
    is_final_layout = release >= 0xC0
    if major != 3 or not is_final_layout or (minor not in _FIXED and minor not in _PUBLISHED):
        raise unsupported(f"{major}.{minor}" if is_final_layout else f"{major}.{minor} before its release")
    if minor in _PUBLISHED:
        return _published(minor, target.memory, runtime)
    layout = _BEFORE_DEBUG_OFFSETS | _FIXED[minor]
    # 3.10 does not keep the kernel's id, and the first two of 3.11 leave it stale in a forked child.
    if (minor, micro) < (11, 2):
        is_musl = any("ld-musl-" in mapping.path for mapping in target.mappings())
        layout["pthread_tid"] = _PTHREAD_TID[target.arch.name, is_musl]
    return layout


def _published(minor: int, memory: Memory, runtime: int) -> Layout | None:
    count = max(_PUBLISHED[minor].values()) + 1
    table = memory.read_some(runtime, 8 * count)
    if len(table) < 8 * count or not table.startswith(b"xdebugpy"):
        return None
    words = struct.unpack(f"<{count}Q", table)
    layout = {name: words[place] for name, place in _PUBLISHED[minor].items()}
    # The fields that the table leaves out lie next to some that it has.
    layout["code_version"] = layout.pop("code_local_names") - 4
    layout["string_compact_data"] = layout["string_ascii_data"] + 16
    is_free_threaded = words[2]
    layout["string_kind_shift"] = 8 if is_free_threaded and minor >= 14 else 2
    limits = {name: 2**24 if name in _UNBOUNDED else lib.PU_CPYTHON_MAX_OFFSET for name in layout}
    if not all(0 <= layout[name] <= limits[name] for name in layout):
        raise unsupported(f"3.{minor} with these debug offsets")
    return layout | {"grouping": lib.PU_CPYTHON_ENTRY_FRAMES}
