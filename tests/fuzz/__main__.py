"""Runs one fuzz target under libFuzzer, ASan and UBSan: `python -m tests.fuzz TARGET [--seconds N] [INPUT]...`."""

import argparse
import os
import pkgutil
import resource
import subprocess
import sys

import atheris

from tests.fuzz import targets
from tests.support.sanitizers import ENVIRONMENT, instrumented_copy

LIMITS = ["-timeout=60", "-rss_limit_mb=4096", "-malloc_limit_mb=1024", "-detect_leaks=0", "-print_final_stats=1"]

parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
parser.add_argument("target", choices=[module.name for module in pkgutil.iter_modules(targets.__path__)])
parser.add_argument("inputs", nargs="*", type=os.path.abspath, help="findings to run again, in place of fuzzing")
parser.add_argument("--seconds", type=int, default=600)
options = parser.parse_intermixed_args()

folder = instrumented_copy("fuzz", "clang", "-fsanitize=fuzzer-no-link")
corpus = folder / "corpus" / options.target
corpus.mkdir(parents=True, exist_ok=True)
work = options.inputs or [corpus, f"-max_total_time={options.seconds}", f"-artifact_prefix={corpus}-"]
environment = {**os.environ, **ENVIRONMENT, "LD_PRELOAD": os.path.join(atheris.path(), "asan_with_fuzzer.so")}
before = resource.getrusage(resource.RUSAGE_CHILDREN)
command = [sys.executable, "-m", "tests.fuzz.driver", options.target, corpus, *work, *LIMITS]
status = subprocess.run(command, cwd=folder, env=environment).returncode
after = resource.getrusage(resource.RUSAGE_CHILDREN)
cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
print(f"{options.target}: {'a finding' if status else 'no finding'} in {cpu_seconds:.0f} s of CPU time")
sys.exit(status)
