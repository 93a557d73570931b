"""The JVM's own account of its threads."""

import re
import subprocess
from typing import NamedTuple

from tests.support.runtimes import jdk

HEAD = re.compile(r'".*" #\d+.* nid=(?P<tid>\w+)')
FRAME = re.compile(r"\tat (?P<name>[^(]+)\((?:[^/)]*/)?(?P<file>[^:)]*)(?::(?P<line>\d+))?\)")
# Java's own traces leave out the frames of lambdas and method handles, and a few that are marked hidden.
HIDDEN = re.compile(r".*\$\$Lambda|java\.lang\.invoke\.|java\.lang\.Thread\.runWith")


class JavaThread(NamedTuple):
    state: str
    frames: list


def jstack(version, pid):
    """By thread id. Frames are (name, line)."""
    command = [jdk(version) / "bin" / "jstack", "-J-XX:TieredStopAtLevel=1", str(pid)]
    text = subprocess.run(command, capture_output=True, check=True).stdout
    threads = {}
    for block in text.decode("latin-1").split("\n\n"):
        if (head := HEAD.match(block)) and (state := re.search(r"Thread.State: (\w+)", block)):
            frames = [(at["name"], at["line"] and int(at["line"])) for at in FRAME.finditer(block)]
            shown = [frame for frame in frames if not HIDDEN.match(frame[0])]
            threads[int(head["tid"], 0)] = JavaThread(state[1], shown)
    return threads


def java_frames(stack):
    """A stack as jstack would show it."""
    return [
        (frame.name, frame.line) for frame in stack.frames if frame.language == "java" and not HIDDEN.match(frame.name)
    ]
