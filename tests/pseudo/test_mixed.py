"""Several sources in one thread, and pseudo frames beyond the end of a walk."""

import platform
import sys

import pytest

import pyunwind
from tests.pseudo.programs import labelled
from tests.pseudo.pythons import python
from tests.support.workloads import Workload, wait_until

CALLING_C = """
import ctypes, sys
print("ready", flush=True)
input()
def outer(): ctypes.CDLL(sys.argv[1]).nested()
outer()
"""
CALLING_JIT_CODE = """
import ctypes, mmap
page = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE, prot=7)
page.write(bytes.fromhex("31ed 55 55 ebfe"))  # xor ebp, ebp; push rbp; push rbp; jmp .
def outer(): ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
print("ready", flush=True)
outer()
"""


def stack_once(thread, is_there):
    return wait_until(lambda: (stack := thread.stack()).frames and is_there(stack.frames[0]) and stack)


def test_labels_of_a_library_loaded_later_show_below_python_frames():
    with Workload([python("3.12"), "-c", CALLING_C, labelled("-shared", "-fPIC")]) as workload:
        [thread] = pyunwind.attach(workload.pid).threads()
        workload.send()
        stack = stack_once(thread, lambda frame: frame.name == "pause")
    pseudo = [(frame.name[:5], frame.kind) for frame in stack.frames if frame.kind != "native"]
    labels = [(name, "label") for name in ("third", "xxxxx", "GET /", "first", "outer")]
    assert stack.complete and pseudo == [*labels, ("outer", "interpreted"), ("<modu", "interpreted")]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the machine code is x86-64's")
def test_python_frames_beyond_code_that_cannot_be_unwound_show_after_a_gap():
    with Workload([sys.executable, "-c", CALLING_JIT_CODE]) as workload:
        [thread] = pyunwind.attach(workload.pid).threads()
        stack = stack_once(thread, lambda frame: frame.kind == "generated" and frame.pc % 4096 == 4)
    assert [frame.name for frame in stack.frames[-3:]] == ["(frames missing)", "outer", "<module>"]
    assert not stack.complete
