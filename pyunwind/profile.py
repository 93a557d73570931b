"""The public Profile."""

import os
from collections.abc import Sequence

from pyunwind import formats
from pyunwind.tables import Calls, Metadata, Samples, Thread, views
from pyunwind.tables.arrays import Column, plain_number
from pyunwind.tables.selection import Selection, assemble


class Profile:
    """Samples of stacks. A profile never changes: each transform returns a new one that shares its samples."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection

    @classmethod
    def from_columns(
        cls,
        calls: Calls,
        threads: Sequence[Thread],
        samples: Samples,
        metadata: Metadata,
        reasons: Column | None = None,
    ) -> "Profile":
        """Make a profile from tables, which may repeat rows. Samples at equal times keep their order.

        A sample's stack may be -1, for no frames. `reasons` gives each sample's index into `tables.REASONS`.
        """
        return cls(assemble(calls, threads, samples, metadata, reasons))

    @property
    def metadata(self) -> Metadata:
        return self.selection.recording.metadata

    @property
    def total(self) -> float:
        """The weight of all samples: sampling periods, or bytes."""
        return plain_number(self.selection.rows().weight.sum())

    def functions(self, limit: int | None = None) -> list[views.FunctionWeight]:
        """Functions with their self and total weight, the highest self weight first."""
        return views.top_functions(self.selection.calls, self.selection.stack_weights(), limit)

    def categories(self) -> dict[str, float]:
        """The weight of each category, the highest first. Transforms do not change a sample's category."""
        return views.category_weights(self.selection)

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write the profile atomically, in the named format or the one that the path's ending asks for."""
        formats.save(self.selection, path, format)
