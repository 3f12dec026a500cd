"""The passes over the rows that clustered errors need: each cluster's scores, and its share of the information."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bothways.arrays import Floats, Integers, triangle
from bothways.inference.few_clusters import Clustering

_MOST_HELD = 128  # clusters
_MOST_CELLS = 1 << 23
_MOST_LEVELS = 300
_SMALL_SHARE = 0.005
_RANK = 1e-12


class Scores(NamedTuple):
    """A block of rows. The scores and the leverage include the weights."""

    scores: Floats
    """(rows, parameter)."""
    leverage: Floats
    rows: Integers | slice
    columns: Floats | None = None
    """Their cross product is the information on the leading parameters. Without them, the scores stand in."""
    weights: Floats | None = None
    """Whose roots multiply the columns, if they are not all 1."""


Blocks = Callable[[], Iterable[Scores]]


class Totals(NamedTuple):
    scores: Floats
    """(cluster, parameter)."""
    leverage: Floats

    @property
    def are_many(self) -> bool:
        """Whether no cluster can carry more than a small share of any estimate's variance.

        A random effect adds variance in proportion to the square of a cluster's size.
        """
        largest = self.leverage.max()
        return bool(largest < _SMALL_SHARE and largest**2 < _SMALL_SHARE * (self.leverage @ self.leverage))


def totals(blocks: Blocks, ways: Sequence[Integers], width: int) -> list[Totals]:
    """For each set of codes."""
    found = [Totals(np.zeros((width, codes.max() + 1)).T, np.zeros(codes.max() + 1)) for codes in ways]
    for block in blocks():
        for codes, total in zip(ways, found, strict=True):
            _add(total.scores, codes[block.rows], block.scores)
            np.add.at(total.leverage, codes[block.rows], block.leverage)
    return found


def _add(total: Floats, codes: Integers, values: Floats) -> None:
    """Column by column, which is the form in which NumPy's add.at is fast."""
    for target, column in zip(total.T, values.T, strict=True):
        np.add.at(target, codes, column)


def clustering(
    blocks: Blocks,
    codes: Integers,
    leverage: Floats,
    frequency: Floats,
    crossing: Sequence[Integers],
    to_working: Floats,
) -> Clustering:
    """`leverage` is each cluster's, and `crossing` has the codes of absorbed effects that are not nested in them."""
    listed: list[Integers] = []
    unabsorbed = 1.0
    for effects in sorted(crossing, key=np.max):
        if sum(one.max() + 1 for one in (*listed, effects)) <= _MOST_LEVELS:
            listed.append(effects)
        else:  # each of so many levels has few rows, and takes a like share of every residual
            unabsorbed *= 1 - (effects.max() + 1) / frequency.sum()
    sums = None
    for block in blocks():
        sums = sums or _Sums(block, leverage, listed)
        sums.add(block, codes[block.rows], frequency[block.rows])
    assert sums is not None
    to_columns = _inverse_root(sums.information)
    overlap = sums.crossed @ to_columns  # the effects hold the intercept too
    to_levels = _inverse_root(sums.of_levels - overlap @ overlap.T)
    to_all = np.block([[to_columns, -to_columns @ overlap.T @ to_levels], [np.zeros(overlap.shape), to_levels]])
    shared = np.sqrt(sums.random_effect()) * sums.shared @ to_all
    return Clustering(
        to_working[:, : len(to_columns)] @ to_columns,
        to_all.T @ sums.products @ to_columns,
        shared[sums.held],
        triangle(shared)[: len(shared)],
        len(leverage) - len(sums.held),
        unabsorbed,
    )


def _inverse_root(product: Floats) -> Floats:
    """What makes columns orthonormal, given their cross product."""
    values, vectors = np.linalg.eigh(product)
    kept = values > _RANK * values.max(initial=0.0)
    return vectors[:, kept] / np.sqrt(values[kept])


class _Sums:
    """X is the weighted columns, Z those beside the effects' indicators, s the weights' roots and e the residuals."""

    def __init__(self, first: Scores, leverage: Floats, effects: Sequence[Integers]) -> None:
        self.effects = effects
        width = (first.scores if first.columns is None else first.columns).shape[1]
        levels = sum(int(codes.max()) + 1 for codes in effects)
        most = np.clip(_MOST_CELLS // (width * (width + levels)), 1, _MOST_HELD)
        self.held = np.argsort(-leverage, kind="stable")[:most]
        self.place = np.full(len(leverage), -1)
        self.place[self.held] = np.arange(len(self.held))
        self.information = np.zeros((width, width))
        self.of_levels = np.zeros((levels, levels))
        self.crossed = np.zeros((levels, width))
        self.products = np.zeros((len(self.held), width + levels, width))  # Z'X
        self.shared = np.zeros((len(leverage), width + levels))  # Z's
        self.residuals = np.zeros((len(leverage), 4))  # s's, s'e, e'e and the count

    def add(self, block: Scores, codes: Integers, frequency: Floats) -> None:
        columns = block.scores / np.sqrt(frequency)[:, None] if block.columns is None else block.columns
        width = columns.shape[1]
        weights = np.ones(len(columns)) if block.weights is None else block.weights
        root = np.sqrt(weights)
        self.information += columns.T @ columns
        place = self.place[codes]
        held = np.flatnonzero(place >= 0)
        held = held[np.argsort(place[held], kind="stable")]
        for rows in np.split(held, np.flatnonzero(np.diff(place[held])) + 1) if len(held) else ():
            self.products[place[rows[0]], :width] += columns[rows].T @ columns[rows]
        if block.columns is None:
            return
        _add(self.shared[:, :width], codes, columns * root[:, None])
        lengths = np.maximum(np.vecdot(columns, columns), np.finfo(float).tiny)
        residuals = np.vecdot(block.scores[:, :width], columns) / lengths
        _add(self.residuals, codes, np.c_[weights, root * residuals, residuals**2, frequency * (weights > 0)])
        start, indicators = width, []
        for effects in self.effects:
            levels, count = effects[block.rows], effects.max() + 1
            np.add.at(self.products, (place[held], start + levels[held]), columns[held] * root[held, None])
            np.add.at(self.shared, (codes, start + levels), weights)
            indicators.append(sparse.csr_array((root, (np.arange(len(root)), levels)), shape=(len(root), count)))
            start += count
        if indicators:
            joined = sparse.hstack(indicators)
            self.of_levels += (joined.T @ joined).toarray()
            self.crossed += joined.T @ columns

    def random_effect(self) -> float:
        """Its variance over that of a row of unit weight, from the mean squares between and within clusters."""
        weights, totals, squares, counts = self.residuals[self.residuals[:, 0] > 0].T
        between = np.sum(totals**2 / weights)
        if counts.sum() <= len(counts) or squares.sum() <= between:
            return 0.0
        within = (squares.sum() - between) / (counts.sum() - len(counts))
        excess = max(between / within - (len(counts) - 1), 0.0)
        return float(excess / (weights.sum() - weights @ weights / weights.sum()))
