"""Making many frames at once."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def no_collections() -> Iterator[None]:
    """Frames are never garbage, but thousands of new ones set off collections that search the caller's whole heap.

    The collector is left as it was found.
    """
    if not gc.isenabled():
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
