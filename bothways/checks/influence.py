"""How far the estimates lean on single observations, by leverage and Cook's distance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import fdtrc, ndtr, ndtri

from bothways.arrays import Floats, inverse_triangle, row_products
from bothways.checks.fitted import FittedGroups, UnavailableError
from bothways.checks.linearised import Linearised
from bothways.design.observations import Observations
from bothways.products import gram, product
from bothways.results.criticism import GREATEST_COOK, SIGNIFICANCE, Check

FULL_LEVERAGE = 1 - 1e-8
"""A row that the model must fit exactly has no residual."""
_MOST_CELLS = 30_000_000


class Measures(NamedTuple):
    leverage: Floats
    cook: Floats
    square: Floats
    """Of the standardised residual."""
    shifts: Floats
    """What each observation adds to the coefficients, along axes that are one standard error long."""


@dataclass(frozen=True)
class Influence:
    model: Linearised
    dispersion: float = 1.0
    """Of overdispersed counts, among which every row would otherwise look extreme."""

    @property
    def _affordable(self) -> bool:
        rows, (_, classes, predictors) = self.model.rows, self.model.root.shape
        return rows.complete or rows.design.rows * classes * predictors * self.model.basis.shape[1] <= _MOST_CELLS

    def _all_rows(self) -> Iterator[tuple[Linearised, Floats]]:
        """Pieces, each with the number of observations that its rows stand for."""
        rows = self.model.rows
        if rows.complete or not self._affordable:
            return iter([(self.model, np.full(len(rows), rows.design.n / len(rows)))])
        return ((replace(self.model, rows=some), some.frequency) for some in Observations.every_row(rows.design))

    @cached_property
    def _factor(self) -> Floats:
        """factor factor' is the inverse of the information."""
        estimate = self.model.estimate
        size = len(self.model.eta) * self.model.basis.shape[1]
        if estimate.model.outline.least_squares and self._affordable:  # the basis is orthonormal over all rows
            return np.asarray(estimate.parameters.further["sigma"] * np.eye(size))
        information = np.zeros((size, size))
        for piece, counts in self._all_rows():
            information += gram(piece.columns.reshape(-1, size), np.repeat(counts, piece.columns.shape[1]))
        upper, failed = lapack.dpotrf(information)
        if not failed and lapack.dpocon(upper, np.linalg.norm(information, 1))[0] > 1e-10:
            return inverse_triangle(upper)
        sizes, axes = np.linalg.eigh(information)
        kept = sizes > 1e-13 * sizes[-1]
        return axes[:, kept] / np.sqrt(sizes[kept])

    def _standard_rows(self, piece: Linearised) -> Floats:
        """(n, c, j): the columns times the factor."""
        if len(piece.eta) == 1:
            return piece.along(self._directions)
        count, classes, size = piece.columns.shape
        return product(piece.columns.reshape(-1, size), self._factor).reshape(count, classes, -1)

    @cached_property
    def _directions(self) -> Floats:
        return product(self.model.basis, self._factor)

    def measures(self, piece: Linearised) -> Measures:
        if isinstance(piece.estimate, FittedGroups):
            leverage = np.concatenate([piece.estimate.leverage(some)[0] for some in piece.rows.pieces(500)])
            return Measures(leverage, leverage * np.nan, leverage * np.nan, np.empty((len(leverage), 0)))
        rows = self._standard_rows(piece)
        if (classes := rows.shape[1]) == 1:
            leverage = row_products(rows[:, 0], rows[:, 0])
            deleted = np.where(leverage < FULL_LEVERAGE, piece.pearson[:, 0] / (1 - leverage), 0.0)[:, None]
        else:
            hat = rows @ rows.mT
            leverage = np.trace(hat, axis1=1, axis2=2) / (classes - 1)
            deleted = np.linalg.solve(np.eye(classes) / FULL_LEVERAGE - hat, piece.pearson[:, :, None])[:, :, 0]
        shifts = np.einsum("nc,ncj->nj", deleted, rows)
        cook = row_products(shifts, shifts) / rows.shape[2] / self.dispersion
        if piece.rows.design.groupings:  # whose effects would move too
            cook = cook * np.nan
        return Measures(leverage, cook, np.vecdot(deleted, piece.pearson) / self.dispersion, shifts)

    def check(self) -> Check:
        """The greatest distance, with a Bonferroni test of that row's residual."""
        design = self.model.rows.design
        if design.groupings:
            raise UnavailableError("Cook's distance is not computed for mixed models")
        if not self._affordable:
            raise UnavailableError("it would take too long with so many rows")
        worst = [piece.rows.index[_first_greatest(self.measures(piece).cook)] for piece, _ in self._all_rows()]
        candidates = replace(self.model, rows=Observations(design, np.array(worst)))
        row = candidates.rows.index[_first_greatest(self.measures(candidates).cook)]
        single = replace(self.model, rows=Observations(design, np.array([row])))
        found = self.measures(single)
        distance, p_value = float(found.cook[0]), min(design.n * self._tail(single, found), 1.0)
        return Check("influence", distance > GREATEST_COOK and p_value < SIGNIFICANCE, distance, p_value, str(row + 1))

    def _tail(self, single: Linearised, found: Measures) -> float:
        """How probable a response as extreme as this row's is, by the fit to the other rows."""
        design, square = single.rows.design, float(found.square[0])
        if single.estimate.model.normal_errors or self.dispersion > 1:
            df = design.n - self._factor.shape[1]
            return float(fdtrc(1, df - 1, square * (df - 1) / max(df - square, 1e-300)))
        # Pearson residuals of counts are far from normal, so the tail is exact, at one Newton step without the row.
        shift = (self._factor @ found.shifts[0]).reshape(len(design.outcomes), -1) @ single.basis.T
        estimate = single.estimate.parameters
        moved = replace(estimate, coefficients=estimate.coefficients - shift.ravel())
        without = replace(single, estimate=single.estimate.at(moved))
        below, above = without.probabilities()
        tail = min(2 * above[0], 2 * (1 - below[0]), 1.0)
        if design.response.classes:
            tail = without.mean[without.mean <= without.mean[without.observed > 0]].sum()
        # The other rows' prediction has an error of its own.
        return float(2 * ndtr(ndtri(max(tail, 1e-300) / 2) * np.sqrt(max(1 - found.leverage[0], 0.0))))


def _first_greatest(distances: Floats) -> int:
    """Equal rows differ by rounding, which would let each machine name another."""
    return int(np.argmax(np.isnan(distances) | (distances >= distances.max() * (1 - 1e-9))))
