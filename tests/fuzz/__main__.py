"""Runs one fuzz target under libFuzzer, ASan and UBSan: `python -m tests.fuzz TARGET [--seconds N] [INPUT]...`."""

import argparse
import os
import pkgutil
import resource
import subprocess
import sys

import atheris

from tests.fuzz import targets
from tests.fuzz.edits import MAX_SCRIPT_BYTES
from tests.support.sanitizers import ENVIRONMENT, instrumented_copy

LIMITS = ["-timeout=60", "-rss_limit_mb=4096", "-malloc_limit_mb=1024", "-detect_leaks=0", "-print_final_stats=1"]
SEARCH = [f"-max_len={MAX_SCRIPT_BYTES}", "-entropic=0", "-reload=0", "-print_funcs=0", "-len_control=20"]
# Comparisons are not traced. An input is a list of edits, so their operands say little, for a third of the time.
COVERAGE = "-fsanitize-coverage=inline-8bit-counters,pc-table"
# While searching, Python keeps its own allocator, and ASan does not note who allocated. C and cffi still use ASan's.
QUICK = {
    "PYTHONMALLOC": "pymalloc",
    "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=32:intercept_tls_get_addr=0",
}

parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
parser.add_argument("target", choices=[module.name for module in pkgutil.iter_modules(targets.__path__)])
parser.add_argument("inputs", nargs="*", type=os.path.abspath, help="findings to run again, in place of fuzzing")
parser.add_argument("--seconds", type=int, default=600)
parser.add_argument("--coverage", action="store_true", help="list the functions and lines that were not reached")
options = parser.parse_intermixed_args()

folder = instrumented_copy("fuzz", COVERAGE)
corpus = folder / "corpus" / options.target
corpus.mkdir(parents=True, exist_ok=True)
work = options.inputs or [corpus, f"-max_total_time={options.seconds}", f"-artifact_prefix={corpus}-", *SEARCH]
work.append(f"-print_coverage={options.coverage:d}")
environment = {**os.environ, **ENVIRONMENT, **({} if options.inputs else QUICK)}
environment["LD_PRELOAD"] = os.path.join(atheris.path(), "asan_with_fuzzer.so")
before = resource.getrusage(resource.RUSAGE_CHILDREN)
command = [sys.executable, "-m", "tests.fuzz.driver", options.target, corpus, *work, *LIMITS]
status = subprocess.run(command, cwd=folder, env=environment).returncode
after = resource.getrusage(resource.RUSAGE_CHILDREN)
cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
print(f"{options.target}: {'a finding' if status else 'no finding'} in {cpu_seconds:.0f} s of CPU time")
sys.exit(status)
