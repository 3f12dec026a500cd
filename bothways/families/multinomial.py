"""Several unordered classes."""

import numpy as np
from scipy.special import logsumexp, softmax

from bothways.arrays import Floats
from bothways.families.base import Expandable


class Multinomial(Expandable):
    """Softmax, with the baseline class's linear predictor fixed at zero."""

    def encode(self, y: Floats, predictors: int) -> Floats:
        return (y == np.arange(1, predictors + 1)[:, None]).astype(float)

    def start(self, y: Floats) -> Floats:
        return y - (1 - y.sum(axis=0))

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        top = eta.max(axis=-2, initial=0.0)
        total = np.exp(-top) + np.exp(eta - top[..., None, :]).sum(axis=-2)
        return (y * eta).sum(axis=-2) - top - np.log(total)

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

    def information(self, eta: Floats) -> Floats:
        p = self.mean(eta)[1:]
        return p[:, None] * (np.eye(len(p))[:, :, None] - p[None])

    def skewness(self, y: Floats, eta: Floats) -> Floats:
        p, second = self.mean(eta)[1:], self.information(eta)
        return (np.eye(len(p))[:, :, None] - p)[:, :, None] * second[:, None] - p[:, None, None] * second

    def saturated(self, y: Floats) -> Floats:
        return np.zeros(y.shape[-1])

    def escapes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        # The observed class against each class; against itself the contrast is zero.
        return y[None] - np.eye(len(y) + 1)[:, 1:, None], self.mean(eta)

    def mean(self, eta: Floats) -> Floats:
        return softmax(_with_baseline(eta), axis=-2)

    def log_odds(self, eta: Floats) -> tuple[Floats, Floats]:
        """Each class against the rest, (m + 1, n), and its derivative in eta, (m + 1, m, n)."""
        own = np.eye(len(eta) + 1)[:, :, None]
        others = np.where(own, -np.inf, _with_baseline(eta))
        return _with_baseline(eta) - logsumexp(others, axis=1), (own - softmax(others, axis=1))[:, 1:]


def _with_baseline(eta: Floats) -> Floats:
    return np.concatenate([np.zeros_like(eta[..., :1, :]), eta], axis=-2)
