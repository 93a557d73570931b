"""Walking and naming in a library with edits to its headers, symbol tables and line tables."""

from tests.fuzz.edits import random_scripts, read_script
from tests.native.damage import BUILDS, ELF_PARTS, use_damaged


def seeds():
    return random_scripts(8 * len(BUILDS))


def run(data):
    use_damaged(ELF_PARTS, *read_script(data))
