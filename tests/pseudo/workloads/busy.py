"""Calls through every way into and out of the evaluator, as fast as it can. CALLERS is its whole call graph."""

import sys
import threading

CALLERS = {
    "main": {"<module>"},
    "plain": {"main"},
    "leaf": {"plain", "key", "__init__", "counting", "catching", "raising"},
    "through_c": {"main"},
    "key": {"through_c"},
    "construct": {"main"},
    "__init__": {"construct"},
    "iterate": {"main"},
    "counting": {"iterate", "delegating"},
    "delegating": {"iterate", "throw"},
    "throw": {"main"},
    # A generator that an exception is thrown into is closed without the one that delegates to it.
    "catching": {"delegating", "throw"},
    "raising": {"main", "raising"},
}


def leaf(x):
    return x + 1


def plain():
    for i in range(4):
        leaf(i)


def key(x):
    return leaf(x)


def through_c():
    return max(range(2), key=key)


class Thing:
    def __init__(self, x):
        self.x = leaf(x)


def construct():
    for i in range(2):
        Thing(i)


def counting():
    for i in range(2):
        yield leaf(i)


def delegating(inner):
    yield from inner


def iterate():
    for _ in delegating(counting()):
        pass
    return sum(counting())


def catching():
    try:
        yield
    except KeyError:
        yield leaf(1)


def throw():
    generator = delegating(catching())
    next(generator)
    generator.throw(KeyError)
    next(generator, None)


def raising(depth):
    return raising(depth - 1) if depth else leaf(None)


def main():
    for number in range(10**12):
        # By then the interpreter has specialised its bytecode.
        if number == 200:
            print("ready", flush=True)
        plain()
        through_c()
        construct()
        iterate()
        throw()
        try:  # noqa: SIM105
            raising(2)
        except TypeError:
            pass


def churn():
    """lastingN runs fleetingN, which is freed before the next is made, so that they all share one address."""

    def run(number):
        source = f"def fleeting{number}():\n for _ in range(20000): pass\nfleeting{number}()"
        exec(compile(source, "/made.py", "exec"), names := {})
        names.clear()

    lasting = {"run": run}
    exec("".join(f"def lasting{number}(): run({number})\n" for number in range(10, 40)), lasting)
    print("ready", flush=True)
    while True:
        for number in range(10, 40):
            lasting[f"lasting{number}"]()


def short_lived():
    for _ in range(100_000):
        pass


def threads():
    print("ready", flush=True)
    while True:
        thread = threading.Thread(target=short_lived)
        thread.start()
        thread.join()


if __name__ == "__main__":
    globals()[sys.argv[1] if sys.argv[1:] else "main"]()
