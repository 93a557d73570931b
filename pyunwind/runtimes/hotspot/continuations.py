"""Describes where virtual threads keep their frames. VMStructs says little of it, so the Java classes are asked."""

from pyunwind.runtimes.hotspot.layout import Layout, bounded
from pyunwind.runtimes.hotspot.objects import Objects
from pyunwind.runtimes.hotspot.vmstructs import not_understood

CONTINUATION = "jdk/internal/vm/Continuation"
CHUNK = "jdk/internal/vm/StackChunk"
MAX_METHODS = 1 << 16


def boot_classes(objects: Objects, *names: str) -> list[int]:
    vm = objects.vm
    # The boot loader came first, and new loaders are put in front.
    *_, boot = 0, *objects.linked(vm.static("ClassLoaderDataGraph::_head"), "ClassLoaderData::_next")
    classes = list(objects.linked(vm.read(boot, "ClassLoaderData::_klasses"), "Klass::_next_link"))
    found = {}
    for java_class in reversed(classes):
        if (name := objects.class_name(java_class)) in names:
            found[name] = java_class
        if len(found) == len(names):
            return [found[name] for name in names]
    raise not_understood(f"the classes {' and '.join(names)}")


def compiled_code(objects: Objects, java_class: int, method_name: str) -> int:
    vm = objects.vm
    methods = vm.read(java_class, "InstanceKlass::_methods")
    for index in range(min(vm.read(methods, "Array<int>::_length"), MAX_METHODS)):
        method = vm.memory.number(methods + vm.offset("Array<Method*>::_data") + 8 * index)
        constant = vm.read(method, "Method::_constMethod")
        pool, name = vm.read(constant, "ConstMethod::_constants"), vm.read(constant, "ConstMethod::_name_index")
        if objects.pool_symbol(pool, name) == method_name:
            return vm.read(method, "Method::_from_compiled_entry")
    raise not_understood(f"the method {method_name}")


def describe_continuations(objects: Objects) -> Layout:
    """The fields of a `pu_hotspot_continuation_layout`."""
    vm = objects.vm
    continuation, chunk = boot_classes(objects, CONTINUATION, CHUNK)
    offsets = objects.fields(chunk) | objects.fields(continuation)

    def offset(name: str) -> int:
        return bounded(offsets.get(name, -1), f"field {name} of a continuation")

    def int_field(name: str) -> Layout:
        return {"offset": offset(name), "size": 4} if name in offsets else {}

    collecting = vm.offset("CollectedHeap::_is_stw_gc_active", "CollectedHeap::_is_gc_active")
    return {
        "entry_code": compiled_code(objects, continuation, "enterSpecial"),
        "chunk_class": chunk,
        # A ContinuationEntry starts with an empty part for the platform and its parent, then the continuation.
        "entry_continuation": 16,
        "continuation_class": continuation,
        # The superclass right below Object.
        "base_class": bounded(vm.offset("Klass::_primary_supers[0]") + 8, "list of superclasses"),
        "tail": offset("tail"),
        "parent": bounded(objects.fields(chunk).get("parent", -1), "parent of a stack chunk"),
        # The frames follow the object's fields. The low bits of its size are flags.
        "stack": bounded(vm.read(chunk, "Klass::_layout_helper") & ~7, "size of a stack chunk"),
        "sp": int_field("sp"),
        "size": int_field("size"),
        "bottom": int_field("bottom"),
        "argument_size": int_field("argsize"),
        "collecting_flag": (vm.static("Universe::_collectedHeap") + collecting) % 2**64,
        "objects": objects.layout,
    }
