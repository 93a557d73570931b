"""Which rows of an allocation profile count."""

from collections.abc import Sequence

import numpy as np

from pyunwind._core import lib
from pyunwind.tables.arrays import Column, distinct_rows, distinct_values, pointer
from pyunwind.tables.columns import Samples, Thread

SUMMARIES = {
    "allocated": "allocated",
    "retained": "retained",
    "freed": "freed, by the stack that allocated them",
    "free-sites": "freed, by the stack that freed them",
}
DEFAULT = "retained"


def match_frees(samples: Samples, threads: Sequence[Thread]) -> Column:
    """For each allocation the row that freed it, and for each free the row that it undid, or -1."""
    process, pids = distinct_values(thread.pid for thread in threads)
    keys = [process[samples.thread]] if len(pids) > 1 else []
    block, first_rows = distinct_rows(samples.address, *keys)
    live, partner = np.full(len(first_rows), -1, np.int32), np.empty(len(samples), np.int32)
    lib.pu_match_frees(
        len(samples), pointer(block), pointer(samples.weight, "float64"), pointer(live), pointer(partner)
    )
    return partner


def choose(summary: str, weight: Column, partner: Column, window: slice) -> Column:
    """A mask over the rows in `window`.

    A range is a run of consecutive rows, so a pair matches within it exactly if it matches in the whole table and both
    of its rows are inside. That lets every range share one replay.
    """
    is_allocation = weight >= 0
    is_matched = (partner >= window.start) & (partner < window.stop)
    masks: dict[str, Column] = {
        "allocated": is_allocation,
        "retained": is_allocation & ~is_matched,
        "freed": is_allocation & is_matched,
        "free-sites": ~is_allocation,
    }
    return masks[summary]
