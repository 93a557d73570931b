"""Measures pyunwind beside its peers in one run, and prints the table that docs/performance.md shows.

python -m benchmarks [--asprof PATH] [--samply PATH] [--seconds 20] [--rounds 3]
"""

import argparse

from benchmarks import dumps, native, overhead, walks
from benchmarks.results import print_rows


def rows(options):
    yield from walks.measure(options)
    yield from native.measure(options.rounds)
    yield from overhead.measure(options)
    yield from dumps.measure(options.rounds)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
walks.add_arguments(parser)
overhead.add_arguments(parser)
print_rows(rows(parser.parse_args()))
