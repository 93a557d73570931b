"""Judges a stack's names and root. The shadow stack judges its shape."""

import re
from functools import cache
from itertools import pairwise

from pyunwind.frames import Kind

JAVA = (Kind.INTERPRETED, Kind.COMPILED, Kind.INLINED)
# The only methods of a workload that the JDK or native code may call.
CALLBACK = re.compile(r".*\.(main|run|execute|loadClass|<init>|<clinit>|lambda\$.*|on[A-Z]\w*)")


class Judge:
    def __init__(self, graph=None, compilations=None):
        self.graph, self.compilations = graph, compilations
        self._root = None
        self._named = set()
        self._judge_edge = cache(self._judge_edge)

    def start_burst(self):
        self._named.clear()
        if self.compilations:
            self.compilations.refresh()

    def judge(self, stack):
        """What is wrong with a stack, or None."""
        java = [frame for frame in stack.frames if frame.kind in JAVA]
        return (
            (stack.complete and self._judge_root(stack.frames[-1], java))
            or (self.graph and self._judge_edges(java))
            or (self.compilations and self._judge_compiled(java))
            or None
        )

    def _judge_root(self, root, java):
        self._root = self._root or root
        if root != self._root or "libc" not in (root.module or ""):
            return f"wrong root: {root.name}"
        if self.graph and not (java and java[-1].name == "Driver.main"):
            return "missing frame: Driver.main"
        return None

    def _judge_edges(self, java):
        for callee, caller in pairwise(java):
            if not caller.approximate and (fault := self._judge_edge(caller.name, caller.line, callee.name)):
                return fault
        return None

    def _judge_edge(self, caller, line, callee):
        if self.graph.knows(callee) and callee not in self.graph.calls:
            return f"misnamed frame: there is no {callee}"
        if self.graph.knows(caller):
            allowed = self.graph.allows(caller, line, callee)
        else:
            allowed = not self.graph.knows(callee) or CALLBACK.fullmatch(callee)
        return None if allowed else f"impossible call: {caller}, line {line}, to {callee}"

    def _judge_compiled(self, java):
        for frame in java:
            if frame.kind is Kind.COMPILED and (frame.name, frame.pc >> 6) not in self._named:
                if fault := self.compilations.judge(frame):
                    return fault
                self._named.add((frame.name, frame.pc >> 6))
        return None

    def kind_of_code(self, stack, pc):
        """What the thread is running, in a few words."""
        top = next((frame for frame in stack.frames if frame.kind is not Kind.INLINED), None)
        if top and top.kind is Kind.NATIVE:
            return f"native {(top.module or '?').rpartition('/')[2]}"
        if top and top.kind is Kind.STUB and top.pc == pc:
            return f"stub {top.name}"
        if self.compilations and (compilation := self.compilations.at(pc)):
            return compilation.compiler
        return str(top.kind) if top and top.pc == pc else "code with no frame"
