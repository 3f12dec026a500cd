"""Priors that are normal given their scales, and the sampling of those scales given the coefficients.

Coefficients are standardised (chain, row). A state (chain, width) has the log of each mixed row's local precision, and
then the logs of any hyperparameters.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bothways.arrays import Floats, Integers

_WALK = 2.4  # sds, the best step of a random walk in one dimension


class Scales(Protocol):
    @property
    def rows(self) -> Integers:
        """Those whose variance is random. The others are standard normals."""

    def start(self, chains: int, rng: np.random.Generator) -> Floats: ...

    def precisions(self, state: Floats) -> Floats:
        """Of the `rows`."""

    def drawn_precisions(self, units: Floats, rng: np.random.Generator) -> Floats:
        """From the prior, once for each unit of the noise."""

    def log_density(self, state: Floats, log_unit: Floats | float) -> Floats:
        """The prior of a state. `log_unit` is that of the noise, where the prior's own scale is a multiple of it."""

    def widened(self, state: Floats, log_factor: Floats) -> Floats:
        """With every scale multiplied by one factor for each chain. The change has a Jacobian of 1."""

    def updated(self, state: Floats, values: Floats, log_unit: Floats | float, rng: np.random.Generator) -> Floats:
        """A step that keeps the distribution of the state given the `rows`' values."""


def accepts(gain: Floats, rng: np.random.Generator) -> np.ndarray:
    """Metropolis's rule, under which NaN is a rejection."""
    return gain > -rng.standard_exponential(gain.shape)


@dataclass(frozen=True)
class StudentScales:
    """Each precision is Gamma(df / 2, df / 2)."""

    rows: Integers
    dfs: Floats

    def start(self, chains: int, rng: np.random.Generator) -> Floats:
        """From the prior's own width to far more, so that R-hat shows a mode near the prior and one near the data."""
        return -rng.uniform(0, 10, (chains, len(self.rows)))

    def precisions(self, state: Floats) -> Floats:
        return np.exp(state)

    def drawn_precisions(self, units: Floats, rng: np.random.Generator) -> Floats:
        return rng.chisquare(self.dfs, (len(units), len(self.dfs))) / self.dfs

    def log_density(self, state: Floats, log_unit: Floats | float) -> Floats:
        return (state - np.exp(state)) @ self.dfs / 2

    def widened(self, state: Floats, log_factor: Floats) -> Floats:
        return state - 2 * log_factor[:, None]

    def updated(self, state: Floats, values: Floats, log_unit: Floats | float, rng: np.random.Generator) -> Floats:
        return np.log(rng.chisquare(self.dfs + 1, values.shape) / (self.dfs + values**2))


@dataclass(frozen=True)
class HorseshoeScales:
    """Piironen and Vehtari (2017): a precision is 1 / (tau lambda)^2 + 1 / c^2. The hyperparameters are tau and c.

    Each lambda is a standard half-Cauchy, and so is tau over `global_scale`. 1 / c^2 is Gamma(df / 2, df / 2).
    """

    rows: Integers
    global_scale: float
    slab_df: float

    def start(self, chains: int, rng: np.random.Generator) -> Floats:
        log_tau = rng.uniform(-4, 0, (chains, 1))
        local = rng.normal(-2 * log_tau, 1.0, (chains, len(self.rows)))
        return np.hstack([local, log_tau, rng.normal(0, 0.3, (chains, 1))])

    def precisions(self, state: Floats) -> Floats:
        return np.exp(state[:, :-2]) + np.exp(-2 * state[:, -1:])

    def drawn_precisions(self, units: Floats, rng: np.random.Generator) -> Floats:
        taus = self.global_scale * units * rng.standard_cauchy(len(units))
        local = (taus[:, None] * rng.standard_cauchy((len(units), len(self.rows)))) ** -2
        return local + rng.chisquare(self.slab_df, (len(units), 1)) / self.slab_df

    def log_density(self, state: Floats, log_unit: Floats | float) -> Floats:
        log_lambdas = -state[:, :-2] / 2 - state[:, -2:-1]
        hyperprior = self.log_global_prior(state[:, -2], log_unit) + self._log_slab_prior(state[:, -1])
        return _log_half_cauchy(log_lambdas).sum(axis=1) + hyperprior

    def widened(self, state: Floats, log_factor: Floats) -> Floats:
        moved = state.copy()
        moved[:, :-2] -= 2 * log_factor[:, None]
        moved[:, -2:] += log_factor[:, None]
        return moved

    def updated(self, state: Floats, values: Floats, log_unit: Floats | float, rng: np.random.Generator) -> Floats:
        squares, log_tau, log_slab = values**2, state[:, -2], state[:, -1]
        local = _local_precisions(np.exp(state[:, :-2]), squares, np.exp(2 * log_tau), np.exp(-2 * log_slab), rng)
        moved = np.empty_like(state)
        moved[:, :-2] = np.log(local)
        count, steps = len(self.rows), rng.standard_normal((2, len(state)))

        taus = np.array([log_tau, log_tau + steps[0] * _WALK * (2 / (count + 1)) ** 0.5])
        fits = count * taus - np.log1p(np.exp(2 * taus)[..., None] * local).sum(axis=2)
        fits += self.log_global_prior(taus, log_unit)
        moved[:, -2] = np.where(accepts(fits[1] - fits[0], rng), taus[1], log_tau)

        slabs = np.array([log_slab, log_slab + steps[1] * _WALK * (2 * self.slab_df) ** -0.5])
        floors = np.exp(-2 * slabs)
        fits = (np.log(local + floors[..., None]).sum(axis=2) - floors * squares.sum(axis=1)) / 2
        fits += self._log_slab_prior(slabs)
        moved[:, -1] = np.where(accepts(fits[1] - fits[0], rng), slabs[1], log_slab)
        return moved

    def log_global_prior(self, log_tau: Floats, log_unit: Floats | float) -> Floats:
        return _log_half_cauchy(log_tau - log_unit - np.log(self.global_scale))

    def _log_slab_prior(self, log_slab: Floats) -> Floats:
        return -self.slab_df * (log_slab + np.exp(-2 * log_slab) / 2)


def _log_half_cauchy(logs: Floats) -> Floats:
    """The density of its logarithm, up to a constant."""
    return -np.log(np.cosh(logs))


def _local_precisions(old: Floats, squares: Floats, tau2: Floats, floor: Floats, rng: np.random.Generator) -> Floats:
    """Each e has the density sqrt(1 + floor / e) exp(-e squares / 2) / (1 + tau2 e).

    An exponential auxiliary variable removes the denominator (Makalic and Schmidt, 2016). With 1 + sqrt(floor / e) for
    the root, the rest is a mixture of two gammas: a proposal whose weights lie between 0.7 and 1.
    """
    tau2, floor = tau2[:, None], floor[:, None]
    rate = squares / 2 + rng.standard_exponential(old.shape) / (1 / tau2 + old)
    is_whole = rng.random(old.shape) * (1 + np.sqrt(np.pi * floor * rate)) < 1
    new = np.where(is_whole, rng.standard_exponential(old.shape), rng.standard_normal(old.shape) ** 2 / 2) / rate

    def weight(local: Floats) -> Floats:
        return np.sqrt(local + floor) / (np.sqrt(local) + np.sqrt(floor))

    return np.where(rng.random(old.shape) * weight(old) < weight(new), new, old)
