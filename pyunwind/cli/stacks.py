"""Stacks as text for a terminal. It is styled by hand, since importing Rich would take longer than the dump."""

import os
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby

from pyunwind.frames import Frame, Kind, Language, Reason, Stack
from pyunwind.process import Thread
from pyunwind.text import printable

BOLD, DIM, RED = "1", "2", "31"
COLOURS = {Language.JAVA: "32", Language.JS: "33", Language.PYTHON: "36"}
MIN_FOLDED_REPEATS = 4
WIDTH = 120

ENDINGS = {
    Reason.TRUNCATED: "the stack goes on past the bytes that were copied",
    Reason.UNREADABLE: "the memory that holds the next frame cannot be read",
    Reason.UNKNOWN_CODE: "the next frame's code belongs to no known module or runtime",
    Reason.NO_UNWIND_INFO: "nothing says where the last frame's caller is",
    Reason.UNKNOWN_REGISTER: "the next frame needs a register that was not captured",
    Reason.BAD_FRAME: "the next frame failed a check",
    Reason.CODE_CHANGED: "the code was replaced while the stack was being read",
    Reason.DEOPTIMIZING: "the runtime is rewriting these frames",
    Reason.HEAP_FRAMES: "the callers live on a heap, which can only be read from a stopped thread",
    Reason.TOO_DEEP: "the stack is deeper than the limit",
    Reason.NOT_CAPTURED: "the thread's registers could not be read",
}

Line = tuple[str, Kind, Language, str | None, str | None, int | None, bool, int | None]
"""What is shown of a frame: name, kind, language, module, file, line, approximate, and the pc of unnamed code."""


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def write_lines(lines: Iterable[str]) -> None:
    text = "\n".join(lines)
    sys.stdout.buffer.write(f"{text}\n".encode(sys.stdout.encoding, "backslashreplace"))


def shown(frame: Frame) -> Line:
    name, kind, language, _, module, file, line, pc, _, approximate = frame
    return name, kind, language, module, file, line, approximate, None if name else pc


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


class Printer:
    def __init__(self, colour: bool) -> None:
        self._colour = colour
        self.frame = cache(self._frame)

    def styled(self, text: str, style: str | None) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self._colour and style else text

    def _frame(self, line: Line) -> str:
        name, kind, language, module, file, number, approximate, pc = line
        place = f"{file}:{'~' * approximate}{number}" if file and number else file or module
        notes = [f"({printable(place)})"] if place else []
        if kind is not Kind.NATIVE:
            notes.append(f"[{kind}{', approximate' * approximate}]")
        title = self.styled(printable(name or f"{pc or 0:#x}"), COLOURS.get(language))
        return f"    {title} {self.styled(' '.join(notes), DIM)}" if notes else f"    {title}"

    def frames(self, lines: tuple[Line, ...], reason: Reason) -> Iterator[str]:
        for line, repeats in groupby(lines):
            count, text = len(list(repeats)), self.frame(line)
            if count < MIN_FOLDED_REPEATS:
                yield from [text] * count
            else:
                yield from (text, self.styled(f"    ... the same frame {count - 1} more times", DIM))
        if reason is not Reason.ROOT:
            yield self.styled(f"    [incomplete: {reason}] {ENDINGS[reason]}", RED)

    def heading(self, threads: list[Thread]) -> Iterator[str]:
        state = f": {printable(threads[0].state)}" if threads[0].state else ""
        names = [f'{thread.tid} "{printable(thread.name)}"' if thread.name else str(thread.tid) for thread in threads]
        if len(threads) == 1:
            yield self.styled(f"Thread {names[0]}", BOLD) + state
            return
        yield self.styled(f"{len(threads)} threads with the same stack", BOLD) + state
        row = " "
        for name in [*(f"{name}," for name in names[:-1]), names[-1]]:
            if row.strip() and len(row) + len(name) >= WIDTH:
                yield row
                row = " "
            row += f" {name}"
        yield row


def summary(pid: int, dump: list[tuple[Thread, Stack]], distinct: int) -> str:
    parts = [counted(len(dump), "thread"), counted(distinct, "distinct stack")]
    if incomplete := sum(not stack.complete for _, stack in dump):
        parts.append(f"{incomplete} incomplete")
    return f"Process {pid}: {', '.join(parts)}"


def dump_lines(pid: int, dump: list[tuple[Thread, Stack]], colour: bool) -> Iterator[str]:
    """Threads whose state and frames read the same are printed once, where the first of them would be."""
    groups: dict[tuple[tuple[Line, ...], Reason, str | None], list[Thread]] = {}
    for thread, stack in dump:
        groups.setdefault((tuple(map(shown, stack.frames)), stack.reason, thread.state), []).append(thread)
    printer = Printer(colour)
    yield printer.styled(summary(pid, dump, len(groups)), BOLD)
    for (lines, reason, _), threads in groups.items():
        yield ""
        yield from printer.heading(threads)
        yield from printer.frames(lines, reason)
