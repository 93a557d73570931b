"""Records real programs, and checks each sampled call from one Java method to another against the caller's bytecode.

python -m benchmarks.edges --jdk 17 [--seconds 20] [--asprof PATH] [WORKLOAD ...] [-- JVM flags]
"""

import argparse
import re
import subprocess
import sys
from collections import Counter
from itertools import pairwise

import pyunwind
from benchmarks import workloads
from pyunwind.frames import Language
from tests.support.bytecode import CallGraph, disassemble
from tests.support.runtimes import jdk
from tests.v8.profiles import stacks_of

RATE = 1000
# With native frames shown under Java ones, a stack of async-profiler's that is whole starts in one of these.
ROOTS = re.compile(r"(__)?(GI___)?clone3?|thread_start|start_thread|.*libc\.so.*|_start")
# Hidden classes, and those of Clojure's `eval`. Its jar has other classes under some of the same names.
GENERATED = re.compile(r"/|\$eval\d+")
JAVA_ROOTS = re.compile(r"(Compile|Database|Search|words)\.main|.*(Thread|Handler)\.run")


def edges_of(frames):
    java = [frame for frame in frames if frame.language == Language.JAVA]
    return {(caller.name, caller.line, callee.name) for callee, caller in pairwise(java)}


def check(profile, version, class_path):
    stacks = [(stack, edges_of(stack.frames), round(stack.weight)) for stack in stacks_of(profile)]
    edges = set().union(*(edges for _, edges, _ in stacks))
    classes = {name.rpartition(".")[0] for edge in edges for name in edge[::2] if not GENERATED.search(name)}
    graph = CallGraph(disassemble(jdk(version) / "bin/javap", sorted(classes), ["-cp", class_path]))
    checked = {edge for edge in edges if graph.knows(edge[0])}
    impossible = {edge for edge in checked if not graph.allows(*edge)}
    wrong, incomplete, faults = 0, 0, Counter()
    for stack, its_edges, count in stacks:
        found = [f"impossible: {a}:{line} -> {b}" for a, line, b in its_edges & impossible]
        wrong += count * bool(found)
        if stack.marker:
            incomplete += count
            found.append(f"{stack.marker} under {stack.frames[-1].name if stack.frames else 'nothing'}")
        faults.update(dict.fromkeys(found, count))
    total = sum(count for _, _, count in stacks)
    summary = (
        f"{total} samples, {len(checked)} distinct edges checked ({len(edges - checked)} more from generated classes), "
        f"{wrong} wrong, {incomplete} incomplete ({incomplete / total:.3%})"
    )
    return wrong, [summary, *(f"    {count:6} {fault}" for fault, count in faults.most_common(15))]


def async_profiler_misses(asprof, pid, seconds):
    command = [asprof, "-d", seconds, "-e", "cpu", "-i", f"{10**6 // RATE}us", "-o", "collapsed", pid]
    output = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout
    total = missed = 0
    for stack, count in re.findall(r"^(.+) (\d+)$", output, re.MULTILINE):
        root = stack.partition(";")[0]
        total += int(count)
        missed += int(count) * (not ROOTS.fullmatch(root) and not JAVA_ROOTS.fullmatch(root))
    return f"async-profiler: {missed} of {total} samples miss the root ({missed / total:.3%})"


def main():
    words, flags = (sys.argv[1:], []) if "--" not in sys.argv else _split(sys.argv[1:])
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--jdk", type=int, required=True)
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--asprof", help="async-profiler's launcher, to record a second run of each program with")
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help="default: all that run on that JDK")
    options = parser.parse_args(words)
    any_wrong = False
    for name in options.names or workloads.names_for(options.jdk):
        with workloads.start(name, options.jdk, flags) as workload, pyunwind.attach(workload.pid) as process:
            profile = process.record(duration=options.seconds, rate=RATE)
        wrong, lines = check(profile, options.jdk, workloads.WORKLOADS[name](options.jdk).class_path)
        print(f"JDK {options.jdk} {name}:", "\n".join(lines), flush=True)
        any_wrong |= bool(wrong)
        if options.asprof:
            with workloads.start(name, options.jdk, flags) as workload:
                print("   ", async_profiler_misses(options.asprof, workload.pid, options.seconds), flush=True)
    return any_wrong


def _split(words):
    return words[: words.index("--")], words[words.index("--") + 1 :]


if __name__ == "__main__":
    sys.exit(main())
