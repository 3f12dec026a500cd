"""Dirichlet weights on rows or clusters, as multipliers of mean 1 of the rows' own weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bothways.arrays import Floats, Integers, ranked, triangle
from bothways.design.design import Design
from bothways.design.survey import Clusters

_CELLS_AT_ONCE = 1 << 22


def summing(codes: Integers, levels: int | None = None) -> csr_array:
    """(level, entry): a product with it adds up each level's entries."""
    shape = None if levels is None else (len(codes), levels)
    return csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape).T


def level_sums(codes: Integers, levels: int, width: int, block: Callable[[slice], Floats]) -> Floats:
    """(level, column), from a function that gives any run of the rows."""
    total = np.zeros((levels, width))
    size = max(_CELLS_AT_ONCE // max(width, 1), 1)
    for start in range(0, len(codes), size):
        rows = slice(start, start + size)
        own = codes[rows]
        first, last = own.min(), own.max()  # far fewer than all, where each row is a level
        total[first : last + 1] += summing(own - first, last + 1 - first) @ block(rows)
    return total


@dataclass(frozen=True)
class Way:
    """One division of the rows into clusters that are independent of each other. A cluster may be one row."""

    of_rows: Integers
    strata: Integers
    """Of each cluster."""
    sizes: Floats
    """How many clusters each stratum has, with any that have no rows in use."""
    copies: Floats
    """How many clusters each one stands for: more than 1 only for a row with a frequency."""

    @classmethod
    def unstratified(cls, of_rows: Integers, copies: Floats | None = None) -> "Way":
        copies = np.ones(of_rows.max() + 1) if copies is None else copies
        return cls(of_rows, np.zeros(len(copies), np.int64), np.array([copies.sum()]), copies)

    @property
    def count(self) -> float:
        return float(self.copies.sum())

    @property
    def df(self) -> float:
        return self.count - len(self.sizes)

    @cached_property
    def _shares(self) -> Floats:
        """Dirichlet weights on n clusters give a total (n - 1) / (n + 1) of its sampling variance."""
        return (self.sizes - 1) / (self.sizes + 1)

    @property
    def share(self) -> float:
        """The part of the sampling variance that the weights give. Every stratum is drawn in to the smallest's, as
        in Fay's method: to spread the smallest's weights out in its place would make some negative.
        """
        return float(self._shares.min())

    @cached_property
    def _by_stratum(self) -> csr_array:
        return summing(self.strata)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """(draw, cluster)."""
        shape = count, len(self.copies)
        is_single = self.count == len(self.copies)
        gammas = rng.standard_exponential(shape) if is_single else rng.standard_gamma(self.copies, shape)
        empty = self.sizes - self._by_stratum @ self.copies
        totals = (self._by_stratum @ gammas.T).T + rng.standard_gamma(empty.round(), (count, len(empty)))
        if len(self.sizes) == 1:
            return gammas * (self.sizes / totals) / self.copies
        multipliers = gammas * (self.sizes / totals)[:, self.strata]
        return 1 + (multipliers - 1) * np.sqrt(self.share / self._shares)[self.strata]

    def centred(self, totals: Floats) -> Floats:
        """(cluster, k): the totals of one copy, less their stratum's mean."""
        return totals / self.copies[:, None] - (self._by_stratum @ totals / self.sizes[:, None])[self.strata]

    def covariance_root(self, totals: Floats) -> Floats:
        """R, where R'R is the covariance over draws of multipliers @ totals (cluster, k)."""
        means = self._by_stratum @ totals / self.sizes[:, None]
        scales = np.sqrt(self.share * self.sizes / (self.sizes - 1))
        empty = (self.sizes - self._by_stratum @ self.copies).round()
        present = self.centred(totals) * (scales[self.strata] * np.sqrt(self.copies))[:, None]
        return triangle(present, means * (scales * np.sqrt(empty))[:, None])


@dataclass(frozen=True)
class Units:
    """The sets of rows that share a weight: the clusters of one way, or the cells that several ways make."""

    ways: tuple[Way, ...]
    of_rows: Integers
    clusters: tuple[Integers, ...]
    """With several ways, each unit's cluster in each."""

    @classmethod
    def of(cls, design: Design, columns: tuple[str, ...]) -> "Units":
        """`columns` name the clusters."""
        if design.outline.survey:
            of_rows, strata, sizes = Clusters.read(design.store)
            return cls((Way(of_rows, strata, sizes.astype(float), np.ones(len(strata))),), of_rows, ())
        if not columns:
            rows = np.arange(design.rows)
            return cls((Way.unstratified(rows, design.frequency()),), rows, ())
        stored = (design.store.read(f"cluster{design.clusters.index(name)}") for name in columns)
        ways = tuple(Way.unstratified(ranked(codes, np.int32)[1]) for codes in stored)
        if len(ways) == 1:
            return cls(ways, ways[0].of_rows, ())
        cells = np.ravel_multi_index([way.of_rows for way in ways], [len(way.copies) for way in ways])
        _, first, of_rows = np.unique(cells, return_index=True, return_inverse=True)
        return cls(ways, of_rows, tuple(way.of_rows[first] for way in ways))

    @cached_property
    def count(self) -> int:
        return int(self.of_rows.max()) + 1

    def sums(self, width: int, block: Callable[[slice], Floats]) -> Floats:
        return level_sums(self.of_rows, self.count, width, block)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """(draw, unit). Crossed clusters have the product of their weights (Owen and Eckles, 2012)."""
        if not self.clusters:
            return self.ways[0].draw(rng, count)
        product = np.ones((count, self.count))
        for way, own in zip(self.ways, self.clusters, strict=True):
            product *= way.draw(rng, count)[:, own]
        return product
