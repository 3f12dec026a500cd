"""Shares strictly between 0 and 1, with mean mu and variance mu (1 - mu) / (1 + phi)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betainc, logit

from bothways.arrays import Floats
from bothways.families.base import FURTHER_TERM, Parameter, SmoothFamily
from bothways.families.links import LOGIT, expit
from bothways.families.pieces import Margin, OfParameters, Piece, PiecedFamily
from bothways.families.special import digamma, gammaln, polygamma
from bothways.families.support import Amounts

_NODES = np.array([-3.3, -1.4, 1.4, 3.3])  # of log phi, in 1/sqrt(n); its standard error is at most 1.4 of that


class Beta(SmoothFamily, PiecedFamily):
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

    def pieces(self, y: Floats, weights: Floats) -> tuple[Sequence[Piece | Margin], OfParameters]:
        """A cubic in phi, through the log-likelihoods at four values of it.

        In phi the fourth derivative of a row's is within 9 / phi^4, as psi(3, x) - 2 / x^3 is from 3 to 6 over x^4.
        """
        nodes = self.values[0] * np.exp(_NODES / np.sqrt(max(weights.sum(), 10)))

        def through(node: float) -> Piece:
            others = nodes[nodes != node, None]
            return Piece(
                Beta(node), y[0], weights, factor=lambda phi: np.prod((phi - others) / (node - others), axis=0)
            )

        def bound(phi: Floats) -> Floats:
            return 9 / 24 * np.prod(np.abs(phi - nodes[:, None]) / np.minimum(phi, nodes[0]), axis=0)

        return [*map(through, nodes), Margin(bound, weights)], np.zeros_like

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
        return ((polygamma(1, a) + polygamma(1, b)) * (a * b / self.values[0]) ** 2)[None]

    def third_derivative(self, y: Floats, eta: Floats) -> Floats:
        a, b = self._shapes(eta)
        slope = a * b / self.values[0]
        found = slope**3 * (polygamma(2, a) - polygamma(2, b)) - 3 * np.tanh(eta / 2) * self.information(eta)[0]
        return (found - (1 - 6 * self.link.slope(eta)) * self.score(y, eta))[None, None]

    def envelope(self, y: Floats, eta: Floats) -> Floats:
        """By Stirling's formula, the log density is -phi KL(mu, y) and terms whose fourth derivative is below 3.4.

        That of KL is within 0.128 |logit y - eta| + 0.375, which are the greatest derivatives of mu.
        """
        return (self.values[0] * (0.128 * np.abs(logit(y) - eta) + 0.375) + 3.4)[None]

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
