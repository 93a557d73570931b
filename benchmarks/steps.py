"""The full proof by stepping: a million instructions on each JDK, spread over its collectors and modes.

python -m benchmarks.steps [--steps N] [--seed S] [JDK ...]
python -m benchmarks.steps --without-epilogues      checks that the proof fails when the walker is crippled
"""

import argparse
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.stepping import jvm
from tests.stepping.report import Report
from tests.support.runtimes import JDKS, jdk
from tests.support.workloads import ROOT

EXPERIMENTAL = "-XX:+UnlockExperimentalVMOptions"
MODES = [
    "-XX:+UseG1GC",
    "-XX:+UseParallelGC -XX:+PreserveFramePointer",
    "-XX:+UseSerialGC -XX:TieredStopAtLevel=1",
    "-XX:-TieredCompilation -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
    f"{EXPERIMENTAL} -XX:+UseZGC",
    "-XX:+UseZGC -XX:+ZGenerational",
    f"{EXPERIMENTAL} -XX:+UseShenandoahGC",
    "-XX:+UseCompactObjectHeaders",
    "-Xint",
]
# Where each architecture's decoder tries the patterns that take a frame down, and the code without them.
EPILOGUES = {
    "x86_64": ("x86_64_patterns.c", "pop(out, x->opcode == 0x9d ? PU_NO_REGISTER : x->reg);", ""),
    "aarch64": ("aarch64_patterns.c", "if (loads || base == PU_XSP)", "if (!loads && base == PU_XSP)"),
}


def modes_of(version):
    """Those that this JDK takes without complaint."""
    probes = ((mode, [jdk(version) / "bin/java", *mode.split(), "-version"]) for mode in MODES)
    answers = ((mode, subprocess.run(command, capture_output=True, text=True)) for mode, command in probes)
    return [mode for mode, answer in answers if not answer.returncode and "warning" not in answer.stderr]


def prove(version, steps, seed):
    report, modes = Report(lambda text: print(text, end="\n\n", flush=True)), modes_of(version)
    for share, mode in enumerate(modes, 1):
        print(f"JDK {version} {mode}", flush=True)
        with jvm.driven(version, report, flags=mode.split(), seed=seed + share) as stepper:
            stepper.step_marked_calls(steps * share // (len(modes) + 1))
    print(f"JDK {version} javac", flush=True)
    with tempfile.TemporaryDirectory() as classes:
        javac = ["-cp", jdk(version) / "lib/tools.jar", "com.sun.tools.javac.Main", "-nowarn", "-d", classes]
        jvm.step_program(version, report, [*javac, *jvm.JAVAC_INPUT], steps, seed)
    print(
        *report.faults(), f"JDK {version}: {len(report.kinds)} kinds of code, {report.totals()}", sep="\n", flush=True
    )
    return not report.descriptions


def fails_without_epilogues():
    name, present, absent = EPILOGUES[platform.machine()]
    with tempfile.TemporaryDirectory() as folder:
        tree = shutil.copytree(ROOT, Path(folder, "tree"), ignore=shutil.ignore_patterns(".*", "build", "*.so"))
        source = tree / "csrc/arch" / name
        assert present in source.read_text()
        source.write_text(source.read_text().replace(present, absent))
        subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "-i"], cwd=tree, check=True)
        command = [sys.executable, "-m", "tests.stepping", "--jdk", "17", "--steps", "20000", "--show", "0"]
        totals = subprocess.run(command, cwd=tree, capture_output=True, text=True).stdout.splitlines()[-1]
    print(f"without the epilogue patterns: {totals}")
    return bool(re.search(r" [1-9]\d* wrong", totals))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("versions", nargs="*", type=int, default=JDKS, metavar="JDK")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--without-epilogues", action="store_true")
    options = parser.parse_args()
    if options.without_epilogues:
        return not fails_without_epilogues()
    results = [prove(version, options.steps, options.seed) for version in options.versions]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
