"""Student's t errors about the linear predictor. Rows far from it count for less, so outliers move the fit little."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaln, digamma, stdtr

from bothways.arrays import Floats
from bothways.families.base import Limit, Parameter, SmoothFamily
from bothways.families.gaussian import SIGMA, Gaussian
from bothways.families.links import IDENTITY
from bothways.families.pieces import OfParameters, Piece, PiecedFamily
from bothways.families.support import Amounts


class Student(SmoothFamily, PiecedFamily):
    title = "Student t"
    link = IDENTITY
    support = Amounts()
    parameters = (SIGMA, Parameter("nu", "nu", (2.5, 1.0)))  # 95% of nu's prior lies between 1.7 and 86
    ratio = ""
    remedy = "a transformed response in `formula`"
    limit = Limit(
        Gaussian(),
        "The errors' tails are no heavier than a normal distribution's, so nu is infinite and has no estimate. "
        "The other estimates are those of maximum likelihood with normal errors.",
    )

    def equations(self, linear: str, weighted: bool) -> tuple[str, ...]:
        return 'y_i tilde "Student"(nu, mu_i, sigma)', f"mu_i = {linear}"

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        sigma, nu = self.values
        return (-(nu + 1) / 2 * np.log1p((y - eta) ** 2 / (nu * sigma**2)) - _normaliser(sigma, nu))[..., 0, :]

    def pieces(self, y: Floats, weights: Floats) -> tuple[Sequence[Piece], OfParameters]:
        """A power of Cauchy's density."""
        cauchy = Piece(
            Student(1.0, 1.0), 0.0, weights, -y[0], lambda sigma, nu: nu**-0.5 / sigma, lambda _, nu: (nu + 1) / 2
        )
        total = weights.sum()
        return [cauchy], lambda sigma, nu: total * ((nu + 1) / 2 * np.log(np.pi) - _normaliser(sigma, nu))

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return np.zeros(y.shape[-1])

    def score(self, y: Floats, eta: Floats) -> Floats:
        sigma, nu = self.values
        error = y - eta
        return (nu + 1) * error / (nu * sigma**2 + error**2)

    def parameter_scores(self, y: Floats, eta: Floats) -> Sequence[Floats]:
        sigma, nu = self.values
        square = (y - eta) ** 2 / (nu * sigma**2)
        in_sigma = (nu + 1) * square / (1 + square) - 1
        half = np.asarray(nu, float) / 2  # the difference needs double precision
        rise = (digamma(half + 0.5) - digamma(half)).astype(square.dtype)
        return [in_sigma, (nu * (rise - np.log1p(square)) + in_sigma) / 2]

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        sigma, nu = self.values
        square = (y - eta) ** 2 / (nu * sigma**2)
        return ((nu + 1) / (nu * sigma**2) * (1 - square) / (1 + square) ** 2)[None]

    def information(self, eta: Floats) -> Floats:
        sigma, nu = self.values
        return (np.ones_like(eta) * (nu + 1) / ((nu + 3) * sigma**2))[None]

    def third_derivative(self, y: Floats, eta: Floats) -> Floats:
        sigma, nu = self.values
        width = sigma * np.sqrt(nu)
        error = (y - eta) / width
        return (2 * (nu + 1) / width**3 * error * (3 - error**2) / (1 + error**2) ** 3)[None, None]

    def envelope(self, y: Floats, eta: Floats) -> Floats:
        """The fourth derivative of log(1 + x^2) is within 12 / (1 + x^2)^2, which grows by under 6.1 e^r over r.

        That serves as long as the width is at least 1, so that x moves no further than eta.
        """
        sigma, nu = self.values
        width = sigma * np.sqrt(nu)
        share = np.minimum(6.1 / (1 + ((y - eta) / width) ** 2) ** 2, 1.0) if width >= 1 else np.ones_like(eta)
        return (6 * (nu + 1) / width**4 * share)[None]

    def start(self, y: Floats) -> Floats:
        return y

    def search_ranges(self, y: Floats, eta: Floats) -> Sequence[tuple[float, float, float]]:
        """If enough rows can be fitted exactly, the likelihood rises for ever as sigma falls."""
        ((_, sd, greatest),) = Gaussian().search_ranges(y, eta)
        return [(1e-6 * sd, sd, greatest), (0.01, 10.0, 1e4)]

    def simulate(self, eta: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        sigma, nu = self.values
        return (eta + sigma * rng.standard_t(nu, eta.shape))[..., 0, :]

    def cdf(self, response: Floats, eta: Floats, weights: Floats) -> Floats:
        sigma, nu = self.values
        return stdtr(nu, (response - eta) / sigma)[..., 0, :]


def _normaliser(sigma: Floats, nu: Floats) -> Floats:
    return betaln(nu / 2, 0.5) + np.log(nu) / 2 + np.log(sigma)


BY_LINK = {"identity": Student()}
