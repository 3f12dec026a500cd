"""Gibbs samplers for normal coefficients under a normal or a Laplace prior, and quadrature for the first of these."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, softmax

from bothways.arrays import Floats
from bothways.numerics.gaussian_block import GaussianBlock

_GRID_POINTS = 1024
_NEGLIGIBLE_ON_GRID, _NEGLIGIBLE = 30.0, 40.0  # falls in log density, for jumps and for quadrature
_SEARCH_POINTS = 200
_MOST_FILLED = 2000


@dataclass(frozen=True)
class DiagonalModel:
    """target_j ~ N(gain_j theta_j, 1/phi) and theta_j ~ N(weighted_mean_j / prior_j, 1/prior_j), all independent.

    The precision phi has the remaining density phi^(shape - 1) exp(-rate phi). A Gibbs step costs O(k).
    """

    gain: Floats
    target: Floats
    prior: Floats
    """Precisions; zero where flat."""
    weighted_mean: Floats
    shape: float
    rate: float

    def conditional(self, phi: Floats) -> tuple[Floats, Floats]:
        """The mean and precision of theta given each phi."""
        # Each coordinate's values lie together in memory, which is much faster when there are few coordinates.
        precision = self.prior + np.outer(self.gain**2, phi).T
        return (self.weighted_mean + np.outer(self.gain * self.target, phi).T) / precision, precision

    def log_marginal(self, log_phi: Floats) -> Floats:
        """The density of log phi with theta integrated out, up to a constant."""
        phi = np.exp(log_phi)
        mean, precision = self.conditional(phi)
        prior_mean = self.weighted_mean / np.where(self.prior > 0, self.prior, 1.0)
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
        proposed = self.grid.draw(self.chains, self.rng)
        old, new = (self.model.log_marginal(x) - self.grid.log_density(x) for x in (np.log(self.phi), proposed))
        accepted = np.log(self.rng.random(self.chains)) < new - old
        self.phi = np.where(accepted, np.exp(proposed), self.phi)


class _Grid:
    """A step-function approximation to the marginal of log phi, for starting points and jumps."""

    def __init__(self, model: DiagonalModel) -> None:
        # Modes lie between the precision that fits the data and the one that fits the prior.
        precision = np.where(model.prior > 0, model.prior, np.inf)
        fitted_by_prior = model.gain * model.weighted_mean / precision
        widest = model.rate + np.sum((model.target - fitted_by_prior) ** 2) + np.sum(model.gain**2 / precision)
        low, high = np.log(model.shape / widest) - 20, np.log(model.shape / model.rate) + 5
        for _ in range(4):
            self.edges = np.linspace(low, high, _GRID_POINTS + 1)
            log_mass = model.log_marginal((self.edges[:-1] + self.edges[1:]) / 2)
            padded = np.r_[-np.inf, log_mass, -np.inf]
            peaks = (log_mass > padded[:-2]) & (log_mass >= padded[2:])
            # Between grid points a narrow mode may rise by up to shape * spacing^2.
            slack = _NEGLIGIBLE_ON_GRID + model.shape * (self.edges[1] - self.edges[0]) ** 2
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


@dataclass(frozen=True)
class Mixture:
    """The coefficients origin + axes theta, for the model's theta."""

    model: DiagonalModel
    axes: Floats
    origin: Floats

    @property
    def spacing(self) -> float:
        """Under half the narrowest sd that log phi can have, where the trapezoid rule is exact to rounding."""
        return min(0.4 / np.sqrt(self.model.shape), 0.2)

    @cached_property
    def nodes(self) -> Floats:
        return self._support(self.model.log_marginal)

    def given(self, log_phi: Floats, which: slice = slice(None)) -> tuple[Floats, Floats]:
        """Means less the origin, and variances: both (node, coefficient)."""
        mean, precision = self.model.conditional(np.exp(log_phi))
        return mean @ self.axes[which].T, (1 / precision) @ self.axes[which].T ** 2

    def summary(self, level: float) -> tuple[Floats, Floats]:
        """Each posterior mean, and the width of its interval."""
        weights = softmax(self.model.log_marginal(self.nodes))
        kept = weights > np.exp(-2 * _NEGLIGIBLE)  # drops the valley between two modes
        weights, (means, variances) = weights[kept], self.given(self.nodes[kept])
        centre, tail = weights @ means, (1 - level) / 2
        lower, upper = (_quantile(weights, means - centre, np.sqrt(variances), p) for p in (tail, 1 - tail))
        return self.origin + centre, upper - lower

    def tipping_point(self, index: int, side: float, level: float) -> float | None:
        """The sd of the N(0, sd^2) factor under which the interval reaches zero. `side` is the interval's sign."""

        def moments(log_phi: Floats) -> tuple[Floats, Floats, Floats]:
            mean, variance = self.given(log_phi, slice(index, index + 1))
            return self.model.log_marginal(log_phi), side * (mean[:, 0] + self.origin[index]), variance[:, 0]

        def tilted(log_mass: Floats, mean: Floats, variance: Floats, sceptic: float) -> Floats:
            return log_mass - (mean**2 / (variance + sceptic) + np.log(variance + sceptic)) / 2

        # Holding the coefficient at zero raises sigma, so the nodes must cover that posterior too.
        at_zero = self._support(lambda log_phi: tilted(*moments(log_phi), 0.0))
        log_mass, mean, variance = moments(self._joined(self.nodes, at_zero))

        def excess(log_sd: float) -> float:
            sceptic = np.exp(2 * log_sd)
            beyond = ndtr(-mean * np.sqrt(sceptic / (variance * (variance + sceptic))))
            return float(softmax(tilted(log_mass, mean, variance, sceptic)) @ beyond - (1 - level) / 2)

        low, high = np.log(np.min(variance / np.abs(mean))) - 8, np.log(np.max(np.abs(mean) + variance**0.5)) + 8
        return float(np.exp(brentq(excess, low, high, xtol=1e-10))) if excess(low) > 0 > excess(high) else None

    def _support(self, log_density: Callable[[Floats], Floats]) -> Floats:
        """The multiples of the spacing at which a density of log phi is not negligible."""
        high = np.log(self.model.shape / self.model.rate) + 6
        low = high - 200
        for _ in range(6):
            grid, step = np.linspace(low, high, _SEARCH_POINTS, retstep=True)
            values = log_density(grid)
            # Between grid points a narrow mode may rise by up to shape * step^2.
            kept = grid[values >= np.nanmax(values) - _NEGLIGIBLE - self.model.shape * step**2]
            low, high = kept[0] - step, kept[-1] + step
            if step < 2 * self.spacing:
                break
        return np.arange(np.floor(low / self.spacing), np.ceil(high / self.spacing) + 1) * self.spacing

    def _joined(self, one: Floats, other: Floats) -> Floats:
        steps = np.unique(np.round(np.r_[one, other] / self.spacing))
        return (np.arange(steps[0], steps[-1] + 1) if np.ptp(steps) < _MOST_FILLED else steps) * self.spacing


