"""Making many frames at once."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_pauses: set[object] = set()
"""Those that found the collector on. Each is here from before it turns that off until after it turns it on again."""


@contextmanager
def no_collections() -> Iterator[None]:
    """Frames are never garbage, but thousands of new ones set off collections that search the caller's whole heap.

    The pause holds for every thread, so nothing may wait in it. The collector is left as it was found.
    """
    if not gc.isenabled():
        yield
        return
    pause = object()
    try:
        _pauses.add(pause)
        gc.disable()
        yield
    finally:
        gc.enable()
        _pauses.discard(pause)


def _end_pauses() -> None:
    """The child of a fork lacks the threads that would have ended them."""
    if _pauses:
        _pauses.clear()
        gc.enable()


os.register_at_fork(after_in_child=_end_pauses)
