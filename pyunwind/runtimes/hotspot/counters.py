"""Finds counters that move before the JVM frees code or methods. The less they move, the fewer checks are made."""

from pyunwind._core.memory import ReadError
from pyunwind.runtimes.hotspot.variables import Variable
from pyunwind.runtimes.hotspot.vmstructs import VMStructs
from pyunwind.target.modules import Module

Counter = dict[str, int]
MAX_PERF_DATA_BYTES = 1 << 16


def by_symbol(module: Module, variable: Variable, size: int) -> Counter:
    address = variable.address_in(module)
    return {"address": address, "size": size} if address else {}


def performance_counter(vm: VMStructs, wanted: bytes) -> Counter:
    """One of the counters that jstat shows. An entry's name follows its header."""
    try:
        start = vm.static("PerfMemory::_start")
    except ReadError:
        return {}
    name = vm.memory.peek(start, MAX_PERF_DATA_BYTES).find(wanted + b"\0")
    entry = start + name - vm.size("PerfDataEntry")
    if name < 0 or vm.read(entry, "PerfDataEntry::name_offset") != vm.size("PerfDataEntry"):
        return {}
    vm.memory.read(start + name, len(wanted))  # So that a snapshot keeps the name.
    return {"address": entry + vm.read(entry, "PerfDataEntry::data_offset"), "size": 8}


def redefinitions(vm: VMStructs, module: Module) -> Counter:
    return (
        by_symbol(module, Variable.REDEFINITION_COUNT, 8)
        or by_symbol(module, Variable.HAS_REDEFINED, 1)
        or {"address": vm.address("JvmtiExport::_can_hotswap_or_post_breakpoint"), "size": 1}
    )


def counters(vm: VMStructs, module: Module) -> dict[str, Counter | int]:
    """Nothing is freed that has run since the last collection began or, for code before JDK 20, the last sweep."""
    name = "CollectedHeap::_total_collections"
    collections = {"address": (vm.static("Universe::_collectedHeap") + vm.offset(name)) % 2**64, "size": vm.width(name)}
    classes = performance_counter(vm, b"java.cls.unloadedClasses") or collections
    has_sweeper, sweeps_at_once = vm.has("nmethod::_stack_traversal_mark"), False
    if has_sweeper:
        code = by_symbol(module, Variable.SWEEPS, 8)
        # A sweep that has begun frees at once the OSR code that a collection unloads. Early JDKs leave one pending.
        sweeps_at_once = bool(Variable.SWEEP_THRESHOLD.address_in(module))
        # One sweep finds that nothing runs the code, the next makes it a zombie, and the third frees it. Early JDKs
        # free OSR code in the second.
        grace = 3 if sweeps_at_once else 2
    else:
        code = by_symbol(module, Variable.GC_EPOCH, 8) or collections
        # A marking frees at once the code whose constants have died.
        grace = int(code is not collections)
    return {
        "code_counter": code,
        "code_grace": grace if code else 0,
        "unloading_frees_code": sweeps_at_once,
        "collections_free_code": has_sweeper and not sweeps_at_once,
        "class_counter": classes,
        "counts_classes": classes is not collections,
        "counts_markings": not has_sweeper and code is not collections,
        "collections": collections,
        "redefinitions": redefinitions(vm, module),
    }
