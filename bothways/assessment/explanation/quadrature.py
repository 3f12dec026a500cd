"""Exact Gaussian posteriors: given the precision phi all is normal, which leaves one integral over log phi."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, softmax

from bothways.arrays import Floats
from bothways.sampling.normal_gamma import DiagonalModel

_NEGLIGIBLE = 40.0
_SEARCH_POINTS = 200
_MOST_FILLED = 2000


@dataclass(frozen=True)
class Mixture:
    """The coefficients origin + axes theta, for the model's theta."""

    model: DiagonalModel
    axes: Floats
    origin: Floats

    @property
    def spacing(self) -> float:
        """Under half the narrowest sd that log phi can have, where the trapezoid rule is exact to rounding."""
        return min(0.4 / np.sqrt(self.model.shape), 0.2)

    @cached_property
    def nodes(self) -> Floats:
        return self._support(self.model.log_marginal)

    def given(self, log_phi: Floats, which: slice = slice(None)) -> tuple[Floats, Floats]:
        """Means less the origin, and variances: both (node, coefficient)."""
        mean, precision = self.model.conditional(np.exp(log_phi))
        return mean @ self.axes[which].T, (1 / precision) @ self.axes[which].T ** 2

    def summary(self, level: float) -> tuple[Floats, Floats]:
        """Each posterior mean, and the width of its interval."""
        weights = softmax(self.model.log_marginal(self.nodes))
        kept = weights > np.exp(-2 * _NEGLIGIBLE)  # drops the valley between two modes
        weights, (means, variances) = weights[kept], self.given(self.nodes[kept])
        centre, tail = weights @ means, (1 - level) / 2
        lower, upper = (_quantile(weights, means - centre, np.sqrt(variances), p) for p in (tail, 1 - tail))
        return self.origin + centre, upper - lower

    def tipping_point(self, index: int, side: float, level: float) -> float | None:
        """The sd of the N(0, sd^2) factor under which the interval reaches zero. `side` is the interval's sign."""

        def moments(log_phi: Floats) -> tuple[Floats, Floats, Floats]:
            mean, variance = self.given(log_phi, slice(index, index + 1))
            return self.model.log_marginal(log_phi), side * (mean[:, 0] + self.origin[index]), variance[:, 0]

        def tilted(log_mass: Floats, mean: Floats, variance: Floats, sceptic: float) -> Floats:
            return log_mass - (mean**2 / (variance + sceptic) + np.log(variance + sceptic)) / 2

        # Holding the coefficient at zero raises sigma, so the nodes must cover that posterior too.
        at_zero = self._support(lambda log_phi: tilted(*moments(log_phi), 0.0))
        log_mass, mean, variance = moments(self._joined(self.nodes, at_zero))

        def excess(log_sd: float) -> float:
            sceptic = np.exp(2 * log_sd)
            beyond = ndtr(-mean * np.sqrt(sceptic / (variance * (variance + sceptic))))
            return float(softmax(tilted(log_mass, mean, variance, sceptic)) @ beyond - (1 - level) / 2)

        low, high = np.log(np.min(variance / np.abs(mean))) - 8, np.log(np.max(np.abs(mean) + variance**0.5)) + 8
        return float(np.exp(brentq(excess, low, high, xtol=1e-10))) if excess(low) > 0 > excess(high) else None

    def _support(self, log_density: Callable[[Floats], Floats]) -> Floats:
        """The multiples of the spacing at which a density of log phi is not negligible."""
        high = np.log(self.model.shape / self.model.rate) + 6
        low = high - 200
        for _ in range(6):
            grid, step = np.linspace(low, high, _SEARCH_POINTS, retstep=True)
            values = log_density(grid)
            # Between grid points a narrow mode may rise by up to shape * step^2.
            kept = grid[values >= np.nanmax(values) - _NEGLIGIBLE - self.model.shape * step**2]
            low, high = kept[0] - step, kept[-1] + step
            if step < 2 * self.spacing:
                break
        return np.arange(np.floor(low / self.spacing), np.ceil(high / self.spacing) + 1) * self.spacing

    def _joined(self, one: Floats, other: Floats) -> Floats:
        steps = np.unique(np.round(np.r_[one, other] / self.spacing))
        return (np.arange(steps[0], steps[-1] + 1) if np.ptp(steps) < _MOST_FILLED else steps) * self.spacing


def student(centre: float, spread: float, a: float, b: float) -> Mixture:
    """centre + sigma * spread * normal, with b / sigma^2 chi-squared on a degrees of freedom."""
    model = DiagonalModel(np.ones(1), np.zeros(1), np.zeros(1), np.zeros(1), (a + 1) / 2, b / 2)
    return Mixture(model, np.array([[spread]]), np.array([centre]))


def _quantile(weights: Floats, means: Floats, sds: Floats, probability: float) -> Floats:
    """Newton's method, which bisects when it would leave the bracket that the components' own quantiles give."""
    own = means + sds * ndtri(probability)
    low, high, at = own.min(axis=0), own.max(axis=0), weights @ own
    for _ in range(200):
        standard = (at - means) / sds
        miss = weights @ ndtr(standard) - probability
        if np.abs(miss).max() < 1e-13:
            break
        low, high = np.where(miss < 0, at, low), np.where(miss < 0, high, at)
        at = at - miss * np.sqrt(2 * np.pi) / (weights @ (np.exp(-(standard**2) / 2) / sds))
        at = np.where((at >= low) & (at <= high), at, (low + high) / 2)
    return at
