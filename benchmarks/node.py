"""Records programs at 1 kHz on each Node, and checks every sample against the program's source.

python -m benchmarks.node [--seconds 10] [--node 20 24] [--cpu-prof] [graph] [collecting] [tsc] [server]
python -m benchmarks.node --costs ROUNDS [--node 20 24]

graph is a workload with a known call graph, in the main thread and a worker. collecting is the same while the collector
compacts all the time. tsc is the TypeScript compiler checking its own declarations and the DOM's, from start to exit.
server does that again and again in one process. --costs prints the rows of `python -m benchmarks`, in which the
recorder's CPU is that of the server's 10th to 20th second.
With --cpu-prof, Node profiles itself in the same run, and the functions at the top of both profiles are compared.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from functools import cache, partial
from itertools import dropwhile, pairwise
from pathlib import Path

import pyunwind
from benchmarks.overhead import own_cpu_percent
from benchmarks.results import Row, print_rows
from benchmarks.workloads import PROGRAMS
from tests.support.runtimes import NODES, node
from tests.support.workloads import ROOT, Workload, run_pyunwind
from tests.v8 import graph
from tests.v8.profiles import stacks_of

RATE = 1000
TYPESCRIPT = ROOT / "build" / "typescript" / "node_modules" / "typescript"
COMPILER = TYPESCRIPT / "lib" / "_tsc.js"
LIBRARY = TYPESCRIPT / "lib" / "typescript.js"
STEADY_SECONDS = 20


def install_typescript():
    if not COMPILER.exists():
        subprocess.run(
            ["npm", "install", "--silent", "--prefix", TYPESCRIPT.parents[1], "typescript@5.9.3"], check=True
        )


@cache
def compiler_facts(script):
    """For each line, the functions that start on it, and the names that it calls (None if it may call anything)."""
    facts = json.loads(subprocess.check_output([node(NODES[0]), PROGRAMS / "js_facts.js", TYPESCRIPT, script]))
    starting = defaultdict(list)
    for function in facts["functions"]:
        starting[function["first"]].append(function)
    return starting, {int(line): names for line, names in facts["calls"].items()}


def compiler_fault(script, frames, _complete):
    """Each line must lie in the function named, and a call of a declared function must be written on its line."""
    starting, calls = compiler_facts(script)

    def candidates(frame):
        return (
            [it for it in starting[frame.pc] if it["name"] in (frame.name, None)] if frame.file == str(script) else []
        )

    for frame in frames:
        holders = [it for it in candidates(frame) if it["first"] <= (frame.line or frame.pc) <= it["last"]]
        if frame.file == str(script) and frame.pc > 1 and not holders:
            return f"line {frame.line} is not in {frame.name}"
    for callee, caller in pairwise(frame for frame in frames if frame.kind != "stub"):
        is_declared = candidates(callee) and all(it["isPlain"] for it in candidates(callee))
        if is_declared and caller.file == str(script) and not caller.approximate:
            allowed = calls.get(caller.line, [])
            if allowed is not None and callee.name not in allowed:
                return f"{caller.name} does not call {callee.name} at line {caller.line}"
    return None


def program(name, seconds):
    """Node's arguments, and the judge of its stacks."""
    if name in ("tsc", "server"):
        install_typescript()
        checked = [TYPESCRIPT / "lib" / "typescript.d.ts", TYPESCRIPT / "lib" / "_tsserver.js"]
        if name == "server":
            return [PROGRAMS / "keep_compiling.js", LIBRARY, seconds, *checked], partial(compiler_fault, LIBRARY)
        flags = ["--noEmit", "--strict", "--checkJs", "--lib", "esnext,dom,webworker"]
        return [COMPILER, *flags, *checked], partial(compiler_fault, COMPILER)
    flags = ["--stress-compaction"] if name == "collecting" else []
    return [*flags, graph.SCRIPT, int(name == "graph"), "gc" if flags else "-", seconds], graph.fault


def record(command, folder):
    """The profile and the statistics of a whole run."""
    profile, statistics = folder / "profile.json", folder / "statistics.json"
    with Workload(command, ready=None, stdout=subprocess.DEVNULL) as workload:
        run_pyunwind("record", "-p", workload.pid, "-r", RATE, "-o", profile, "--stats", statistics)
    return pyunwind.Profile.load(profile), json.loads(statistics.read_text()), workload.pid


def judge(profile, fault):
    wrong, incomplete, problems = 0, 0, Counter()
    for frames, marker, weight in stacks_of(profile):
        if found := fault(frames, not marker):
            wrong += weight
            problems[f"wrong: {found}"] += weight
        if marker:
            incomplete += weight
            problems[f"{marker} at {frames[-1].name if frames else 'the first frame'}"] += weight
    return wrong, incomplete, problems


