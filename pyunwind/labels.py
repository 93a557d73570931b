"""Where a build finds the label header."""

import os


def get_include() -> str:
    """The folder that holds `pyunwind_labels.h`, for a compiler's `-I`."""
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), "include")
