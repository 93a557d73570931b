"""The C core's table of names, read from Python."""

from pyunwind._core import ffi, lib
from pyunwind.frames import Kind, Language

KINDS = list(Kind)
LANGUAGES = list(Language)

FrameHead = tuple[str, Kind, Language, str, str | None, str | None, int | None]
"""The fields of a Frame that come before `pc` and `sp`."""


class Names:
    def __init__(self) -> None:
        self.pointer = ffi.gc(lib.pu_names_create(), lib.pu_names_destroy)
        self._size = ffi.new("size_t *")
        self._runs: dict[int, list[tuple[FrameHead, bool]]] = {}

    def string(self, string_id: int) -> str:
        text = lib.pu_names_string_at(self.pointer, string_id, self._size)
        return str(ffi.buffer(text, self._size[0]), "utf-8", "replace")

    def run(self, run_id: int) -> list[tuple[FrameHead, bool]]:
        """The frames of one physical frame, youngest first, each with whether it is approximate."""
        if run_id not in self._runs:
            frame_ids = lib.pu_names_run_at(self.pointer, run_id, self._size)
            self._runs[run_id] = [self._frame(frame_id) for frame_id in frame_ids[0 : self._size[0]]]
        return self._runs[run_id]

    def forget_runs(self) -> None:
        """For when the table is emptied."""
        self._runs.clear()

    def _frame(self, frame_id: int) -> tuple[FrameHead, bool]:
        frame = lib.pu_names_frames(self.pointer, self._size)[frame_id]
        function = lib.pu_names_functions(self.pointer, self._size)[frame.function]
        head = (
            self.string(function.name),
            KINDS[frame.kind],
            LANGUAGES[function.language],
            self.string(function.category),
            self.string(function.module) or None,
            self.string(function.file) or None,
            frame.line or None,
        )
        return head, bool(frame.approximate)
