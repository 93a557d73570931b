"""Walking and naming in a library with edits to its headers, symbol tables and line tables."""

from tests.fuzz.edits import random_scripts, read_script
from tests.native.damage import BUILDS, use_damaged_elf


def seeds():
    return random_scripts(32 * len(BUILDS))


def run(data):
    use_damaged_elf(*read_script(data), probes=2)
