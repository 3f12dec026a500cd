"""Gibbs sampling for normal coefficients under the Laplace prior of Park and Casella (2008).

beta_j | sigma, tau_j ~ N(0, sigma^2 tau_j^2), tau_j^2 ~ Exponential(lambda^2 / 2), lambda^2 ~ Gamma(shape, rate).
Two blocks alternate: (sigma, beta) given tau, and (lambda, tau) given sigma and beta.
"""

import numpy as np

from bothways.arrays import Floats
from bothways.numerics.gaussian_block import GaussianBlock


class LaplaceKernel:
    """States are beta, then sigma, then lambda."""

    name = "Gibbs sampler"
    chains = 16
    warmup = 100
    stride = 64
    draws_per_ess = 2.5
    default_cap = 1_000_000
    acceptance = None
    divergences = None

    def __init__(
        self, x: Floats, y: Floats, rss: float, df: float, hyperprior: tuple[float, float], rng: np.random.Generator
    ) -> None:
        """The sum of squares is rss + |y - x beta|^2, on `df` degrees of freedom."""
        self.df, (self.shape, self.rate), self.rng, self.k = df, hyperprior, rng, x.shape[1]
        # Steps away from least squares keep their digits when the fit is nearly exact.
        self.centre = np.linalg.lstsq(x, y, rcond=1e-9)[0]
        columns = np.c_[x, y - x @ self.centre]
        self.gram = columns.T @ columns
        self.gram[-1, -1] += rss
        self.dimension = self.k + 2
        # Chains start around the penalty that the least-squares slopes suggest, in units of sigma.
        typical = min(self.k * np.sqrt(self.gram[-1, -1] / df) / (np.abs(self.centre).sum() or 1e-300), 1.0)
        self.penalty = typical * np.exp(rng.uniform(-2, 1, self.chains))
        self.precisions = np.repeat(self.penalty[:, None] ** 2, self.k, axis=1)
        self.advance(self.warmup)

    def advance(self, steps: int) -> Floats:
        return np.array([self._step() for _ in range(steps)])

    def _step(self) -> Floats:
        gram, diagonal = np.repeat(self.gram[None], self.chains, axis=0), np.arange(self.k)
        gram[:, diagonal, diagonal] += self.precisions
        gram[:, -1, :-1] -= self.precisions * self.centre  # only the lower triangle is read
        gram[:, -1, -1] += self.precisions @ self.centre**2
        block = GaussianBlock(gram)
        sigma = np.sqrt(block.misfit / self.rng.chisquare(self.df, self.chains))
        beta = self.centre + block.draw(sigma, self.rng)
        sizes = np.abs(beta) / sigma[:, None]
        self._update_penalty(sizes.sum(axis=1))
        self.precisions = self.rng.wald(self.penalty[:, None] / sizes, self.penalty[:, None] ** 2)
        return np.c_[beta, sigma, self.penalty]

    def _update_penalty(self, size: Floats) -> None:
        """With tau integrated out the density is lambda^power exp(-size lambda - rate lambda^2).

        The Metropolis proposal is the gamma that replaces the square by its tangent at the mode.
        """
        power = self.k + 2 * self.shape - 1
        mode = 2 * power / (size + np.sqrt(size**2 + 8 * self.rate * power))
        proposed = self.rng.standard_gamma(power + 1, self.chains) / (size + 2 * self.rate * mode)
        loss = self.rate * ((proposed - mode) ** 2 - (self.penalty - mode) ** 2)
        self.penalty = np.where(loss < self.rng.standard_exponential(self.chains), proposed, self.penalty)
