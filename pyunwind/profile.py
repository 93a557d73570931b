"""The public Profile."""

import os
from collections.abc import Sequence
from functools import cached_property

from pyunwind import formats
from pyunwind.errors import UsageError
from pyunwind.tables import Calls, Metadata, Samples, Thread, generated, names, transforms, views
from pyunwind.tables.arrays import Column, plain_number
from pyunwind.tables.assembly import assemble
from pyunwind.tables.diff import Change, Comparison, compare
from pyunwind.tables.selection import Rows, Selection


class Profile:
    """Samples of stacks. A profile never changes: each transform returns a new one that shares its samples.

    A function is named in full, or by a pattern in which `*` matches any text. A name that matches nothing raises an
    error that suggests near matches.
    """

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

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Profile":
        """Read a Firefox Profiler file, a Gecko profile or collapsed stacks, gzipped or not."""
        from pyunwind.formats.reading import read

        return cls(read(os.fspath(path)))

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write the profile atomically, in the named format or the one that the path's ending asks for."""
        formats.save(self.selection, path, format)

    def __repr__(self) -> str:
        return f"<Profile of {self.total:,} {self.selection.describe_weight()}>"

    # Views

    @cached_property
    def _shown(self) -> Selection:
        return generated.shown(self.selection)

    @property
    def metadata(self) -> Metadata:
        return self.selection.recording.metadata

    @property
    def samples(self) -> Rows:
        """The samples that count, as NumPy columns. Their stacks index `selection.calls.stacks`."""
        return self.selection.rows()

    @cached_property
    def total(self) -> float:
        """The weight of all samples: sampling periods, or bytes."""
        return plain_number(self.samples.weight.sum())

    def functions(self, limit: int | None = None) -> list[views.FunctionWeight]:
        """Functions with their self and total weight, the highest self weight first."""
        return views.by_function(self._shown, limit)

    def lines(self, limit: int | None = None) -> list[views.FunctionWeight]:
        """Like `functions`, with a row for each sampled line."""
        return views.by_line(self._shown, limit)

    def tree(self, min_share: float = 0) -> list[views.FunctionWeight]:
        """The call tree, depth first and heaviest first, without nodes below `min_share` of the total."""
        return views.call_tree(self._shown, min_share)

    def categories(self) -> dict[str, float]:
        """The weight of each category, the highest first. Transforms do not change a sample's category."""
        return views.by_category(self.selection)

    def thread_weights(self) -> dict[Thread, float]:
        return views.by_thread(self.selection)

    def diff(self, after: "Profile") -> "Diff":
        """Compare with a later profile, each as shares of its own total."""
        return Diff(compare(self.selection, after.selection))

    # Transforms

    def _named(self, function: str) -> Column:
        return names.functions(self.selection.calls, function)

    def detach(self, function: str) -> "Profile":
        """Cut each stack that holds the function, so that its youngest call is the root. Other samples stay."""
        return Profile(transforms.detach(self.selection, self._named(function)))

    def focus(self, function: str) -> "Profile":
        """Keep only the samples that hold the function, with its oldest call as the root."""
        return Profile(transforms.focus(self.selection, self._named(function)))

    def drop(self, function: str) -> "Profile":
        """Remove the samples that hold the function."""
        return Profile(transforms.drop(self.selection, self._named(function)))

    def merge(self, function: str) -> "Profile":
        """Hide the function: its caller gets its self weight and its callees."""
        return Profile(transforms.merge(self.selection, self._named(function)))

    def collapse_recursion(self, function: str | None = None) -> "Profile":
        """Leave one call of the function in each stack or, with no name, one call of each run of any function."""
        if function is None:
            return Profile(transforms.collapse_direct_recursion(self.selection))
        return Profile(transforms.collapse_recursion(self.selection, self._named(function)))

    def collapse_library(self, library: str) -> "Profile":
        """Make each run of frames in the library one frame."""
        return Profile(transforms.collapse_library(self.selection, names.library(self.selection.calls, library)))

    def language(self, language: str) -> "Profile":
        """Hide the frames of every language but this: java, js, python or native."""
        functions = names.language(self.selection.calls, language)
        return Profile(transforms.keep_language(self.selection, functions, language.lower()))

    def generated(self, mode: str = "label") -> "Profile":
        """Show unnamed generated code as one "label", "merge" it into its JS function, or "keep" its addresses."""
        if mode not in generated.MODES:
            raise UsageError(f"generated code has no mode called {mode}: choose from {', '.join(generated.MODES)}")
        return Profile(generated.MODES[mode](self.selection))

    def invert(self) -> "Profile":
        """Reverse every stack, so that the roots are the functions that were running."""
        return Profile(transforms.invert(self.selection))

    def threads(self, *threads: int | str) -> "Profile":
        """Keep the threads with any of these ids or names."""
        chosen = names.threads(self.selection.recording.threads, threads)
        return Profile(transforms.choose_threads(self.selection, chosen))

    def range(self, start: float | None = None, end: float | None = None) -> "Profile":
        """Keep the samples from `start` up to but not including `end`, in seconds since the recording began."""
        return Profile(transforms.choose_range(self.selection, start, end))

    def summary(self, name: str) -> "Profile":
        """Count the bytes "allocated", "retained" or "freed" in the range, or those freed at their "free-sites"."""
        return Profile(transforms.choose_summary(self.selection, name))


class Diff:
    """How one profile differs from another."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison

    def functions(self, limit: int | None = None) -> list[Change]:
        """Each function's shares before and after, the largest change in self share first."""
        return self.comparison.changes(limit)

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write a red and blue flame graph (.html), or collapsed lines with both weights."""
        formats.save_comparison(self.comparison, path, format)
