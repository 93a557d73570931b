"""How profiles scale, and how fast a collapsed file becomes a flame graph.

    python -m benchmarks.profiles [--converter JFRCONV_OR_JAR] [--collapsed FILE]... [--samples N]...

`scale` builds profiles of each size and times every step in a fresh process. `convert` times the command line against
async-profiler's converter, on generated files and on any that are named. `page` times the flame graph in Chromium.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.results import print_columns
from pyunwind import Profile
from pyunwind.tables import Calls, Frames, Functions, Metadata, Samples, Stacks, Thread
from tests.support.workloads import OFFLINE, ROOT

ITSELF = [sys.executable, "-m", "benchmarks.profiles"]
FUNCTION_COUNT = 20_000
THREAD_COUNT = 16
CHAIN = 10
NAMES = [f"org.example.module{n % 97}.Service{n // 12}.handleRequest{n % 12}" for n in range(FUNCTION_COUNT)]
PAGE_ACTIONS = {
    "zoom": "zoomTo(graph.rows[30][0])",
    "reset": "byId('reset').click()",
    "search": "byId('search').value = 'Service12'; search()",
    "invert": "byId('invert').click()",
    "thread": "byId('thread').selectedIndex = 1; rebuild()",
}


def call_tree(node_count, random):
    """Chains of calls that branch off earlier ones: about 60 frames deep, like the stacks of a large Java program."""
    rows = np.arange(node_count)
    parent = np.where(rows % CHAIN, rows - 1, (random.random(node_count) * rows).astype(int))
    parent[0] = -1
    frame = (random.random(node_count) ** 3 * FUNCTION_COUNT).astype(int)
    modules = [f"libmodule{n % 7}.so" for n in range(FUNCTION_COUNT)]
    languages = ["java" if n % 3 else "native" for n in range(FUNCTION_COUNT)]
    functions = Functions.of(NAMES, modules, language=languages, category=languages)
    return Calls(functions, Frames.of(np.arange(FUNCTION_COUNT)), Stacks.of(parent, frame))


def generate(sample_count, node_count, event="cpu"):
    random = np.random.default_rng(1)
    stack = random.integers(0, node_count // CHAIN, sample_count) * CHAIN + CHAIN - 1
    weight = random.choice([4096, -4096], sample_count) if event == "alloc" else 1
    address = random.integers(1, sample_count // 8, sample_count) * 4096 if event == "alloc" else 0
    samples = Samples.of(stack, np.arange(sample_count) * 62_501, stack % 997 % THREAD_COUNT, weight, address)
    threads = [Thread(1, tid, f"worker-{tid}") for tid in range(THREAD_COUNT)]
    return Profile.from_columns(call_tree(node_count, random), threads, samples, Metadata(event, 1000))


def measure_steps(sample_count, folder):
    """Prints the CPU seconds of each step. The stack table grows with the samples, a node for every ten."""
    seconds = {}

    def timed(name, step, *arguments):
        start = time.process_time()
        result = step(*arguments)
        seconds[name] = time.process_time() - start
        return result

    profile = timed("build", generate, sample_count, sample_count // 10)
    for name in ("detach", "focus", "drop", "merge", "collapse_recursion"):
        timed(name, getattr(profile, name), NAMES[0])
    timed("collapse_library", profile.collapse_library, "libmodule3")
    timed("language", profile.language, "java")
    timed("generated", profile.generated, "merge")
    timed("threads", profile.threads, "worker-1*")
    timed("range", profile.range, 1, 5)
    for name in ("invert", "functions", "lines", "categories", "thread_weights"):
        timed(name, getattr(profile, name))
    timed("tree", profile.tree, 0.005)
    timed("diff", lambda: profile.diff(profile).functions(30))
    for ending in ("html", "collapsed", "pb.gz", "speedscope.json", "json.gz"):
        timed(f"save .{ending}", profile.save, f"{folder}/profile.{ending}")
    timed("load .json.gz", Profile.load, f"{folder}/profile.json.gz")
    timed("retained", generate(sample_count, sample_count // 10, "alloc").summary("retained").functions)
    print(json.dumps(seconds))


def run(command):
    """The output, wall seconds, CPU seconds and peak megabytes of a command."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, stdout=output, stderr=output, cwd=ROOT)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = status
        wall = time.perf_counter() - start
        output.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{output.read().decode()}")
        return output.read(), wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure_size(count, folder):
    saved = f"{folder}/profile.json.gz"
    output, _, _, megabytes = run([*ITSELF, "--steps", str(count), folder])
    _, _, report, report_megabytes = run([sys.executable, "-m", "pyunwind", "report", saved])
    _, _, diff, _ = run([sys.executable, "-m", "pyunwind", "diff", saved, saved])
    seconds = {**json.loads(output), "pyunwind report": report, "pyunwind diff": diff}
    peaks = {"Peak MB, all steps": megabytes, "Peak MB, `report`": report_megabytes}
    return {f"`{name}`": 1000 * value for name, value in seconds.items()} | peaks


