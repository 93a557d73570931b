"""The layout of V8's objects: from its `v8dbg_` constants where it has them, and from what each release is known by."""

from typing import Any, NamedTuple

from pyunwind._core import lib
from pyunwind._core.memory import ReadError
from pyunwind.errors import UnsupportedError
from pyunwind.target.base import Target
from pyunwind.target.modules import Module

WORD = 8
NO_TYPE = 0xFFFF


class Release(NamedTuple):
    """What no constant tells."""

    node: int
    regexp_kind: int = 3
    safepoints_start_with_slot_count: bool = True
    position_flag_bits: int = 1
    initializer_kinds: int = 1
    feedback_slot: int = -48
    chunk_metadata: int = 8
    chunk_heap: int = 64
    heap_isolate: int = 24
    operand_counts: str = ""
    """A digit for each opcode of Maglev's frame translations."""


TRANSLATIONS_WITH_BYTECODE = "643321343331003311101111111111111111101111121"
RELEASES = {
    (11, 3): Release(
        20, safepoints_start_with_slot_count=False, feedback_slot=-40, chunk_metadata=0, chunk_heap=16, heap_isolate=80
    ),
    (12, 4): Release(
        22,
        safepoints_start_with_slot_count=False,
        chunk_heap=24,
        operand_counts="5333213432103311111111111111111101111121",
    ),
    (13, 6): Release(24, operand_counts=TRANSLATIONS_WITH_BYTECODE),
    (14, 6): Release(
        26,
        regexp_kind=4,
        position_flag_bits=2,
        initializer_kinds=2,
        heap_isolate=8,
        operand_counts=TRANSLATIONS_WITH_BYTECODE,
    ),
}

REGISTERS = {
    # By DWARF number: the closure at a call, then the interpreter's bytecode array and its offset.
    "x86_64": (5, 12, 9),
    "aarch64": (1, 20, 19),
}


class Constants:
    def __init__(self, target: Target, module: Module) -> None:
        self._memory = target.memory
        self._module = module

    def symbol(self, name: str) -> int | None:
        address = self._module.exported(name)
        return None if address is None else self._memory.number(address, 4)

    def has(self, name: str) -> bool:
        return self._module.exported(f"v8dbg_{name}") is not None

    def first(self, *names: str, default: int | None = None) -> int:
        """A constant's name holds its field's C++ type, so one field may have several."""
        found = (self.symbol(f"v8dbg_{name}") for name in names)
        value = next((value for value in found if value is not None), default)
        if value is None:
            raise unsupported(f"its V8 lacks the constant v8dbg_{names[0]}")
        return value

    def field(self, name: str, *types: str, default: int | None = None) -> int:
        return self.first(*(f"class_{name}__{spelling}" for spelling in types), default=default)

    def type(self, name: str, default: int | None = None) -> int:
        constant = "".join(f"_{letter}" if letter.isupper() else letter.upper() for letter in name)
        return self.first(f"type_{name}_{constant}_TYPE", default=default)


def unsupported(cause: str) -> UnsupportedError:
    *older, newest = (str(release.node) for release in RELEASES.values())
    return UnsupportedError(
        f"this process's JS frames cannot be named, because {cause}; "
        f"use a standard build of Node {', '.join(older)} or {newest}"
    )


def release_of(constants: Constants) -> Release:
    major, minor = (constants.symbol(f"_ZN2v88internal7Version6{part}_E") or 0 for part in ("major", "minor"))
    if (major, minor) not in RELEASES:
        raise unsupported(f"V8 {major}.{minor} is not supported")
    if constants.first("TaggedSize") != WORD:
        raise unsupported("its V8 compresses pointers")
    return RELEASES[major, minor]


def _types(constants: Constants) -> dict[str, int]:
    return {
        "first_nonstring": constants.first("FirstNonstringType"),
        "shared": constants.type("SharedFunctionInfo"),
        "scope_info": constants.type("ScopeInfo"),
        "script": constants.type("Script"),
        "bytecode": constants.type("BytecodeArray"),
        "interpreter_data": constants.type("InterpreterData"),
        "code": constants.type("Code"),
        "instructions": constants.type("InstructionStream"),
        "wrapper": constants.type("SharedFunctionInfoWrapper", default=NO_TYPE),
    }


