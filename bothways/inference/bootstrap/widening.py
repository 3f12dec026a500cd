"""What few clusters, or few that matter, cannot show: the widening of the draws, and what has no posterior at all.

Take columns in which the information is the identity, and let H be one cluster's part of it. Along a unit direction
v, with L the sum over clusters of v'H^2v, the residuals hide a share L of the variance, and Dirichlet weights give
1 / (1 + L) of the rest. For the mean of G equal clusters L is 1/G, and both statements are exact.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from bothways.arrays import Floats, Mask, row_norms, row_products
from bothways.design.long_matrix import Long, by_blocks, cross
from bothways.inference.bootstrap.problem import Problem, Run
from bothways.inference.bootstrap.weights import Units, Way, level_sums
from bothways.reading.passes import row_blocks

_NOTHING = 1e-11  # of the greatest information
_WHOLE = 1 - 1e-7
_TIE_BREAK = 1e-6
_ROUNDING = 1e-5
_MOST_ABSORBED = 0.25  # effects of two rows each leave the draws 4/5 of the variance, and larger ones no less


class _Axes(NamedTuple):
    span: slice
    onto: Floats
    """(coordinate, axis): a move times this is its part along each axis."""
    back: Floats
    stretch: Floats
    df: Floats
    hidden: Floats
    """L, which is at most the greatest share that any one cluster has."""


@dataclass(frozen=True)
class Widening:
    axes: list[_Axes]
    lone: Floats
    """(coordinate, direction): those that change the fitted values of one cluster alone."""

    @classmethod
    def of(cls, problem: Problem, units: Units) -> "Widening":
        size = problem.influence.shape[1]
        axes, lone = [], [np.zeros((size, 0))]
        for place, run in enumerate((*problem.runs, *problem.unswept)):
            leverages = _Leverages(run, units)
            directions = np.zeros((size, leverages.lone.shape[1]))
            directions[run.span] = leverages.own(leverages.basis @ leverages.lone)
            lone.append(directions)
            if place < len(problem.runs):
                axes.append(leverages.axes(problem.crossing_share))
            del leverages  # as large as the data
        return cls(axes, np.hstack(lone))

    @property
    def least_df(self) -> float:
        return min(float(own.df.min(initial=np.inf)) for own in self.axes)

    @property
    def most_stretch(self) -> float:
        return max(float(own.stretch.max(initial=1.0)) for own in self.axes)

    def rests_on_one(self, functions: Floats) -> Mask:
        """Which linear functions of a move could not be estimated if some one cluster were left out."""
        lengths = np.linalg.norm(self.lone, axis=0)
        real = lengths > _ROUNDING * lengths.max(initial=0.0)
        return row_norms(functions @ (self.lone[:, real] / lengths[real])) > _ROUNDING * row_norms(functions)

    def leans_on_one(self, functions: Floats, influence: Floats) -> Mask:
        """Which have their spread more than doubled along axes of which one cluster holds over half."""
        stretched = influence.copy()
        for span, onto, back, _, _, hidden in self.axes:
            factors = np.where(hidden > 0.5, np.sqrt((1 + hidden) / (1 - hidden)), 1.0)
            stretched[:, span] += (influence[:, span] @ onto * (factors - 1)) @ back
        return row_norms(functions @ stretched.T) > 2 * row_norms(functions @ influence.T)

    def widened(self, moves: Floats, rng: np.random.Generator) -> Floats:
        """One uniform number for each draw sets its chi-squared on every axis, as in a multivariate t."""
        chance = rng.random((len(moves), 1))
        result = moves.copy()
        for span, onto, back, stretch, df, _ in self.axes:
            factors = stretch * np.sqrt(df / chdtri(df, chance))
            result[:, span] += (moves[:, span] @ onto * (factors - 1)) @ back
        return result


class _Leverages:
    def __init__(self, run: Run, units: Units) -> None:
        self.run, self.units = run, units
        information = cross(run.columns, run.information)
        sizes, directions = np.linalg.eigh(information)
        is_seen = sizes > _NOTHING * sizes[-1]
        self.basis = directions[:, is_seen] / np.sqrt(sizes[is_seen])
        self.inverse = self.basis.T @ information
        self.z = by_blocks(
            len(run.columns), lambda rows: run.columns[rows] @ self.basis * np.sqrt(run.information[rows])[:, None]
        )
        self.squares = [_sum_of_squares(self.z, way) for way in units.ways]
        lone = []
        for square in self.squares:
            hidden, directions = np.linalg.eigh(square)
            lone.append(directions[:, hidden > _WHOLE])
        self.lone = np.hstack(lone)

    def own(self, by_column: Floats) -> Floats:
        """The rows that have a coordinate."""
        return by_column[len(by_column) - (self.run.span.stop - self.run.span.start) :]

    def axes(self, crossing_share: float) -> _Axes:
        """The eigenvectors of the sum of H^2. In a balanced design they tie, and the order of the columns decides."""
        left, sizes, _ = np.linalg.svd(self.lone)
        shared = left[:, np.sum(sizes > _ROUNDING) :]
        order = (self.basis.T * np.arange(len(self.basis))) @ self.basis
        total = np.sum(self.squares, axis=0) + _TIE_BREAK * order / max(np.linalg.norm(order, 2), 1e-300)
        axes = shared @ np.linalg.eigh(shared.T @ total @ shared)[1]
        variances, dfs, shares = [], [], []
        for way, square in zip(self.units.ways, self.squares, strict=True):
            hidden = np.minimum(np.sum(axes * (square @ axes), axis=0), _WHOLE)
            shares.append(hidden)
            # Way.share covers the clusters' number, and the strata. This is for their unequal leverage.
            uneven = (1 + hidden) / (1 - hidden) * (way.count - 1) / (way.count + 1)
            variances.append(uneven / way.share * (1 + min(2 * crossing_share, _MOST_ABSORBED)))
            parts = level_sums(way.of_rows, len(way.copies), axes.shape[1], lambda rows: (self.z[rows] @ axes) ** 2)
            concentration = (1 / way.copies) @ np.square(parts, out=parts)
            dfs.append((1 - hidden) / concentration * way.df / (way.count - 1))
        stretch = np.sqrt(np.max(variances, axis=0))
        df = np.maximum(np.min(dfs, axis=0), 1.0)
        onto, back = self.own(self.inverse.T @ axes), self.own(self.basis @ axes).T
        return _Axes(self.run.span, onto, back, stretch, df, np.max(shares, axis=0))


def _sum_of_squares(z: Long, way: Way) -> Floats:
    """Of the clusters' parts of z'z."""
    width = z.shape[1]
    if len(way.copies) == len(z):
        lengths = np.concatenate([row_products(*[z[rows]] * 2) for rows in row_blocks(len(z))])
        return cross(z, lengths / way.copies[way.of_rows])
    total = np.zeros((width, width))
    for index in range(width):
        rows = level_sums(way.of_rows, len(way.copies), width, partial(_times_column, z, index))
        total += rows.T @ rows
    return total


def _times_column(z: Long, index: int, rows: slice) -> Floats:
    return np.multiply(z[rows], z[rows, index][:, None], order="C")  # as a sparse product takes it
