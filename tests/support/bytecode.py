"""Which Java method can call which, by the bytecode that javap prints."""

import re
import subprocess
from collections import defaultdict

CLASS = re.compile(r"(?:\w+ )*(?:class|interface) ([^\s<]+)")
METHOD = re.compile(r"  (?:\S.*? )??([^\s(]+)\(.*;$")
INSTRUCTION = re.compile(r" +(\d+): (invoke\w+)?")
LINE = re.compile(r" +line (\d+): (\d+)")

ANYTHING = "*"
# The JVM links these call sites to generated code.
LINKED = re.compile(r"InvokeDynamic |java/lang/invoke/(MethodHandle\.(invoke|linkTo)|VarHandle\.)")
# And it calls these by itself, from any bytecode.
CALLED_BY_THE_JVM = re.compile(
    r".*\.<clinit>|.*\.loadClass|.*(Exception|Error)\.<init>|java\.lang\.invoke\.MethodHandleNatives\.\w+"
    r"|java\.lang\.ClassLoader\.(checkPackageAccess|addClass|findNative)|java\.lang\.ref\.Finalizer\.register"
)


def disassemble(javap, classes, options=()):
    """Classes that javap cannot find are left out."""
    command = [javap, "-J-Xshare:auto", "-J-XX:TieredStopAtLevel=1", "-c", "-p", "-l", "-s", *options, *classes]
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout


def _called_name(caller, opcode, target, declared):
    """In full if the instruction names the very method, and bare if the receiver decides or it is inherited."""
    member, _, descriptor = target.split()[1].replace('"', "").partition(":")
    holder, _, name = member.rpartition(".")
    full = f"{holder.replace('/', '.') or caller.rpartition('.')[0]}.{name}"
    return full if opcode in ("invokestatic", "invokespecial") and (full, descriptor) in declared else name


class CallGraph:
    def __init__(self, listing):
        self.classes = set()
        self.calls = {}
        """For each method and line, the names that it invokes there. Overloads are taken together."""
        self._declared = set()
        methods, holder, method, invokes, lines = [], None, None, [], []
        for text in [*listing.splitlines(), "}"]:
            if match := LINE.match(text):
                lines.append((int(match[2]), int(match[1])))
            elif match := INSTRUCTION.match(text):
                if match[2]:
                    invokes.append((int(match[1]), match[2], text.partition("// ")[2]))
            elif text.startswith("    descriptor: "):
                self._declared.add((f"{holder}.{method}", text.split()[1]))
            elif not text.startswith("   "):
                if method:
                    methods.append((f"{holder}.{method}", invokes, sorted(lines)))
                method, invokes, lines = None, [], []
                if match := CLASS.match(text):
                    self.classes.add(holder := match[1])
                elif text.endswith(" static {};"):
                    method = "<clinit>"
                elif match := METHOD.match(text):
                    method = "<init>" if match[1] == holder else match[1]
                    if " native " in text:
                        self.calls.setdefault(f"{holder}.{method}", defaultdict(set))[None].add(ANYTHING)
        for each in methods:
            self._add(*each)

    def _add(self, method, invokes, lines):
        calls = self.calls.setdefault(method, defaultdict(set))
        for _, line in lines:
            calls[line] |= set()
        for index, opcode, target in invokes:
            name = ANYTHING if LINKED.search(target) else _called_name(method, opcode, target, self._declared)
            start = max((start for start, _ in lines if start <= index), default=None)
            for line in [None, *(line for at, line in lines if at == start)]:
                calls[line].add(name)

    def knows(self, method):
        return method.rpartition(".")[0] in self.classes

    def allows(self, caller, line, callee):
        """Whether `caller`, of a known class, can call `callee` from that line, or with None from anywhere."""
        calls = self.calls.get(caller)
        if calls is None:
            return False
        names = calls.get(line) or () if line in calls or len(calls) > 1 else calls.get(None, ())
        bare = callee.rpartition(".")[2]
        return callee in names or bare in names or ANYTHING in names or bool(CALLED_BY_THE_JVM.fullmatch(callee))
