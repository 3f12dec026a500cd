"""Values of a model's parameters, and the distribution that they give each observation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bothways.arrays import Floats
from bothways.assessment.criticism.observations import Observations
from bothways.assessment.criticism.unavailable import UnavailableError
from bothways.data.design import Design
from bothways.families import Dispersed, Family, Poisson, family_of
from bothways.inference import autoregression
from bothways.records import Fit

CELLS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Parameters:
    """One row for each draw: all chains' first step, then their second, and so on. An estimate is a single row."""

    design: Design
    values: Floats
    """The working coefficients, and then any autoregressive parameters."""
    auxiliary: Floats
    chains: int = 1

    @classmethod
    def drawn(cls, design: Design, fit: Fit) -> Self:
        values = getattr(fit.solution, "draws", fit.solution).values
        auxiliary = fit.draws[len(design.names) * len(design.outcomes) :]
        count = values[0].size
        return cls(design, values.T.reshape(count, -1), auxiliary.T.reshape(count, -1), values.shape[1])

    @classmethod
    def estimated(cls, design: Design, fit: Fit) -> Self:
        auxiliary = np.array([[e.estimate for e in fit.estimates if e.role == "auxiliary"]], float)
        return cls(design, fit.solution.centre[None], auxiliary)

    def __len__(self) -> int:
        return len(self.values)

    def part(self, some: slice | np.ndarray) -> Self:
        return replace(self, values=self.values[some], auxiliary=self.auxiliary[some])

    def thinned(self, most: int) -> Self:
        """Evenly spaced steps of every chain; or, if that leaves too few steps to a chain, of the first chains."""
        if len(self) <= most:
            return self
        steps = len(self) // self.chains
        chains = min(self.chains, max(most // min(steps, 25), 1))
        kept = np.linspace(0, steps - 1, min(most // chains, steps)).astype(int)
        return replace(self.part((kept[:, None] * self.chains + np.arange(chains)).ravel()), chains=chains)

    def typical(self) -> Self:
        return replace(self, values=self.values.mean(axis=0)[None], auxiliary=np.median(self.auxiliary, axis=0)[None])

    def by_chain(self, values: Floats) -> Floats:
        """(..., draw) -> (..., chain, step)."""
        return values.reshape(*values.shape[:-1], -1, self.chains).mT

    def eta(self, rows: Observations) -> Floats:
        """(draw, linear predictor, row), without group effects."""
        m, k = len(self.design.outcomes), len(self.design.names)
        return (self.values[:, : m * k].reshape(-1, k) @ rows.x.T + rows.offset).reshape(len(self), m, -1)

    def family(self, axes: int = 2) -> Family:
        """Any dispersion parameter has the draws on its first axis, and `axes` further ones."""
        family = family_of(self.design.family, self.design.link)
        if not isinstance(family, Dispersed):
            return family
        if np.isnan(self.auxiliary).any():  # theta is infinite
            return Poisson()
        return type(family)(self.auxiliary.reshape(-1, *[1] * axes))

    def log_densities(self, rows: Observations) -> Floats:
        """(draw, row), with every constant. With `ar`, each is given the rows before it."""
        if self.design.family == "gaussian":
            return normal_log_density(*self.errors(rows))
        family, flat = self.family(), self.family(axes=1)
        y = family.encode(rows.y, len(self.design.outcomes))
        return (family.log_density(y, self.eta(rows)) + flat.constant(y, rows.weights)) * rows.weights

    def held_out(self, rows: Observations) -> Iterator[Floats]:
        """Log densities whose reciprocals reweight the draws to leave a row out, for a few rows at a time."""
        size = max(CELLS_AT_ONCE // (len(self) * len(self.design.outcomes)), len(self.design.names) // 3, 1)
        return map(self.log_densities, rows.pieces(size))

    def errors(self, rows: Observations) -> tuple[Floats, Floats]:
        """Of a Gaussian response: each error, or with `ar` each innovation, and its sd."""
        errors, sd = rows.y - self.eta(rows)[:, 0], self.auxiliary[:, :1] / np.sqrt(rows.weights)
        if not self.design.ar:
            return errors, sd
        taps, spreads = self.filter()
        reach = np.minimum(rows.index, self.design.ar)
        for lag, earlier in enumerate(rows.lagged):
            errors -= taps[:, reach, lag] * (earlier.y - self.eta(earlier)[:, 0])
        return errors, sd * spreads[:, reach]

    def filter(self) -> tuple[Floats, Floats]:
        """For a row with t = 0..P rows before it: their weights (draw, t, lag), and its sd over sigma (draw, t)."""
        order = self.design.ar
        points = self.values[:, -order:]
        taps = [
            np.pad(weights, ((0, 0), (0, order - t))) for t, weights in enumerate(autoregression.predictors(points))
        ]
        return np.stack(taps, axis=1), np.exp(np.pad(autoregression.log_variances(points), ((0, 0), (0, 1))) / 2)

    def replicate(self, rows: Observations, rng: np.random.Generator) -> Floats:
        """(draw, row): a new response, coded as the observed one."""
        if self.design.family == "gaussian":
            return self.eta(rows)[:, 0] + self._noise(rows, rng)
        mean = self.family().mean(self.eta(rows))
        if self.design.family == "multinomial":
            return np.sum(np.cumsum(mean[:, :-1], axis=1) < rng.random((len(self), 1, len(rows))), axis=1)
        if self.design.response.trials:
            return rng.binomial(np.round(rows.weights).astype(np.int64), mean[:, 0]) / rows.weights
        return self.family().simulate(mean, rng)[:, 0]

    def _noise(self, rows: Observations, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((len(self), len(rows))) * self.auxiliary[:, :1] / np.sqrt(rows.weights)
        if not self.design.ar:
            return noise
        if not rows.complete:
            raise UnavailableError("the series is too long to replicate")
        taps, spreads = self.filter()
        for time in range(len(rows)):
            reach = min(time, self.design.ar)
            past = noise[:, time - reach : time][:, ::-1]
            noise[:, time] = noise[:, time] * spreads[:, reach] + np.vecdot(taps[:, reach, :reach], past)
        return noise


def normal_log_density(errors: Floats, sd: Floats) -> Floats:
    return -((errors / sd) ** 2 + np.log(2 * np.pi)) / 2 - np.log(sd)
