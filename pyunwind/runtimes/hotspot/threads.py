"""The full names and the states of Java threads. The kernel keeps only 15 bytes of a name."""

import struct
from collections.abc import Iterable

from pyunwind._core.memory import ReadError
from pyunwind.runtimes.base import ThreadDetails
from pyunwind.runtimes.hotspot.objects import MAX_LIST_LENGTH, Objects

# The bits of a JVMTI thread state, in the order in which Thread.getState tests them.
STATES = [(0x4, "RUNNABLE"), (0x400, "BLOCKED"), (0x10, "WAITING"), (0x20, "TIMED_WAITING"), (0x2, "TERMINATED")]


def java_threads(objects: Objects) -> Iterable[int]:
    vm = objects.vm
    if vm.has("Threads::_thread_list"):
        return objects.linked(vm.static("Threads::_thread_list"), "JavaThread::_next")
    threads = vm.static("ThreadsSMRSupport::_java_thread_list")
    count = min(vm.read(threads, "ThreadsList::_length"), MAX_LIST_LENGTH)
    items = vm.memory.number(threads + vm.offset("ThreadsList::_threads"))
    return struct.unpack(f"<{count}Q", vm.memory.read(items, 8 * count))


def state_of(objects: Objects, thread: int, fields: dict[str, int]) -> str | None:
    if "holder" in fields:
        thread = objects.reference(thread + fields["holder"])
        fields = objects.fields_as(thread, "java/lang/Thread$FieldHolder")
    if "threadStatus" not in fields:
        return None
    status = objects.vm.memory.number(thread + fields["threadStatus"], 4)
    return next((state for bit, state in STATES if status & bit), "NEW")


def details_of(objects: Objects, java_thread: int) -> ThreadDetails | None:
    vm = objects.vm
    slot = java_thread + vm.offset("JavaThread::_threadObj")
    if vm.type_of("JavaThread::_threadObj") == "OopHandle":
        slot = vm.memory.number(slot)
    thread = objects.reference(slot, in_root=True)
    fields = objects.fields_as(thread, "java/lang/Thread")
    name = objects.string(objects.reference(thread + fields["name"])) if "name" in fields else None
    return None if name is None else ThreadDetails(name, state_of(objects, thread, fields))


def thread_details(objects: Objects) -> dict[int, ThreadDetails]:
    vm = objects.vm
    found = {}
    for java_thread in java_threads(objects):
        # Nothing is stopped, so a thread may end, or the collector move its name. It then keeps the kernel's name.
        try:
            os_thread = vm.read(java_thread, "JavaThread::_osthread", "Thread::_osthread")
            if details := details_of(objects, java_thread):
                found[vm.memory.number(os_thread + vm.offset("OSThread::_thread_id"), 4)] = details
        except ReadError:
            continue
    return found
