"""Intervals and predictions from an estimate that is approximately normal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, ndtri

from bothways.arrays import Floats, row_norms
from bothways.families import Family, Multinomial

# Equally spaced normal deviates, for averaging over the estimate's uncertainty.
_NODES = np.linspace(-6, 6, 121)
_NODE_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


@dataclass(frozen=True)
class Wald:
    theta: Floats
    factor: Floats
    """The covariance is factor factor'."""
    tails: tuple[float, float]

    def linear(self, functionals: Floats) -> dict[str, Floats]:
        estimate, sd = functionals @ self.theta, row_norms(functionals @ self.factor)
        half = ndtri(self.tails[1]) * sd
        with np.errstate(invalid="ignore", divide="ignore"):  # at coefficients that do not exist
            p_value = 2 * ndtr(-np.abs(estimate / sd))
        return {"estimate": estimate, "sd": sd, "lower": estimate - half, "upper": estimate + half, "p_value": p_value}

    def predict(self, family: Family, z: Floats, offset: Floats) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """The mean's interval is symmetric on the link scale, or for a class in its log odds against the rest."""
        eta = self.theta.reshape(-1, z.shape[1]) @ z.T + offset
        errors = z @ self.factor.reshape(len(eta), z.shape[1], -1)
        inverse_link = family.mean
        if isinstance(family, Multinomial):
            eta, derivative = family.log_odds(eta)
            errors, inverse_link = np.einsum("cmn,mnd->cnd", derivative, errors), expit
        sd = row_norms(errors)
        lower, upper = (inverse_link(eta + ndtri(tail) * sd) for tail in self.tails)
        means = inverse_link(eta + _NODES[:, None, None] * sd)
        least, most = (_mixture_quantile(family, means, tail) for tail in self.tails)
        estimate = inverse_link(eta)
        return {"estimate": estimate, "lower": lower, "upper": upper}, {
            "estimate": estimate,
            "lower": least,
            "upper": most,
        }


def _mixture_quantile(family: Family, means: Floats, probability: float) -> Floats:
    """The least count whose distribution function, averaged over the nodes, reaches the probability."""

    def reaches(count: Floats) -> np.ndarray:
        return np.tensordot(_NODE_WEIGHTS, family.cdf(count, means), 1) >= probability

    below, above = np.full(means.shape[1:], -1.0), np.ones(means.shape[1:])
    while np.any(short := ~reaches(above) & (above < 1e15)):
        below, above = np.where(short, above, below), np.where(short, 4 * above, above)
    found = reaches(above)
    while np.any(above - below > 1):
        middle = np.ceil((below + above) / 2)
        enough = reaches(middle)
        below, above = np.where(enough, below, middle), np.where(enough, middle, above)
    return np.where(found, above, np.nan)
