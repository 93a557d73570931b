"""Describes a JVM's code, methods and interpreter to the C resolver. A difference between JDKs is a probed field."""

from itertools import pairwise
from typing import Any

from pyunwind._core import lib
from pyunwind.runtimes.hotspot.counters import counters
from pyunwind.runtimes.hotspot.vmstructs import NotStartedError, VMStructs, not_understood
from pyunwind.target.modules import Module

Layout = dict[str, Any]
MAX_HEAPS = 8
MAX_SEGMENTS = 1 << 26


def bounded(value: int, what: str, most: int = lib.PU_HOTSPOT_MAX_OFFSET) -> int:
    if not 0 <= value <= most:
        raise not_understood(f"a usable {what}")
    return value


def field(vm: VMStructs, *names: str, within: int = lib.PU_HOTSPOT_MAX_OFFSET) -> Layout:
    width = vm.width(*names)
    return {"offset": bounded(vm.offset(*names), names[0], within - width), "size": width}


def optional_field(vm: VMStructs, *names: str) -> Layout:
    return field(vm, *names) if vm.has(*names) else {}


def struct_size(vm: VMStructs, name: str) -> int:
    return bounded(vm.size(name) or -1, f"size of {name}")


def place(vm: VMStructs, *names: str) -> Layout:
    """A field of a blob that is an address in some JDKs and an offset from the blob in others."""
    return {"pointer" if vm.type_of(*names) == "address" else "offset": field(vm, *names)}


def code_heap_addresses(vm: VMStructs) -> list[int]:
    if vm.has("CodeCache::_heap"):
        return [vm.static("CodeCache::_heap")]
    array = vm.static("CodeCache::_heaps")
    if not array:
        return []
    count = bounded(vm.read(array, "GrowableArrayBase::_len", "GenericGrowableArray::_len"), "heap count", MAX_HEAPS)
    items = vm.read(array, "GrowableArray<int>::_data")
    return [vm.memory.number(items + 8 * index) for index in range(count)]


def code_heap(vm: VMStructs, heap: int) -> Layout:
    space, segment_map = heap + vm.offset("CodeHeap::_memory"), heap + vm.offset("CodeHeap::_segmap")
    start, end = vm.read(space, "VirtualSpace::_low_boundary"), vm.read(space, "VirtualSpace::_high_boundary")
    log2 = bounded(vm.read(heap, "CodeHeap::_log2_segment_size"), "segment size", 16)
    bounded((end - start) >> log2, "code heap", MAX_SEGMENTS)
    return {
        "start": start,
        "end": end,
        "segment_map": vm.read(segment_map, "VirtualSpace::_low_boundary"),
        "log2_segment_size": log2,
    }


def code_heaps(vm: VMStructs) -> list[Layout]:
    """The resolver counts on an address being in one heap only."""
    heaps = [code_heap(vm, heap) for heap in code_heap_addresses(vm)]
    if any(low["end"] > high["start"] for low, high in pairwise(sorted(heaps, key=lambda heap: heap["start"]))):
        raise not_understood("code heaps that lie apart")
    return heaps


def debug_information(vm: VMStructs) -> Layout:
    scopes_in_immutable_data = vm.has("nmethod::_immutable_data")
    records = place(vm, "nmethod::_scopes_pcs_offset")
    scopes = place(vm, "CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset")
    if not scopes_in_immutable_data:
        return {
            "metadata": place(vm, "nmethod::_metadata_offset"),
            "metadata_end": scopes,
            "scopes": scopes,
            "scopes_end": records,
            "records": records,
            "records_end": place(vm, "nmethod::_dependencies_offset"),
        }
    immutable = {"pointer": field(vm, "nmethod::_immutable_data")}
    if vm.has("CodeBlob::_mutable_data"):
        mutable = {"pointer": field(vm, "CodeBlob::_mutable_data")}
        metadata = mutable | place(vm, "CodeBlob::_relocation_size")
        metadata_end = mutable | place(vm, "CodeBlob::_mutable_data_size")
    else:
        metadata = place(vm, "CodeBlob::_data_offset") | {"more": field(vm, "nmethod::_metadata_offset")}
        metadata_end = place(vm, "CodeBlob::_size")
    return {
        "metadata": metadata,
        "metadata_end": metadata_end,
        "scopes": immutable | scopes,
        "scopes_end": immutable | place(vm, "nmethod::_immutable_data_size"),
        "records": immutable | records,
        "records_end": immutable | scopes,
    }


