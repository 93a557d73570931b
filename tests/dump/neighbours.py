"""Python keeps objects of one size together, so this makes $TOKEN's copies as large as each thing that a walk reads."""

import os
import sys
import threading

SOURCE = """
def waiting():
    print("ready", flush=True)
    yield sys.stdin.read()
"""
kept = []


def beside_tokens(make):
    """The last of many objects, by when the gaps in older pools are full."""
    size = sys.getsizeof(make())
    length = next(length for length in range(size) if sys.getsizeof(os.environ["TOKEN"].ljust(length)) >= size)
    for _ in range(300):
        kept.extend([os.environ["TOKEN"].ljust(length), make()])
    return kept[-3]


def long_name(start):
    return beside_tokens(lambda: start.ljust(80, "_"))


threading.current_thread().name = long_name("thread")
exec(SOURCE)
waiting = globals()["waiting"]
names = {"co_name": long_name("function"), "co_filename": long_name("file")}
if sys.version_info >= (3, 11):
    names["co_qualname"] = names["co_name"]
waiting.__code__ = waiting.__code__.replace(**names)
next(beside_tokens(waiting))
