"""The prior of theta as each chain of a Gibbs sampler has it: normal, given the chain's scales if it has any."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bothways.arrays import Floats
from bothways.numerics.scaled_prior import ScaledPrior
from bothways.numerics.scales import accepts

_LOG_REACHES = -2.0, 1.0  # of the move that widens all scales


@dataclass(frozen=True)
class FixedPrior:
    forms: Floats
    """Quadratic in (theta, -1): one for each chain, or here one for all."""

    def part(self, chains: slice) -> Self:
        return self

    def hyperparameters(self, chains: int) -> Floats:
        return np.zeros((chains, 0))

    def log_density(self, log_sigma: Floats) -> Floats | float:
        """Of the scales, at (candidate, chain)."""
        return 0.0

    def widen(self, data: Floats, log_sigma: Floats) -> None:
        """Moves all scales together, with theta integrated out of the data's form. It must then be drawn afresh."""

    def update(self, theta: Floats, log_sigma: Floats) -> None:
        """Draws the scales."""


@dataclass(frozen=True)
class MovingPrior(FixedPrior):
    """Its arrays change in place, so a `part` changes the whole."""

    prior: ScaledPrior
    state: Floats
    rng: np.random.Generator

    @classmethod
    def start(cls, prior: ScaledPrior, chains: int, rng: np.random.Generator) -> Self:
        state = prior.scales.start(chains, rng)
        return cls(prior.form(state), prior, state, rng)

    def part(self, chains: slice) -> Self:
        return replace(self, forms=self.forms[chains], state=self.state[chains])

    def hyperparameters(self, chains: int) -> Floats:
        return self.state[:, len(self.prior.scales.rows) :]

    def log_density(self, log_sigma: Floats) -> Floats:
        return np.array([self.prior.scales.log_density(self.state, own) for own in log_sigma])

    def widen(self, data: Floats, log_sigma: Floats) -> None:
        chains = len(self.state)
        wider = self.prior.scales.widened(
            self.state, self.rng.normal(0, np.exp(self.rng.uniform(*_LOG_REACHES)), chains)
        )
        before, after = (self.prior.integrated(data, log_sigma, state)[0] for state in (self.state, wider))
        self._take(np.where(accepts(after - before, self.rng)[:, None], wider, self.state))

    def update(self, theta: Floats, log_sigma: Floats) -> None:
        self._take(self.prior.updated(self.state, theta, log_sigma, self.rng))

    def _take(self, state: Floats) -> None:
        self.state[:], self.forms[:] = state, self.prior.form(state)