def code_layout(vm: VMStructs) -> Layout:
    heaps = code_heaps(vm)
    record_size = struct_size(vm, "PcDesc")
    deopt_names = (
        "CompiledMethod::_deopt_handler_begin",
        "nmethod::_deopt_handler_offset",
        "nmethod::_deoptimize_offset",
    )
    method_handle_names = (
        "CompiledMethod::_deopt_mh_handler_begin",
        "nmethod::_deopt_mh_handler_offset",
        "nmethod::_deoptimize_mh_offset",
    )
    return {
        "heaps": heaps,
        "heap_count": len(heaps),
        "block_header_size": struct_size(vm, "HeapBlock"),
        "nmethod_size": struct_size(vm, "nmethod"),
        "block_used": field(vm, "HeapBlock::Header::_used"),
        "name": field(vm, "CodeBlob::_name"),
        "size": field(vm, "CodeBlob::_size"),
        "header_size": field(vm, "CodeBlob::_header_size"),
        "frame_size": field(vm, "CodeBlob::_frame_size"),
        "frame_complete": field(vm, "CodeBlob::_frame_complete_offset"),
        "code_start": place(vm, "CodeBlob::_code_begin", "CodeBlob::_code_offset"),
        "code_end": place(vm, "CodeBlob::_code_end", "CodeBlob::_data_offset"),
        "method": field(vm, "CompiledMethod::_method", "nmethod::_method"),
        "compile_id": field(vm, "nmethod::_compile_id"),
        "orig_pc_offset": field(vm, "nmethod::_orig_pc_offset"),
        "stubs": place(vm, "nmethod::_stub_offset"),
        "exception_handler": place(vm, "nmethod::_exception_offset"),
        "deopt_handler": place(vm, *deopt_names),
        "deopt_method_handle_handler": place(vm, *method_handle_names, *deopt_names),
        "record_size": record_size,
        "record_pc_offset": field(vm, "PcDesc::_pc_offset", within=record_size),
        "record_scope": field(vm, "PcDesc::_scope_decode_offset", within=record_size),
        **debug_information(vm),
    }


def symbol_hash(vm: VMStructs) -> Layout:
    if vm.has("Symbol::_identity_hash"):
        return field(vm, "Symbol::_identity_hash")
    # The low half is a reference count, which changes.
    return {"offset": field(vm, "Symbol::_hash_and_refcount")["offset"] + 2, "size": 2}


def method_layout(vm: VMStructs) -> Layout:
    line_table_names = ("ConstMethodFlags::_misc_has_linenumber_table", "ConstMethod::_has_linenumber_table")
    symbol_text = bounded(vm.offset("Symbol::_body"), "Symbol::_body")
    return {
        "const_method": field(vm, "Method::_constMethod"),
        "const_method_size": struct_size(vm, "ConstMethod"),
        "constants": field(vm, "ConstMethod::_constants"),
        "words": field(vm, "ConstMethod::_constMethod_size"),
        "flags": field(vm, "ConstMethod::_flags._flags", "ConstMethod::_flags"),
        "code_size": field(vm, "ConstMethod::_code_size"),
        "name_index": field(vm, "ConstMethod::_name_index"),
        "signature_index": field(vm, "ConstMethod::_signature_index"),
        "has_line_table": vm.constant(*line_table_names) % 2**32,
        "pool_size": struct_size(vm, "ConstantPool"),
        "pool_holder": field(vm, "ConstantPool::_pool_holder"),
        "class_name": field(vm, "Klass::_name"),
        "source_in_pool": optional_field(vm, "ConstantPool::_source_file_name_index"),
        "source_in_class": optional_field(vm, "InstanceKlass::_source_file_name_index"),
        "symbol_length": field(vm, "Symbol::_length", within=symbol_text),
        "symbol_hash": symbol_hash(vm),
        "symbol_text": symbol_text,
    }


def interpreter_layout(vm: VMStructs, arch: str) -> Layout:
    """The tables give only the first slots of a frame. Those below them came with changes that do show there."""
    frames_hold_mirror = vm.has("CodeCache::_heaps")
    has_virtual_threads = vm.has("JavaThread::_vthread")
    sender_sp = -bounded(-vm.constant("frame::interpreter_frame_sender_sp_offset", default=-1), "frame layout", 16)
    method = sender_sp - 2
    # AArch64 keeps the mirror's slot aligned with a pad, which later came to hold the extended sp.
    mirror_slots = frames_hold_mirror * (2 if arch == "aarch64" else 1)
    header_size = struct_size(vm, "InterpreterCodelet")
    return {
        "queue_pointer": vm.address("AbstractInterpreter::_code"),
        "buffer": field(vm, "StubQueue::_stub_buffer"),
        "queue_end": field(vm, "StubQueue::_queue_end"),
        "codelet_size": field(vm, "InterpreterCodelet::_size", within=header_size),
        "codelet_description": field(vm, "InterpreterCodelet::_description", within=header_size),
        "codelet_header_size": header_size,
        "sender_sp_slot": sender_sp,
        "method_slot": method,
        "bcp_slot": method - mirror_slots - 4,
        "sender_sp_register": 19 if arch == "aarch64" and has_virtual_threads else 13,
    }


def describe(vm: VMStructs, module: Module, arch: str) -> Layout:
    """The fields of a `pu_hotspot_layout`."""
    # The interpreter's queue is made after the code heaps and the Java heap, and before any Java code runs.
    if not vm.static("AbstractInterpreter::_code"):
        raise NotStartedError
    stubs_have_index = vm.has("CodeCache::_heap")
    # JDK 8 gives HotSpot's own version, 25.
    feature_release = 8 if stubs_have_index else vm.static("Abstract_VM_Version::_vm_major_version")
    return {
        "code": code_layout(vm),
        "methods": method_layout(vm),
        "interpreter": interpreter_layout(vm, arch),
        "call_stub_return_pointer": vm.address("StubRoutines::_call_stub_return_address"),
        "stub_name": 16,
        "stub_bounds": 32 if stubs_have_index else 24,
        "numbers_avoid_zero": feature_release >= 20,
        "records_everywhere": vm.is_on("DebugNonSafepoints"),
        **counters(vm, module),
    }