def scale(sample_counts, rounds, folder):
    columns = {}
    for count in sample_counts:
        found = [measure_size(count, folder) for _ in range(rounds)]
        columns[f"{count:,} samples"] = {name: [each[name] for each in found] for name in found[0]}
    print_columns("ms of CPU", columns)


def convert(files, converter, rounds, folder):
    commands = {"pyunwind": lambda file: [sys.executable, "-m", "pyunwind", "report", file, "-o", f"{folder}/a.html"]}
    if converter:
        start = ["java", "-jar", converter] if converter.endswith(".jar") else [converter]
        commands["converter"] = lambda file: [*start, "-o", "html", file, f"{folder}/b.html"]
    for file in files:
        runs = [[run(command(file))[1:] for command in commands.values()] for _ in range(rounds)]
        medians = [list(map(statistics.median, zip(*tool, strict=True))) for tool in zip(*runs, strict=True)]
        print(f"\n{Path(file).name}, {os.path.getsize(file) / 1e6:,.0f} MB, median of {rounds}")
        for name, (wall, cpu, megabytes) in zip(commands, medians, strict=True):
            print(f"  {name:10} {wall:6.2f} s wall {cpu:6.2f} s CPU {megabytes:6.0f} MB")
        if converter:
            print(f"  {'ratio':10} {medians[0][0] / medians[1][0]:6.2f}        {medians[0][1] / medians[1][1]:6.2f}")


def write_collapsed(folder):
    """Profilers write their lines in the order of a hash table, which is the slower order to read."""
    for line_count in (20_000, 200_000):
        path = Path(folder, f"generated-{line_count}-lines.collapsed")
        generate(line_count * 5, line_count * CHAIN).save(path)
        lines = path.read_bytes().splitlines(keepends=True)
        np.random.default_rng(2).shuffle(lines)
        path.write_bytes(b"".join(lines))


def time_page(folder):
    """In headless Chromium, with an empty network. Each time runs until the next frame is on the screen."""
    from playwright.sync_api import sync_playwright

    launcher = Path(folder, "chromium")
    launcher.write_text(f'#!/bin/sh\nexec {" ".join(OFFLINE)} chromium "$@"\n')
    launcher.chmod(0o755)
    print(f"\n{'flame graph, ms':16}" + "".join(f"{name:>9}" for name in ["open", *PAGE_ACTIONS]))
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=launcher) as browser:
        for node_count in (100_000, 1_000_000):
            generate(node_count, node_count).save(f"{folder}/page.html")
            page = browser.new_page(viewport={"width": 1600, "height": 1000})
            page.goto(f"file://{folder}/page.html")
            timed = "async () => { const start = %s; await new Promise((done) => requestAnimationFrame(() => "
            timed += "setTimeout(done))); return performance.now() - start; }"
            starts = ["0", *(f"performance.now(); {action}" for action in PAGE_ACTIONS.values())]
            print(f"{node_count:10,} nodes" + "".join(f"{page.evaluate(timed % start):9.0f}" for start in starts))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["scale", "convert", "page"])
    parser.add_argument("--converter", type=os.path.abspath, help="async-profiler's jfrconv or jfr-converter.jar")
    parser.add_argument("--collapsed", type=os.path.abspath, action="append", default=[], help="convert this too")
    parser.add_argument("--samples", type=int, action="append", help="default: 100,000, 1 million and 10 million")
    parser.add_argument("--rounds", type=int, default=3)
    # Children inherit the peak memory of this process, so whatever is large happens in a child.
    parser.add_argument("--steps", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--write-collapsed", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.steps:
        return measure_steps(int(arguments.steps[0]), arguments.steps[1])
    if arguments.write_collapsed:
        return write_collapsed(arguments.write_collapsed)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only in (None, "scale"):
            scale(arguments.samples or [100_000, 1_000_000, 10_000_000], arguments.rounds, folder)
        if arguments.only in (None, "convert"):
            run([*ITSELF, "--write-collapsed", folder])
            generated = sorted(map(str, Path(folder).glob("generated-*")), key=os.path.getsize)
            convert(generated + arguments.collapsed, arguments.converter, arguments.rounds, folder)
        if arguments.only in (None, "page"):
            time_page(folder)
    return None


if __name__ == "__main__":
    main()
