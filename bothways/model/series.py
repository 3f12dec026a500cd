"""Regression with errors that are correlated within series, for many values of their parameters at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bothways.arrays import Floats
from bothways.design.design import Design, NewRows
from bothways.design.observations import Observations
from bothways.design.stretches import KINDS, Pattern
from bothways.model import autoregression
from bothways.model.integrated import Coordinates
from bothways.numerics.gaussian_block import GaussianBlock


@dataclass(frozen=True)
class Filtered:
    block: GaussianBlock
    log_determinant: Floats


class SeriesSystem:
    def __init__(self, coordinates: Coordinates) -> None:
        """One pass reduces all stretches of each pattern to a few that have the same cross-products."""
        self.coordinates = coordinates
        design, self.width = coordinates.model.design, coordinates.size + 1
        self.patterns, self.counts = design.stretches.patterns, design.stretches.counts
        reduced = [np.zeros((0, pattern.size, self.width)) for pattern in self.patterns]
        longest = max(pattern.size for pattern in self.patterns)
        closing, rows = design.stretches.closing_kinds, np.zeros((0, self.width))
        for block in design.blocks():
            rows = np.r_[rows[-longest:], coordinates.columns(block)]
            kinds = design.store.read(KINDS, block.rows.start, block.rows.stop)
            for index in np.flatnonzero(np.bincount(kinds, minlength=closing[-1] + 1)[closing]):
                ends = np.flatnonzero(kinds == closing[index]) + 1 + len(rows) - len(kinds)
                stretches = rows.take(ends[:, None] + np.arange(-self.patterns[index].size, 0), axis=0)
                reduced[index] = _reduced(np.r_[reduced[index], stretches])
        self.stretches = [np.ascontiguousarray(own.transpose(1, 0, 2)) for own in reduced]
        """For each pattern, (time, stretch, column), with the residual as the last column."""
        whitener_cells = sum(pattern.size**2 for pattern in self.patterns)
        self.cells = 3 * self.width**2 + whitener_cells + max(own.size for own in self.stretches)

    def given(self, whiteners: Sequence[Floats], prior_gram: Floats | float = 0.0) -> Filtered:
        """A pattern's whitener, (batch, own row, row), turns its errors into independent ones with sd sigma."""
        batch = len(whiteners[0])
        gram = np.zeros((batch, self.width, self.width)) + prior_gram
        log_determinant = np.zeros(batch)
        for pattern, count, own, whitener in zip(self.patterns, self.counts, self.stretches, whiteners, strict=True):
            white = (whitener.reshape(-1, pattern.size) @ own.reshape(pattern.size, -1)).reshape(batch, -1, self.width)
            gram += white.mT @ white
            log_determinant -= 2 * count * np.log(np.diagonal(whitener, pattern.given, 1, 2)).sum(axis=1)
        return Filtered(GaussianBlock(gram), log_determinant)

    def autoregressive(self, points: Floats, prior_gram: Floats | float = 0.0) -> Filtered:
        order = self.coordinates.model.design.ar
        return self.given(autoregression.whiteners(points[:, :order], self.patterns), prior_gram)


def _reduced(stretches: Floats) -> Floats:
    """(stretch, time, column). Most predictors are constant within a unit or a visit, so the rank is low."""
    count, times, width = stretches.shape
    if count <= times:
        return stretches
    flat = stretches.reshape(count, -1)
    products = flat.T @ flat
    sizes = np.sqrt(np.diag(products).reshape(times, width).sum(axis=0))
    sizes = np.tile(np.where(sizes > 0, sizes, 1.0), times)
    upper, pivots, rank, _ = lapack.dpstrf(products / np.outer(sizes, sizes))
    return (np.triu(upper[: max(rank, 1)])[:, np.argsort(pivots)] * sizes).reshape(-1, times, width)


def forecasts(design: Design, rows: NewRows) -> Callable[[Floats], tuple[Floats, Floats]]:
    """Under autoregressive errors, given the last stretch of the row's own series.

    A row with horizon 0 is not tied to the end of a series, and gets the stationary variance.
    """
    stretches, pasts = design.stretches, []
    for origin in np.unique(rows.origin[rows.horizon > 0]):
        pattern = stretches.patterns[stretches.pattern_of[design.store.read(KINDS, origin, origin + 1)[0]]]
        past = Observations(design, np.arange(origin + 1 - pattern.size, origin + 1))
        pasts.append((np.flatnonzero((rows.origin == origin) & (rows.horizon > 0)), past, Pattern(pattern.times)))

    def of(values: Floats) -> tuple[Floats, Floats]:
        gamma, points = values[: -design.ar], values[-design.ar :].T
        mean = rows.x @ gamma + rows.offset[:, None]
        variance = np.tile(np.exp(autoregression.log_variances(points)[:, 0]), (len(mean), 1))
        for own, past, pattern in pasts:
            (whitener,) = autoregression.whiteners(points, [pattern])
            innovations = np.matvec(whitener, past.y - past.offset - gamma.T @ past.x.T)
            lags = rows.horizon[own, None] + pattern.times[-1] - pattern.times
            loadings = autoregression.autocovariances(points, lags) @ whitener.mT
            mean[own] += np.matvec(loadings, innovations).T
            variance[own] -= np.vecdot(loadings, loadings).T
        return mean, np.sqrt(variance)

    return of
