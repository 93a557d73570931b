"""What each source of pseudo frames costs for one sample.

    python -m benchmarks.sources [labels] [python] [firefox]

`copy` is the capture of a blocked thread from procfs, whose reads of heap frames are those that a stop makes. `walk`
is from those bytes to a checked stack, with warm caches, in batches of 1 and of 16. All are CPU time.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyunwind
from pyunwind._core import ffi, lib
from pyunwind.capture.stacks import Capture
from tests.pseudo import firefox, programs, pythons
from tests.support.workloads import Workload, wait_until

PYTHON_CHAIN = """
import sys
depth = int(sys.argv[1])
sys.setrecursionlimit(depth + 100)
exec(compile("".join(f"def f{n}(): f{n + 1}()\\n" for n in range(depth)), "chain.py", "exec"))
globals()[f"f{depth}"] = lambda: print("ready", flush=True) or sys.stdin.read()
f0()
"""
LABEL_LOOP = """
#include <stdio.h>
#include <time.h>
#include "pyunwind_labels.h"
#define BODY(label) { label; __asm__ volatile(""); }
__attribute__((noinline)) void none(const char *text) BODY((void)text)
__attribute__((noinline)) void literal(const char *text) BODY(PYUNWIND_LABEL("text", "App"))
__attribute__((noinline)) void dynamic(const char *text) BODY(PYUNWIND_LABEL_DYNAMIC(text, "App"))
static double time_of(void (*volatile function)(const char *)) {
    clock_t start = clock();
    for (int i = 0; i < 50000000; i++) function("GET /users/12345");
    return (clock() - start) * 1e9 / CLOCKS_PER_SEC / 50000000;
}
int main(void) {
    printf("a call takes %.1f ns; with a label %.1f ns; with 16 bytes of dynamic text %.1f ns\\n",
           time_of(none), time_of(literal), time_of(dynamic));
}
"""


def microseconds(action, seconds=0.05):
    """The best of five averages."""
    averages = []
    for _ in range(5):
        start, count = time.thread_time(), 0
        while not count or time.thread_time() - start < seconds:
            action()
            count += 1
        averages.append((time.thread_time() - start) / count * 1e6)
    return min(averages)


def measure(title, pid, is_wanted=lambda stack: True):
    with pyunwind.attach(pid) as process:
        blocked = lambda: [(t, s) for t, s in process.dump(nonblocking=True) if s.complete and is_wanted(s)]  # noqa: E731
        thread, stack = max(wait_until(blocked), key=lambda pair: len(pair[1].frames))
        walker = process.unwinder.walker
        capture = Capture(pid, thread.tid, walker, 1 << 20)
        for _ in range(300):
            lib.pu_capture_blocked(capture.pointer)
            walker.walk_batch(ffi.addressof(capture.pointer, "sample"), 1)
        copy = microseconds(lambda: lib.pu_capture_blocked(capture.pointer))
        wait_until(lambda: lib.pu_capture_blocked(capture.pointer) or capture.is_copied)
        samples = ffi.new("pu_sample[]", [capture.pointer.sample] * 16)
        assert walker.walk(samples, 1)[0].complete
        alone, batched = (microseconds(lambda n=n: walker.walk_batch(samples, n)) / n for n in (1, 16))
    pseudo = sum(frame.kind != "native" for frame in stack.frames)
    print(f"{title:28} {len(stack.frames):5} frames, {pseudo:4} pseudo  ", end="")
    print(f"copy {copy:7.1f} µs  walk {alone:7.1f} µs alone, {batched:6.1f} µs batched")


def bench_labels():
    for title, flags in (("C, labels compiled away", ["-DPYUNWIND_NO_LABELS"]), ("C with labels", [])):
        with Workload([programs.labelled(*flags), "nested"]) as workload:
            measure(title, workload.pid)
    with tempfile.TemporaryDirectory() as folder:
        command = ["gcc", "-O2", f"-I{pyunwind.get_include()}", "-x", "c", "-", "-o", f"{folder}/loop"]
        subprocess.run(command, input=LABEL_LOOP, text=True, check=True)
        subprocess.run([f"{folder}/loop"], check=True)


def bench_python():
    for version in pythons.VERSIONS:
        for depth in (10, 50, 1000):
            with Workload([pythons.python(version), "-c", PYTHON_CHAIN, depth]) as workload:
                measure(f"CPython {version}, depth {depth}", workload.pid)


def bench_firefox():
    with tempfile.TemporaryDirectory() as folder, firefox.firefox(Path(folder)) as browser:
        page = firefox.page_process(browser)
        measure("Firefox", page, lambda stack: any(frame.kind == "label" for frame in stack.frames))


PARTS = {"labels": bench_labels, "python": bench_python, "firefox": bench_firefox}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    sys.stdout.reconfigure(line_buffering=True)
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
