"""Shares strictly between 0 and 1, with mean mu and variance mu (1 - mu) / (1 + phi)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betainc, logit

from bothways.arrays import Floats
from bothways.families.base import FURTHER_TERM, Family, Parameter
from bothways.families.links import LOGIT, expit
from bothways.families.special import digamma, gammaln, trigamma
from bothways.families.support import Amounts


class Beta(Family):
    title = "beta"
    link = LOGIT
    support = Amounts(
        0,
        1,
        "but a beta response lies strictly between 0 and 1. Divide percentages by 100 inside I(). For shares that "
        "reach 0 or 1, use `family: binomial` with `fits: {mle: {se: hc3}}`.",
    )
    parameters = (Parameter("phi", "phi.alt", (2.0, 3.0)),)
    ratio = "odds"
    multiplied = "the odds of the mean share, μ/(1 − μ)"
    limit = None
    remedy = FURTHER_TERM

    def equations(self, linear: str, weighted: bool) -> tuple[str, ...]:
        return 'y_i tilde "Beta"(mu_i phi.alt, (1 - mu_i) phi.alt)', f"{self.link.notation.format('mu_i')} = {linear}"

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        a, b = self._shapes(eta)
        return (a * np.log(y) + b * np.log1p(-y) - gammaln(a) - gammaln(b) + gammaln(self.values[0]))[..., 0, :]

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return -np.log(y[0]) - np.log1p(-y[0])

    def score(self, y: Floats, eta: Floats) -> Floats:
        return self.scores(y, eta)[0]

    def parameter_scores(self, y: Floats, eta: Floats) -> Sequence[Floats]:
        return self.scores(y, eta)[1]

    def scores(self, y: Floats, eta: Floats) -> tuple[Floats, Sequence[Floats]]:
        phi = np.asarray(self.values[0])
        a, b = self._shapes(eta)
        in_a, in_b = np.log(y) - digamma(a), np.log1p(-y) - digamma(b)
        return (in_a - in_b) * a * b / phi, [a * in_a + b * in_b + phi * digamma(phi)]

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return self.information(eta) + self.score(y, eta) * np.tanh(eta / 2)

    def information(self, eta: Floats) -> Floats:
        a, b = self._shapes(eta)
        return ((trigamma(a) + trigamma(b)) * (a * b / self.values[0]) ** 2)[None]

    def start(self, y: Floats) -> Floats:
        return logit(np.clip(y, 1e-3, 1 - 1e-3))

    def search_ranges(self, y: Floats, eta: Floats) -> Sequence[tuple[float, float, float]]:
        return [(1e-9, 5.0, 1e10)]

    def simulate(self, eta: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        a, b = self._shapes(eta)
        return np.clip(rng.beta(a, b), 1e-300, 1 - 2**-53)[..., 0, :]  # rounding would reach the ends

    def cdf(self, response: Floats, eta: Floats, weights: Floats) -> Floats:
        return betainc(*self._shapes(eta), np.clip(response, 0, 1))[..., 0, :]

    def _shapes(self, eta: Floats) -> tuple[Floats, Floats]:
        return self.values[0] * expit(eta), self.values[0] * expit(-eta)


BY_LINK = {"logit": Beta()}