def own_stacks(profile):
    """JS functions, youngest first, as Node counts them. It gives the collector's time to no function, resolves
    inlined functions only at calls, and has stopped by the time that it writes its profile."""
    for frames, _, weight in stacks_of(profile):
        running = dropwhile(lambda frame: frame.kind == "inlined", frames)
        if not any(frame.category == "GC" or "RunAtExit" in frame.name for frame in frames):
            yield [(frame.name, frame.pc) for frame in running if frame.language == "js"], weight


def nodes_stacks(path):
    profile = json.loads(path.read_text())
    frames = {it["id"]: it["callFrame"] for it in profile["nodes"]}
    parents = {child: it["id"] for it in profile["nodes"] for child in it.get("children", ())}
    for leaf, count in Counter(profile["samples"]).items():
        stack = []
        while leaf in parents:
            stack.append(frames[leaf])
            leaf = parents[leaf]
        yield [(it["functionName"] or "(anonymous)", it["lineNumber"] + 1) for it in stack if it["url"]], count


def shares(stacks, depth):
    """Of the samples that have any JS, how many have each function within the given depth."""
    weights, total = Counter(), sum(weight for stack, weight in stacks if stack)
    for stack, weight in stacks:
        weights.update(dict.fromkeys(stack[:depth], weight / total))
    return weights


def compare(own, nodes, details):
    for time, depth, count in (("self", 1, 10), ("total", None, 50)):
        ours, theirs = shares(own, depth), shares(nodes, depth)
        tops = [[function for function, _ in it.most_common(count)] for it in (ours, theirs)]
        widest = max({*tops[0], *tops[1]}, key=lambda function: abs(ours[function] - theirs[function]))
        yield (
            f"--cpu-prof, {time} time: {len(set(tops[0]) & set(tops[1]))} of the top {min(map(len, tops))} agree; "
            f"widest gap {widest[0]}, {ours[widest]:.1%} against {theirs[widest]:.1%}"
        )
        for function in tops[0][:details] if depth else ():
            yield f"    {ours[function]:6.1%} {theirs[function]:6.1%}  {function[0]}:{function[1]}"


def run(version, name, options, folder):
    arguments, fault = program(name, options.seconds)
    flags = ["--cpu-prof", f"--cpu-prof-dir={folder}"] if options.cpu_prof else []
    profile, statistics, pid = record([node(version), *flags, *arguments], folder)
    wrong, incomplete, problems = judge(profile, fault)
    print(
        f"Node {version} {name}: {statistics['samples']} samples, {statistics['lost']} lost, {wrong:.0f} wrong, "
        f"{incomplete / profile.total:.2%} incomplete; {statistics['walk_ns'] / statistics['samples'] / 1000:.1f} µs "
        f"a sample at depth {statistics['frames'] / statistics['samples']:.0f}"
    )
    lines = [f"{weight:6.0f} {problem}" for problem, weight in problems.most_common(options.details)]
    if options.cpu_prof:
        theirs = nodes_stacks(next(folder.glob(f"CPU.*.{pid}.0.*.cpuprofile")))
        lines += compare(list(own_stacks(profile.threads(pid))), list(theirs), options.details)
    print("".join(f"    {line}\n" for line in lines), end="", flush=True)
    return wrong


def steady_cpu_percent(version):
    with Workload([node(version), *program("server", 2 * STEADY_SECONDS)[0]], ready=None) as workload:
        return own_cpu_percent(workload.pid, STEADY_SECONDS, rate=RATE)


def measure(rounds, version=NODES[0]):
    """The TypeScript compiler's rows in the table of `python -m benchmarks`."""
    command = [node(version), *program("tsc", None)[0]]
    with tempfile.TemporaryDirectory() as folder:
        found = [record(command, Path(folder))[1] for _ in range(rounds)]
    measures = [("Live walk", "µs a sample", "walk_ns", 1e-3), ("Naming", "µs a sample", "name_ns", 1e-3)]
    for title, unit, key, scale in [*measures, ("Incomplete", "%", "incomplete", 100)]:
        yield Row(f"{title}, tsc on Node {version}", unit, [scale * each[key] / each["samples"] for each in found])
    yield Row(
        f"Recorder's CPU at 1 kHz, tsc again and again on Node {version}",
        "% of the target's",
        [steady_cpu_percent(version) for _ in range(rounds)],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", default=["graph", "collecting", "tsc"])
    parser.add_argument("--node", type=int, nargs="+", default=NODES)
    parser.add_argument("--seconds", type=float, default=10, help="how long the programs run, but for tsc")
    parser.add_argument("--cpu-prof", action="store_true")
    parser.add_argument("--details", type=int, default=0, help="list this many causes of wrong and incomplete stacks")
    parser.add_argument("--costs", type=int, metavar="ROUNDS")
    options = parser.parse_args()
    if options.costs:
        return print_rows(row for version in options.node for row in measure(options.costs, version))
    wrong = 0
    for version in options.node:
        for name in options.names:
            with tempfile.TemporaryDirectory() as folder:
                wrong += run(version, name, options, Path(folder))
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
