"""Generalised linear models with one further parameter: the negative binomial's theta, or the gamma's shape."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import brentq

from bothways.arrays import Floats
from bothways.families import Dispersed
from bothways.inference.mode import Mode, Posterior, find_mode
from bothways.records import DISPERSION_PRIOR

PRIOR_MEAN, PRIOR_SD = DISPERSION_PRIOR
_LEAST, _GREATEST = -20.0, 25.0


@dataclass(frozen=True)
class DispersedPosterior:
    """Points are the coefficients, and then the log parameter."""

    base: Posterior
    family: Dispersed
    prior_sd: float = PRIOR_SD

    @cached_property
    def condensed(self) -> tuple[Floats, Floats]:
        return self.family.condensed(self.base.likelihood.y[0], self.base.likelihood.weights)

    def at(self, log_parameter: float | Floats) -> Posterior:
        return replace(self.base, likelihood=replace(self.base.likelihood, family=self.family.at(log_parameter)))

    def log_density(self, points: Floats) -> Floats:
        values, weights = self.condensed
        rest = self.family.at(points[:, -1:]).normaliser(values)[0] @ weights
        prior = -0.5 * ((points[:, -1] - PRIOR_MEAN) / self.prior_sd) ** 2
        return self.at(points[:, -1:, None]).log_density(points[:, :-1]) + rest + prior

    def gradient(self, points: Floats) -> Floats:
        return np.c_[self.at(points[:, -1:, None]).gradient(points[:, :-1]), self.parameter_score(points)]

    def parameter_score(self, points: Floats) -> Floats:
        (values, weights), likelihood = self.condensed, self.base.likelihood
        total = self.family.at(points[:, -1:]).normaliser(values)[1] @ weights
        for some, rows in likelihood.tiles(len(points)):
            family, eta = self.family.at(points[some, -1:, None]), likelihood.eta(points[some, :-1], rows)
            total[some] += family.parameter_score(likelihood.y[:, rows], eta) @ likelihood.weights[rows]
        return total - (points[:, -1] - PRIOR_MEAN) / self.prior_sd**2

    def mode(self) -> Mode | None:
        """By turns, which converge fast as the two parts are orthogonal. None if the parameter runs to infinity."""
        log_parameter, theta = 0.0, None
        for _ in range(100):
            mode = find_mode(self.at(log_parameter), theta)
            previous, theta, log_parameter = log_parameter, mode.theta, self._best_parameter(mode.theta)
            if log_parameter == _GREATEST == previous:
                return None
            if abs(log_parameter - previous) < 1e-7:
                break
        below, above = self.parameter_score(np.array([np.r_[theta, log_parameter + step] for step in (-1e-3, 1e-3)]))
        factor = block_diag(mode.factor, np.sqrt(2e-3 / max(below - above, 1e-12)))
        return Mode(np.r_[theta, log_parameter], factor, mode.converged and abs(log_parameter - previous) < 1e-4, True)

    def _best_parameter(self, theta: Floats | None) -> float:
        def score(log_parameter: float) -> float:
            return float(self.parameter_score(np.r_[theta, log_parameter][None])[0])

        # Far above the mean count, a negative binomial is Poisson to within rounding.
        top = np.log(1e4 * (1 + self.base.likelihood.y.max())) if self.family.term == "theta" else _GREATEST - 1
        for upper in np.arange(0.0, top):
            if score(upper) < 0:
                return float(brentq(score, upper - 1 if upper else _LEAST, upper, xtol=1e-10))
        return _GREATEST