def student_mixture(centre: float, spread: float, a: float, b: float) -> Mixture:
    """centre + sigma * spread * normal, with b / sigma^2 chi-squared on a degrees of freedom."""
    model = DiagonalModel(np.ones(1), np.zeros(1), np.zeros(1), np.zeros(1), (a + 1) / 2, b / 2)
    return Mixture(model, np.array([[spread]]), np.array([centre]))


def _quantile(weights: Floats, means: Floats, sds: Floats, probability: float) -> Floats:
    """Newton's method, which bisects when it would leave the bracket that the components' own quantiles give."""
    own = means + sds * ndtri(probability)
    low, high, at = own.min(axis=0), own.max(axis=0), weights @ own
    for _ in range(200):
        standard = (at - means) / sds
        miss = weights @ ndtr(standard) - probability
        if np.abs(miss).max() < 1e-13:
            break
        low, high = np.where(miss < 0, at, low), np.where(miss < 0, high, at)
        at = at - miss * np.sqrt(2 * np.pi) / (weights @ (np.exp(-(standard**2) / 2) / sds))
        at = np.where((at >= low) & (at <= high), at, (low + high) / 2)
    return at


class LaplaceKernel:
    """Park and Casella (2008): beta_j ~ N(0, sigma^2 tau_j^2), tau_j^2 ~ Exponential(lambda^2 / 2), lambda^2 ~ Gamma.

    It draws (sigma, beta) given tau, and (lambda, tau) given those. States are beta, then sigma, then lambda.
    """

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
