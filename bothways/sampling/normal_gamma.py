"""Gibbs sampling for independent normal coordinates that share one unknown precision.

The model: target_j ~ N(gain_j theta_j, 1/phi) and theta_j ~ N(pull_j / prior_j, 1/prior_j), where phi has
the remaining density phi^(shape - 1) exp(-rate phi). A step costs O(k), for all chains in one array.
"""

from dataclasses import dataclass

import numpy as np

from bothways.arrays import Floats

_GRID_POINTS = 1024
_NEGLIGIBLE_LOG_DENSITY = 30.0


@dataclass(frozen=True)
class DiagonalModel:
    gain: Floats
    target: Floats
    prior: Floats
    """Precisions; zero where flat."""
    pull: Floats
    shape: float
    rate: float

    def conditional(self, phi: Floats) -> tuple[Floats, Floats]:
        """The mean and precision of theta given each phi."""
        # Each coordinate's values lie together in memory, which is much faster when there are few coordinates.
        precision = self.prior + np.outer(self.gain**2, phi).T
        return (self.pull + np.outer(self.gain * self.target, phi).T) / precision, precision

    def log_marginal(self, log_phi: Floats) -> Floats:
        """The density of log phi with theta integrated out, up to a constant."""
        phi = np.exp(log_phi)
        mean, precision = self.conditional(phi)
        prior_mean = self.pull / np.where(self.prior > 0, self.prior, 1.0)
        misfit = phi[:, None] * (self.target - self.gain * mean) ** 2 + self.prior * (mean - prior_mean) ** 2
        return self.shape * log_phi - self.rate * phi - 0.5 * (misfit + np.log(precision)).sum(axis=1)


class GibbsKernel:
    """States are theta, then phi."""

    name = "Gibbs sampler"
    warmup = 50
    stride = 128
    default_cap = 2_000_000
    acceptance = None
    divergences = None

    def __init__(self, model: DiagonalModel, ess: int, rng: np.random.Generator, frugal: bool) -> None:
        self.model, self.rng, self.dimension = model, rng, len(model.gain) + 1
        self.chains = min(max(ess // 125, 32), 512)  # a step takes much the same time for few chains as for many
        # In a small model further draws cost next to nothing, and buy digits. In a wide one they cost diagnostics.
        self.draws_per_ess = 1.4 if frugal else min(max(100 / self.dimension, 1.4), 5.0)
        self.grid = _Grid(model)
        self.phi = np.exp(self.grid.draw(self.chains, rng))
        self.advance(self.warmup)

    def advance(self, steps: int) -> Floats:
        model = self.model
        states = self.rng.standard_normal((steps, self.dimension, self.chains)).mT
        gammas = self.rng.standard_gamma(model.shape, (steps, self.chains))
        for state, gamma in zip(states, gammas, strict=True):
            if self.grid.multimodal:
                self._jump()
            mean, precision = model.conditional(self.phi)
            state[:, :-1] = theta = mean + state[:, :-1] / np.sqrt(precision)
            residual = model.target - model.gain * theta
            state[:, -1] = self.phi = gamma / (model.rate + 0.5 * np.einsum("cj,cj->c", residual, residual))
        return states

    def _jump(self) -> None:
        """A prior at odds with the data gives two modes, between which plain Gibbs steps never cross."""
        both = np.log(self.phi), self.grid.draw(self.chains, self.rng)
        current, proposed = (self.model.log_marginal(x) - self.grid.log_density(x) for x in both)
        accepted = np.log(self.rng.random(self.chains)) < proposed - current
        self.phi = np.where(accepted, np.exp(both[1]), self.phi)


class _Grid:
    """A step-function approximation to the marginal of log phi, for starting points and jumps."""

    def __init__(self, model: DiagonalModel) -> None:
        # Modes lie between the precision that fits the data and the one that fits the prior.
        fitted_by_prior = model.gain * model.pull / np.where(model.prior > 0, model.prior, np.inf)
        widest = model.rate + np.sum((model.target - fitted_by_prior) ** 2)
        widest += np.sum(model.gain**2 / np.where(model.prior > 0, model.prior, np.inf))
        low, high = np.log(model.shape / widest) - 20, np.log(model.shape / model.rate) + 5
        for _ in range(4):
            self.edges = np.linspace(low, high, _GRID_POINTS + 1)
            log_mass = model.log_marginal((self.edges[:-1] + self.edges[1:]) / 2)
            padded = np.r_[-np.inf, log_mass, -np.inf]
            peaks = (log_mass > padded[:-2]) & (log_mass >= padded[2:])
            # Between grid points a narrow mode may rise by up to shape * spacing^2.
            slack = _NEGLIGIBLE_LOG_DENSITY + model.shape * (self.edges[1] - self.edges[0]) ** 2
            relevant = log_mass > log_mass.max() - slack
            first, last = np.flatnonzero(relevant)[[0, -1]]
            low, high = self.edges[max(first - 1, 0)], self.edges[min(last + 2, _GRID_POINTS)]
        self.multimodal = bool(np.sum(peaks & relevant) > 1)
        self.log_mass = log_mass - log_mass.max()
        self.cumulative = np.cumsum(np.exp(self.log_mass))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        cells = np.searchsorted(self.cumulative, rng.random(count) * self.cumulative[-1])
        return self.edges[cells] + rng.random(count) * (self.edges[1] - self.edges[0])

    def log_density(self, log_phi: Floats) -> Floats:
        return np.r_[-np.inf, self.log_mass, -np.inf][np.searchsorted(self.edges, log_phi)]
