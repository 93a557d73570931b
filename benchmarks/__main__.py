"""Measures pyunwind beside its peers in one run, and prints the tables that docs/performance.md shows.

python -m benchmarks [--asprof PATH] [--samply PATH] [--seconds 20] [--rounds 3]
"""

import argparse
import subprocess
import sys

from benchmarks import dumps, growth, native, node, overhead, walks
from benchmarks.results import print_rows


def rows(options):
    yield from walks.measure(options)
    yield from node.measure(options.rounds)
    yield from native.measure(options.rounds)
    yield from overhead.measure(options)
    yield from dumps.measure(options.rounds)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
walks.add_arguments(parser)
overhead.add_arguments(parser)
options = parser.parse_args()
print_rows(rows(options))
growth.report(options.rounds)
# Its children would inherit the peak memory of this process.
profiles = [sys.executable, "-m", "benchmarks.profiles", "--only", "scale", "--rounds", str(options.rounds)]
subprocess.run(profiles, check=True)
