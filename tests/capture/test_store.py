from pyunwind._core import lib
from pyunwind._core.names import Names
from pyunwind.capture.store import Store


def test_a_thread_that_its_runtime_names_late_gets_that_name_and_keeps_it():
    known = {}
    store = Store(Names(), lambda pid: known)
    index = lib.pu_store_add_thread(store.pointer, 7, 8)
    store.name_threads()
    for name in ("main", "DestroyJavaVM"):
        known[8] = name
        store.name_threads()
    assert store.thread(index) == (7, 8, "main")
