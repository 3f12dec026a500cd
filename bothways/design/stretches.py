"""Correlated errors, cut into stretches of rows. Stretches with the same times share a pattern, and so a covariance.

Under a free covariance a stretch is a whole series. An autoregression of order P forgets all before any P consecutive
periods, so a new stretch opens after each such run, and is given those P rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bothways import limits
from bothways.arrays import Integers
from bothways.errors import InputError
from bothways.reading.store import Store

KINDS = "stretch.kinds"
"""The store's name for each row's kind: the patterns' own rows, numbered one pattern after another."""


@dataclass(frozen=True)
class Pattern:
    times: Integers
    """Of the given rows and then its own: visits, or else periods from the first."""
    given: int = 0

    @property
    def size(self) -> int:
        return len(self.times)

    @property
    def unbroken(self) -> bool:
        return bool(self.times[-1] - self.times[0] == self.size - 1)

    @cached_property
    def lags(self) -> Integers:
        return np.abs(self.times[:, None] - self.times)


@dataclass(frozen=True)
class Stretches:
    patterns: list[Pattern]
    counts: Integers
    """How many stretches have each."""

    @classmethod
    def read(cls, store: Store) -> "Stretches":
        sizes, given, counts = store.read("stretch.shapes").T
        times = np.split(store.read("stretch.times"), np.cumsum(sizes)[:-1])
        return cls(list(map(Pattern, times, given.tolist())), counts)

    @cached_property
    def pattern_of(self) -> Integers:
        """For each kind of row."""
        return np.repeat(np.arange(len(self.patterns)), [pattern.size - pattern.given for pattern in self.patterns])

    @cached_property
    def reach(self) -> Integers:
        """For each kind of row, how many rows before it belong to its pattern."""
        return np.concatenate([np.arange(pattern.given, pattern.size) for pattern in self.patterns])

    @property
    def closing_kinds(self) -> Integers:
        """Of each pattern's last row."""
        return np.flatnonzero(np.diff(self.pattern_of, append=-1))


def write_stretches(store: Store, series: Integers, times: Integers, order: int) -> None:
    """The rows are series by series, in time order. `order` is the autoregression's, or 0 under a free covariance."""
    resumes = np.zeros(len(times), bool)
    regular = np.zeros(len(times), bool)
    if order:
        resumes[order:] = (series[order:] == series[:-order]) & (times[order - 1 : -1] - times[:-order] == order - 1)
        regular[order:] = resumes[order:] & (times[order:] - times[:-order] == order)
    starts = np.flatnonzero(resumes | (np.diff(series, prepend=-1) != 0))
    lengths = np.diff(starts, append=len(times))
    if lengths.max() > limits.BROKEN_STRETCH:
        raise InputError(
            f"`ar: {order}` meets {lengths.max():,} rows on end without {order} consecutive periods, past the limit "
            f"of {limits.BROKEN_STRETCH:,}. Lower `ar`."
        )
    kinds = np.zeros(len(times), np.int32)
    patterns, counts = [], []
    if regular.any():  # most rows of a long series, which need no sorting
        patterns.append(Pattern(np.arange(order + 1), order))
        counts.append(int(regular.sum()))
    next_kind = len(patterns)
    shapes = np.c_[order * resumes[starts[~regular[starts]]], lengths[~regular[starts]]]
    starts = starts[~regular[starts]]
    for given, length in np.unique(shapes, axis=0).tolist():
        rows = starts[(shapes == (given, length)).all(axis=1), None] + np.arange(-given, length)
        origins = times[rows[:, :1]] if order else 0
        distinct, which, own_counts = np.unique(times[rows] - origins, axis=0, return_inverse=True, return_counts=True)
        kinds[rows[:, given:]] = next_kind + length * which[:, None] + np.arange(length)
        next_kind += length * len(distinct)
        patterns += [Pattern(own, given) for own in distinct]
        counts += own_counts.tolist()
    store.write(KINDS, kinds)
    store.write("stretch.times", np.concatenate([pattern.times for pattern in patterns]))
    store.write("stretch.shapes", np.c_[[(pattern.size, pattern.given) for pattern in patterns], counts])