def _function_offsets(constants: Constants) -> dict[str, int]:
    field = constants.field
    local_count, first_local = (
        constants.first("scopeinfo_idx_ncontextlocals"),
        constants.first("scopeinfo_idx_first_vars"),
    )
    script_name, flags = field("Script__name", "Object"), field("SharedFunctionInfo__flags", "int")
    return {
        "map_type": field("Map__instance_type", "uint16_t"),
        "closure_shared": field("JSFunction__shared", "SharedFunctionInfo"),
        "shared_data": field("SharedFunctionInfo__function_data", "Object", default=WORD),
        "shared_name": field(
            "SharedFunctionInfo__name_or_scope_info", "Object", "Tagged_Object_", "Tagged_NameOrScopeInfoT_"
        ),
        "shared_script": constants.first(
            "class_SharedFunctionInfo__script__Tagged_HeapObject_",
            "class_SharedFunctionInfo__script_or_debug_info__HeapObject",
        ),
        "shared_flags": flags,
        "shared_literal_id": flags + 4,
        "scope_local_count": WORD * (1 + local_count),
        "scope_locals": WORD * (1 + first_local),
        "scope_position": WORD * (2 + local_count) if first_local > local_count + 1 else 0,
        "script_source": field("Script__source", "Object"),
        "script_name": script_name,
        "script_line_offset": script_name + WORD,
        "script_id": field("Script__line_ends", "Object") + WORD,
        "bytecode_positions": 24 if constants.has("class_BytecodeArray__wrapper__Tagged_BytecodeWrapper_") else 32,
        "bytecode_start": field("BytecodeArray__data", "uintptr_t"),
    }


def _code_offsets(constants: Constants) -> dict[str, int]:
    """Node 20 describes a Code's tables but not its bounds, and later releases the reverse."""
    field = constants.field
    return {
        "code_data": field("Code__deoptimization_data", "FixedArray", default=8),
        "code_table": field("Code__source_position_table", "ByteArray", default=16),
        "code_instructions": field("Code__instruction_stream", "Tagged_InstructionStream_", default=32),
        "code_flags": field("Code__flags", "uint32_t", default=48),
        "code_size": field("Code__instruction_size", "int", default=56),
        "instructions_start": field("InstructionStream__instruction_start", "uintptr_t"),
    }


def _kinds(constants: Constants, release: Release) -> dict[str, int]:
    baseline = constants.first("CodeKindBaseline")
    return {
        "mask": constants.first("CodeKindFieldMask"),
        "builtin": release.regexp_kind - 1,
        "regexp": release.regexp_kind,
        "baseline": baseline,
        "maglev": baseline + 1,
        "turbofan": baseline + 2,
    }


def _deopt(constants: Constants, release: Release) -> dict[str, int]:
    def index(*names: str) -> int:
        return constants.first(*(f"DeoptimizationData{name}Index" for name in names))

    return {
        "inlined_count": index("InlinedFunctionCount"),
        "literals": index("LiteralArray"),
        "shared": index("SharedFunctionInfo", "WrappedSharedFunctionInfo"),
        "inlinings": index("InliningPositions"),
        # After the start of the exits, and the counts of eager and lazy points.
        "first_point": index("InliningPositions") + 4,
        "safepoint_length_offset": 4 if release.safepoints_start_with_slot_count else 0,
        "opcode_count": len(release.operand_counts),
    }


def describe(target: Target, module: Module) -> dict[str, Any]:
    """The fields of a `pu_v8_layout`, but for the sizes of bytecodes."""
    constants = Constants(target, module)
    try:
        release = release_of(constants)
        types, kinds, deopt = _types(constants), _kinds(constants, release), _deopt(constants, release)
        offsets = _function_offsets(constants) | _code_offsets(constants)
    except ReadError as error:
        raise unsupported("its V8's constants cannot be read") from error
    small = [*offsets.values(), *kinds.values(), *deopt.values()]
    if (
        max(small) > lib.PU_V8_OBJECT_BYTES - WORD
        or max(types.values()) > NO_TYPE
        or offsets["instructions_start"] % 16
    ):
        raise unsupported("its V8's constants are out of range")
    closure, bytecode, bytecode_offset = REGISTERS[target.arch.name]
    return {
        "types": types,
        "offsets": offsets,
        "kinds": kinds,
        "deopt": {**deopt, "operand_counts": [int(digit) for digit in release.operand_counts]},
        "position_flag_bits": release.position_flag_bits,
        "initializer_kinds": release.initializer_kinds,
        "feedback_slot": release.feedback_slot,
        "closure_register": closure,
        "bytecode_register": bytecode,
        "bytecode_offset_register": bytecode_offset,
    }
