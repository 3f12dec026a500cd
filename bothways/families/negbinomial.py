"""A Poisson count whose mean is gamma distributed. Its variance is mu + mu^2/theta."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import betainc, xlogy

from bothways.arrays import Floats
from bothways.families.base import FURTHER_TERM, CountFamily, Limit, Parameter
from bothways.families.binomial import Logit
from bothways.families.links import LOG, bounded_exp
from bothways.families.pieces import OfParameters, Piece, PiecedFamily
from bothways.families.poisson import Poisson, draw_counts
from bothways.families.special import LARGE, digamma_rise, gammaln
from bothways.families.support import Counts

_CELLS_AT_ONCE = 1 << 16


class NegativeBinomial(CountFamily, PiecedFamily):
    title = "negative binomial"
    link = LOG
    support = Counts(may_be_fractional=False)
    # Unlike a half-t on 1/sqrt(theta), a normal prior on log theta leaves theta a posterior mean.
    parameters = (Parameter("theta", "theta", (2.0, 3.0)),)
    ratio = "rate"
    remedy = FURTHER_TERM
    limit = Limit(
        Poisson(),
        "The counts vary no more than a Poisson model allows, so theta is infinite and has no estimate. "
        "The coefficients are the Poisson model's.",
    )
    dispersion_from_residuals = False

    def equations(self, linear: str, weighted: bool) -> tuple[str, ...]:
        return 'y_i tilde "NegBinomial"(mu_i, theta)', '"Var"(y_i) = mu_i + mu_i^2 slash theta', f"log mu_i = {linear}"

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        (theta,) = self.values
        return (y * eta - (y + theta) * np.log1p(np.exp(eta) / theta) + self._for_each_count(y, _normaliser))[..., 0, :]

    def total(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        """In place, where rows share theta."""
        if np.ndim(self.values[0]) != 3 or self.values[0].shape[-1] > 1:
            return super().total(y, eta, weights)
        theta, eta = self.values[0][:, 0], eta[:, 0]
        each = np.ones(y.shape[-1]) if weights is None else weights
        counts, codes = np.unique(y[0], return_inverse=True)
        total = eta @ (y[0] * each) + _normaliser(counts, theta) @ np.bincount(codes, each)
        np.log1p(np.divide(np.exp(eta, out=eta), theta, out=eta), out=eta)
        return total - eta @ (y[0] * each) - theta[:, 0] * (eta @ each)

    def pieces(self, y: Floats, weights: Floats) -> tuple[Sequence[Piece], OfParameters]:
        """As y successes and theta failures, at log odds of eta - log theta."""
        counts, codes = np.unique(y[0], return_inverse=True)
        tallies = np.bincount(codes, weights)

        def rest(theta: Floats) -> Floats:
            parts = np.array_split(theta[:, None], 1 + theta.size * counts.size // _CELLS_AT_ONCE)
            total = np.concatenate([_normaliser(counts, some) @ tallies for some in parts])
            return total + np.log(theta) * (counts @ tallies)

        successes = Piece(Logit(), 1.0, weights * y[0], columns=np.ones_like(y), moves=lambda theta: -np.log([theta]))
        return [successes, successes._replace(y=0.0, weights=weights, factor=lambda theta: theta)], rest

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return -gammaln(y[0] + 1)

    def score(self, y: Floats, eta: Floats) -> Floats:
        mean = np.exp(eta)
        return (y - mean) / (1 + mean / self.values[0])

    def parameter_scores(self, y: Floats, eta: Floats) -> Sequence[Floats]:
        return self.scores(y, eta)[1]

    def scores(self, y: Floats, eta: Floats) -> tuple[Floats, Sequence[Floats]]:
        (theta,) = self.values
        mean = bounded_exp(eta)
        ratio = mean / theta
        score = (y - mean) / (1 + ratio)
        return score, [theta * (self._for_each_count(y, digamma_rise, eta.dtype) - np.log1p(ratio)) - score]

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        (theta,) = self.values
        return self.information(eta) * (y + theta) / (np.exp(eta) + theta)

    def information(self, eta: Floats) -> Floats:
        mean = np.exp(eta)
        return (mean / (1 + mean / self.values[0]))[None]

    def start(self, y: Floats) -> Floats:
        return Poisson().start(y)

    def search_ranges(self, y: Floats, eta: Floats) -> Sequence[tuple[float, float, float]]:
        return [(1e-9, 1.0, 1e4 * (1 + y.max()))]  # far above every count, it is Poisson to within rounding

    def recession(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return Poisson().recession(y, eta)

    def simulate(self, eta: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        (theta,) = self.values
        return draw_counts(bounded_exp(eta) * rng.standard_gamma(theta, eta.shape) / theta, rng)

    def log_zero(self, eta: Floats) -> Floats:
        (theta,) = self.values
        return -theta * np.log1p(np.exp(eta) / theta)

    def simulate_positive(self, eta: Floats, rng: np.random.Generator) -> Floats:
        """As the Poisson family does. The time of the first event updates the gamma distribution of the rate."""
        (theta,) = self.values
        mean = bounded_exp(eta)
        log_zero = -theta * np.log1p(mean / theta)
        first = theta * np.expm1(-np.log1p(rng.random(eta.shape) * np.expm1(log_zero)) / theta)
        rate = rng.standard_gamma(theta + 1, eta.shape) / (theta + first)
        return 1 + draw_counts(rate * np.maximum(mean - first, 0.0), rng)

    def cdf(self, response: Floats, eta: Floats, weights: Floats) -> Floats:
        (theta,) = self.values
        at_most = betainc(theta, np.floor(np.maximum(response, 0)) + 1, theta / (theta + np.exp(eta)))
        return np.where(response < 0, 0.0, at_most[..., 0, :])

    def variance(self, eta: Floats) -> Floats:
        return np.exp(eta) * (1 + np.exp(eta) / self.values[0])

    def saturated(self, y: Floats) -> Floats:
        (theta,) = self.values
        return (xlogy(y, y) - (y + theta) * np.log1p(y / theta) + self._for_each_count(y, _normaliser))[0]

    def in_statsmodels(self, families: Any) -> Any:
        return families.NegativeBinomial(alpha=1 / self.values[0])

    def _for_each_count(self, y: Floats, function: Callable[[Floats, Floats], Floats], dtype: Any = float) -> Floats:
        """Gamma functions are slow, so where rows share theta each distinct count is evaluated once.

        Elsewhere the rows without a count are spared, as the function is zero there.
        """
        theta = np.asarray(self.values[0])
        if theta.shape[-1:] > (1,):
            y = np.broadcast_to(y, (1, theta.shape[-1]))
            found = np.zeros(np.broadcast_shapes(y.shape, theta.shape), dtype)
            if len(some := np.flatnonzero(y)):
                found[..., some] = function(y[:, some], theta.take(some, axis=-1))
            return found
        counts, codes = np.unique(y[0], return_inverse=True)
        return function(counts[None].astype(float), theta).astype(dtype, copy=False).take(codes, axis=-1)


def _normaliser(count: Floats, theta: Floats) -> Floats:
    """log Gamma(count + theta) - log Gamma(theta) - count log theta. Stirling's series keeps its digits."""
    theta = np.asarray(theta, float)  # the differences need double precision
    series = (count + theta - 0.5) * np.log1p(count / theta) - count + (1 / (count + theta) - 1 / theta) / 12
    return np.where(theta > LARGE, series, gammaln(count + theta) - gammaln(theta) - count * np.log(theta))


BY_LINK = {"log": NegativeBinomial()}
