"""Rows chosen without randomness, to stand for all of them."""

import numpy as np

from bothways.arrays import Floats, Integers

_GOLDEN = (5**0.5 - 1) / 2


def representative_rows(counts: Floats, most: int) -> tuple[Integers, Floats]:
    """All rows with their counts, or a sample in proportion to them."""
    if len(counts) <= most:
        return np.arange(len(counts)), counts
    chosen = spread_sample(len(counts) if np.all(counts == 1) else counts, most)
    firsts = np.flatnonzero(np.diff(chosen, prepend=-1))
    return chosen[firsts], np.diff(firsts, append=len(chosen)).astype(float)


def spread_sample(counts: Floats | int, most: int) -> Integers:
    """One row from each of up to `most` equal runs of observations, at a place that follows no period in the data.

    `counts` are each row's observations, or the number of rows if each has one.
    """
    ends = None if isinstance(counts, int) else np.cumsum(counts)
    total = counts if ends is None else ends[-1]
    runs = np.arange(int(min(total, most)))
    turns = (runs + 1) * _GOLDEN
    places = (runs + (turns - np.floor(turns))) * (total / len(runs))
    return places.astype(np.int64) if ends is None else np.searchsorted(ends, places)
