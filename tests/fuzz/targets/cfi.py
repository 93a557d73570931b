"""Walking and naming in a library with edits to its unwind tables and code."""

from tests.fuzz.edits import random_scripts, read_script
from tests.native.damage import BUILDS, CFI_PARTS, use_damaged


def seeds():
    return random_scripts(8 * len(BUILDS))


def run(data):
    use_damaged(CFI_PARTS, *read_script(data))
