"""The `pyunwind` program: the command line, in a process that does nothing else."""

import gc
import sys

ALLOCATIONS_PER_COLLECTION = 200_000
"""Imports and stacks are many objects and no garbage."""


def run() -> int:
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    from pyunwind.cli import main

    status = main()
    # The collections that Python makes as it exits would add a tenth to a dump.
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(run())
