"""Python calls Java, which calls Python, which waits in Java."""

import sys

import jpype

jpype.startJVM(sys.argv[1], "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def called_back():
    nap = jpype.JClass("java.lang.Thread").sleep
    print("ready", flush=True)
    nap(10**9)


def calling():
    task = jpype.JClass("java.util.concurrent.FutureTask")(jpype.JClass("java.util.concurrent.Callable") @ called_back)
    task.run()


calling()
