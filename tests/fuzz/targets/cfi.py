"""Walking in a library with edits to its unwind tables and code."""

from tests.fuzz.edits import random_scripts, read_script
from tests.native.damage import BUILDS, use_damaged_cfi


def seeds():
    return random_scripts(32 * len(BUILDS))


def run(data):
    use_damaged_cfi(*read_script(data), probes=2)
