"""Parks a thread in each kind of Python frame, and prints what Python itself says of their stacks."""

import asyncio
import json
import os
import sys
import threading
import time

gate = threading.Lock()
gate.acquire()


def park():
    gate.acquire()


class Größe:
    def __init__(self):
        self.測る()

    def 測る(self):
        sorted(
            [1],
            key=lambda _: park(),
        )


def recurse(depth):
    return recurse(depth - 1) if depth else park()


def catching():
    try:
        yield
    except KeyError:
        park()


def delegating(inner):
    yield from inner


def throw():
    generator = delegating(delegating(catching()))
    next(generator)
    generator.throw(KeyError)


async def awaiting(depth):
    await asyncio.sleep(0)
    return await awaiting(depth - 1) if depth else park()


class Text(str):
    pass


def generated():
    source = (
        "def far():\n"
        + "\n" * 5000
        + "    for _ in map(\n"
        + "\n" * 300
        + "        lambda _: park(), [1]): pass\nfar()"
    )
    exec(compile(source, Text("/no/such/\U0001f40d é.py"), "exec"), {"park": park})


def stack_of(frame):
    while frame:
        code = frame.f_code
        yield getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno
        frame = frame.f_back


def main():
    if "fork" in sys.argv and os.fork():
        os.wait()
    sys.setrecursionlimit(10**5)
    threading.stack_size(64 << 20)
    jobs = [Größe, throw, generated, lambda: recurse(3), lambda: asyncio.run(awaiting(3))]
    jobs += [lambda: recurse(20000)] * ("deep" in sys.argv)
    threads = [threading.Thread(target=job, name=f"job {number}", daemon=True) for number, job in enumerate(jobs)]
    for thread in threads:
        thread.start()
    parked = ("park", __file__, park.__code__.co_firstlineno + 1)
    while True:
        stacks = {thread.name: list(stack_of(sys._current_frames()[thread.ident])) for thread in threads}
        if all(stack[0] == parked for stack in stacks.values()):
            break
        time.sleep(0.01)
    print("ready", json.dumps({"pid": os.getpid(), "stacks": stacks}), flush=True)
    sys.stdin.read()


main()
