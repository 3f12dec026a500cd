"""Several unordered classes: softmax, with the baseline class's linear predictor fixed at zero."""

from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from bothways.arrays import Floats
from bothways.families.base import FURTHER_TERM, Family, OneParameterFamily
from bothways.families.binomial import Logit
from bothways.families.links import LOGIT
from bothways.families.support import Classes


class Multinomial(OneParameterFamily):
    title = "multinomial logistic"
    link = LOGIT
    support = Classes()
    ratio = "odds"
    remedy = FURTHER_TERM
    overdispersion_remedy = ""  # a row is a single trial

    def equations(self, linear: str, weighted: bool) -> tuple[str, ...]:
        return 'y_i tilde "Categorical"(bold(p)_i)', f"log p_(i c)/p_(i 0) = {linear}_c"

    def encode(self, response: Floats, predictors: int) -> Floats:
        return self.outcomes(response, predictors + 1)[1:]

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        own = np.einsum("mn,...mn->...n", y, eta)
        if _is_moderate(eta):
            return own - np.log(np.exp(eta).sum(axis=-2, initial=1.0))
        top = eta.max(axis=-2, initial=0.0)
        return own - top - np.log(np.exp(-top) + np.exp(eta - top[..., None, :]).sum(axis=-2))

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return np.zeros(y.shape[-1])

    def total(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        """In place, and without the shift that guards against overflow, where none is near."""
        if not eta.max() < 700:
            return super().total(y, eta, weights)
        each = np.ones(y.shape[-1]) if weights is None else weights
        linear = eta.reshape(*eta.shape[:-2], -1) @ (y * each).ravel()
        sums = np.exp(eta, out=eta).sum(axis=-2, initial=1.0)
        return linear - np.log(sums, out=sums) @ each

    def score(self, y: Floats, eta: Floats) -> Floats:
        top = eta.max(axis=-2, initial=0.0, keepdims=True)
        odds = np.exp(eta - top)
        return y - odds / (np.exp(-top) + odds.sum(axis=-2, keepdims=True))

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return self.information(eta)

    def information(self, eta: Floats) -> Floats:
        return self.mean_slopes(eta)[1:]

    def third_derivative(self, y: Floats, eta: Floats) -> Floats:
        p = self.mean(eta)[1:]
        second = self.information(eta)
        return (np.eye(len(p))[:, :, None] - p)[:, :, None] * second[:, None] - p[:, None, None] * second

    def envelope(self, y: Floats, eta: Floats) -> Floats:
        return self.information(eta)

    def start(self, y: Floats) -> Floats:
        return y - (1 - y.sum(axis=0))

    def recession(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        # The observed class against each class; against itself the direction is zero.
        return y[None] - np.eye(len(y) + 1)[:, 1:, None], self.mean(eta)

    def mean(self, eta: Floats) -> Floats:
        odds = _with_baseline(eta)
        if not _is_moderate(eta):
            return softmax(odds, axis=-2)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=-2, keepdims=True)
        return odds

    def mean_slopes(self, eta: Floats) -> Floats:
        p = self.mean(eta)
        slopes = np.eye(p.shape[-2])[:, 1:, None] - p[..., None, 1:, :]
        slopes *= p[..., None, :]
        return slopes

    def outcomes(self, response: Floats, count: int) -> Floats:
        return (response[..., None, :] == np.arange(count)[:, None]).astype(float)

    def by_outcome(self, eta: Floats) -> tuple[Family, Floats, Floats]:
        """Each class against the rest is a logistic model."""
        own = np.eye(len(eta) + 1)[:, :, None]
        others = np.where(own, -np.inf, _with_baseline(eta))
        return Logit(), _with_baseline(eta) - logsumexp(others, axis=1), (own - softmax(others, axis=1))[:, 1:]

    def simulate(self, eta: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        cumulative = np.cumsum(self.mean(eta)[..., :-1, :], axis=-2)
        return np.sum(cumulative < rng.random(eta[..., :1, :].shape), axis=-2, dtype=float)

    def cdf(self, response: Floats, eta: Floats, weights: Floats) -> Floats:
        classes = np.arange(eta.shape[-2] + 1)[:, None]
        return np.sum(self.mean(eta) * (classes <= response[..., None, :]), axis=-2)

    def variance(self, eta: Floats) -> Floats:
        return self.mean(eta) * (1 - self.mean(eta))

    def variance_slope(self, mean: Floats) -> Floats:
        return 1 - 2 * mean

    def saturated(self, y: Floats) -> Floats:
        return np.zeros(y.shape[-1])

    def in_statsmodels(self, families: Any) -> Any:
        return None  # its MNLogit ignores weights


def _is_moderate(eta: Floats) -> bool:
    """Whether its exponentials can be summed without the shift that guards against overflow."""
    return eta.dtype == np.float64 and bool(eta.max(initial=0.0) < 30)


def _with_baseline(eta: Floats) -> Floats:
    return np.concatenate([np.zeros_like(eta[..., :1, :]), eta], axis=-2)


BY_LINK = {"logit": Multinomial()}
