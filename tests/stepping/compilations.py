"""Which method the JVM compiled to which addresses, by its own log (-XX:+LogCompilation)."""

import bisect
import html
import re
from typing import NamedTuple


class Compilation(NamedTuple):
    start: int
    end: int
    method: str
    compiler: str


class Compilations:
    def __init__(self, path):
        self._path, self._offset = path, 0
        self._code = []

    def refresh(self):
        with open(self._path, "rb") as log:
            log.seek(self._offset)
            text = log.read().rpartition(b"\n")[0]
        self._offset += len(text)
        for element in re.findall(r"<nmethod .*", text.decode(errors="replace")):
            self._add(dict(re.findall(r"(\w+)='([^']*)'", element)))

    def _add(self, fields):
        start, kind = int(fields["address"], 16), fields.get("compile_kind")
        holder, method, _ = html.unescape(fields["method"]).split()
        compiler = (fields.get("compiler", "").upper() or "native wrapper") + " OSR" * (kind == "osr")
        new = Compilation(start, start + int(fields["size"]), f"{holder}.{method}", compiler)
        first = last = bisect.bisect(self._code, (start,))
        first -= first > 0 and self._code[first - 1].end > start
        while last < len(self._code) and self._code[last].start < new.end:
            last += 1
        self._code[first:last] = [new]

    def at(self, pc):
        index = bisect.bisect(self._code, (pc + 1,)) - 1
        return self._code[index] if index >= 0 and pc < self._code[index].end else None

    def judge(self, frame):
        """What is wrong with the name of a compiled frame, or None."""
        if not self._agrees(frame):
            self.refresh()
            if not self._agrees(frame):
                return f"misnamed frame: {frame.name} is {self.at(frame.pc).method} in the JVM's log"
        return None

    def _agrees(self, frame):
        compilation = self.at(frame.pc)
        return not compilation or _stem(compilation.method) == _stem(frame.name)


def _stem(name):
    """Without the numbers of hidden classes, which the JVM writes in several ways."""
    return re.sub(r"[/+.](0x[0-9a-f]+|\d+)(?=\.)", "", name).replace("/", ".")
