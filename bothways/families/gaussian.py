"""Normal errors about the linear predictor. Most methods need only their sums of squares: see design/reduction.py."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from bothways.arrays import Floats
from bothways.families.base import Family, Parameter
from bothways.families.links import IDENTITY
from bothways.families.support import Amounts

SIGMA = Parameter("sigma", "sigma", (0.0, 3.0), has_units=True)


class Gaussian(Family):
    title = "linear"
    link = IDENTITY
    support = Amounts()
    parameters = (SIGMA,)
    ratio = ""
    remedy = "a transformed response in `formula`"
    limit = None

    def equations(self, linear: str, weighted: bool) -> tuple[str, ...]:
        variance = "sigma^2 slash w_i" if weighted else "sigma^2"
        return f'y_i tilde "Normal"(mu_i, {variance})', f"mu_i = {linear}"

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        (sigma,) = self.values
        return (-(((y - eta) / sigma) ** 2) / 2 - np.log(sigma))[..., 0, :]

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return np.full(y.shape[-1], -np.log(2 * np.pi) / 2)

    def log_probability(self, y: Floats, eta: Floats, weights: Floats) -> Floats:
        (sigma,) = self.values
        found = (y - eta) / sigma * np.sqrt(weights / 2)
        np.subtract(np.log(weights / (2 * np.pi)) / 2, np.square(found, out=found), out=found)
        found -= np.log(sigma)
        return found[..., 0, :]

    def score(self, y: Floats, eta: Floats) -> Floats:
        return (y - eta) / self.values[0] ** 2

    def parameter_scores(self, y: Floats, eta: Floats) -> Sequence[Floats]:
        return [((y - eta) / self.values[0]) ** 2 - 1]

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return self.information(eta)

    def information(self, eta: Floats) -> Floats:
        return (np.ones_like(eta) / self.values[0] ** 2)[None]

    def start(self, y: Floats) -> Floats:
        return y

    def search_ranges(self, y: Floats, eta: Floats) -> Sequence[tuple[float, float, float]]:
        sd = float(np.sqrt(np.mean((y - eta) ** 2)))
        return [(1e-12 * sd, sd, 1e12 * sd)]

    def simulate(self, eta: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        return (eta + self._sd(weights) * rng.standard_normal(eta.shape))[..., 0, :]

    def cdf(self, response: Floats, eta: Floats, weights: Floats) -> Floats:
        return ndtr((response - eta) / self._sd(weights))[..., 0, :]

    def _sd(self, weights: Floats) -> Floats:
        return self.values[0] / np.sqrt(weights)


BY_LINK = {"identity": Gaussian()}
