"""The passes over the rows that clustered errors need: each cluster's scores, and its share of the information."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats, Integers, row_products, triangle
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
            own = codes[block.rows].astype(np.intp)  # once, or else each sum would
            _add(total.scores, own, block.scores)
            np.add.at(total.leverage, own, block.leverage)
    return found


def _add(total: Floats, codes: Integers, values: Floats) -> None:
    """Column by column, which is the form in which NumPy's add.at is fast."""
    for target, column in zip(total.T, values.T, strict=True):
        np.add.at(target, codes, column)


def _add_to_cells(table: Floats, rows: Integers, columns: Integers, values: Floats) -> None:
    """By one index, as add.at is slow with two. The table must be stored row by row."""
    np.add.at(table.reshape(-1, copy=False), rows * table.shape[1] + columns, values)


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
        sums.add(block, codes[block.rows].astype(np.intp), frequency[block.rows])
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
        self.counts = [int(codes.max()) + 1 for codes in effects]
        levels = sum(self.counts)
        most = np.clip(_MOST_CELLS // (width * (width + levels)), 1, _MOST_HELD)
        self.held = np.argsort(-leverage, kind="stable")[:most]
        self.place = np.full(len(leverage), -1)
        self.place[self.held] = np.arange(len(self.held))
        self.information = np.zeros((width, width))
        self.of_levels = np.zeros((levels, levels))
        self.crossed = np.zeros((levels, width))
        self.products = np.zeros((len(self.held), width + levels, width))  # Z'X
        self.shared = np.zeros((len(leverage), width + levels), order="F")  # Z's
        self.residuals = np.zeros((len(leverage), 4), order="F")  # s's, s'e, e'e and the count

    def add(self, block: Scores, codes: Integers, frequency: Floats) -> None:
        columns = block.scores / np.sqrt(frequency)[:, None] if block.columns is None else block.columns
        width = columns.shape[1]
        weights = np.ones(len(columns)) if block.weights is None else block.weights
        root = np.sqrt(weights)
        self.information += columns.T @ columns
        place = self.place[codes]
        held = np.flatnonzero(place >= 0)
        held = held[np.argsort(place[held], kind="stable")]
        place = place[held]
        held_columns = columns[held]
        for start, stop in pairwise(np.flatnonzero(np.diff(place, prepend=-1, append=-1)).tolist()):
            own = held_columns[start:stop]
            self.products[place[start], :width] += own.T @ own
        if block.columns is None:
            return
        weighted = columns * root[:, None]
        _add(self.shared[:, :width], codes, weighted)
        lengths = np.maximum(row_products(columns, columns), np.finfo(float).tiny)
        residuals = row_products(block.scores[:, :width], columns) / lengths
        moments = np.array([weights, root * residuals, residuals**2, frequency * (weights > 0)])
        _add(self.residuals, codes, moments.T)
        start = 0
        earlier: list[Integers] = []
        for effects, count in zip(self.effects, self.counts, strict=True):
            levels = effects[block.rows].astype(np.intp) + start
            np.add.at(self.products, (place, width + levels[held]), weighted[held])
            _add_to_cells(self.shared.T, width + levels, codes, weights)
            _add(self.crossed, levels, weighted)
            _add_to_cells(self.of_levels, levels, levels, weights)
            for other in earlier:
                _add_to_cells(self.of_levels, levels, other, weights)
                _add_to_cells(self.of_levels, other, levels, weights)
            earlier.append(levels)
            start += count

    def random_effect(self) -> float:
        """Its variance over that of a row of unit weight, from the mean squares between and within clusters."""
        weights, totals, squares, counts = self.residuals[self.residuals[:, 0] > 0].T
        between = np.sum(totals**2 / weights)
        if counts.sum() <= len(counts) or squares.sum() <= between:
            return 0.0
        within = (squares.sum() - between) / (counts.sum() - len(counts))
        excess = max(between / within - (len(counts) - 1), 0.0)
        return float(excess / (weights.sum() - weights @ weights / weights.sum()))
