"""A fit's joint uncertainty about the working coefficients, from which derived quantities and forecasts follow."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from scipy.special import stdtr, stdtrit

from bothways.arrays import Floats, Integers, Mask, row_norms
from bothways.inference.tabulate import Columns, blanked
from bothways.inference.tukey import range_quantile, range_tail
from bothways.sampling import diagnostics

Paths = Callable[[Floats], tuple[Floats, Floats]]
"""Parameters (parameter, case) -> each row's mean, and the sd of its error in units of sigma: both (row, case)."""


class Solution(Protocol):
    """Its parameters are the working coefficients, and then any that forecasts need."""

    @property
    def centre(self) -> Floats: ...

    def linear(self, rows: Floats, means: Integers | None = None) -> Columns:
        """`means` says for each difference how many means are compared, for Tukey's adjustment."""

    def forecast(self, paths: Paths, errors: bool) -> tuple[Columns, Columns]: ...


@dataclass(frozen=True)
class Wald:
    """An estimate with a normal or t sampling distribution. A factor of NaN leaves point estimates alone."""

    centre: Floats
    factor: Floats
    """The covariance is factor factor'."""
    level: float
    df: float | Callable[[Floats], Floats] = np.inf
    sigma: float = np.nan
    known: Callable[[Floats], Mask] = field(default=lambda rows: np.ones(len(rows), bool))
    """Which linear functions have an estimate at all."""
    rounding: Floats | None = None
    """As `factor`, for the standard error below which there is only rounding."""
    negligible: Floats | None = None
    """As `factor`, for the estimate below which there is only rounding."""

    def summary(self, estimates: Floats, gradients: Floats, df: Any) -> dict[str, Floats]:
        """Without a standard error beside it, rounding noise would pass for a value, so it becomes zero."""
        sd = self.sd(gradients)
        if self.negligible is not None:
            floor = row_norms(gradients @ self.negligible[: gradients.shape[-1]])
            estimates = np.where(~(sd > 0) & (np.abs(estimates) < floor), 0.0, estimates)
        return t_summary(estimates, sd, df, self.level)

    def sd(self, gradients: Floats) -> Floats:
        """NaN where it is zero up to rounding, since that would claim certainty."""
        size = gradients.shape[-1]
        sd = row_norms(gradients @ self.factor[:size])
        floor = 0.0 if self.rounding is None else row_norms(gradients @ self.rounding[:size])
        return np.where(sd < floor, np.nan, sd)

    def linear(self, rows: Floats, means: Integers | None = None) -> Columns:
        size = rows.shape[1]
        df = self.df(rows) if callable(self.df) else self.df
        columns = self.summary(rows @ self.centre[:size], rows, df)
        for row, count in enumerate([] if means is None else means.tolist()):
            if count > 2 and columns["sd"][row] > 0:
                _tukey(columns, row, count, float(np.broadcast_to(df, len(rows))[row]), self.level)
        return blanked(columns, ~self.known(rows))

    def predict(self, x: Floats, offset: Floats, precision: Floats) -> tuple[Columns, Columns]:
        """For a Gaussian response."""
        fitted = self.summary(x @ self.centre + offset, x, np.inf)
        mean, new = self._bands(fitted["estimate"], self.sd(x), precision**-0.5)
        return blanked(mean, ~self.known(x)), blanked(new, ~self.known(x))

    def forecast(self, paths: Paths, errors: bool) -> tuple[Columns, Columns]:
        """Parameter uncertainty enters by the delta method."""
        step = 1e-4 * self.factor
        mean, spread = paths(self.centre[:, None])
        slopes = (paths(self.centre[:, None] + step)[0] - paths(self.centre[:, None] - step)[0]) / 2e-4
        return self._bands(mean[:, 0], row_norms(slopes), spread[:, 0])

    def _bands(self, mean: Floats, sd: Floats, spread: Floats) -> tuple[Columns, Columns]:
        total = np.hypot(sd, self.sigma * spread)
        return t_summary(mean, sd, self.df, self.level), t_summary(mean, total, self.df, self.level)


def t_summary(estimate: Floats, sd: Floats, df: Any, level: float) -> dict[str, Floats]:
    """A standard error of zero gives no interval or test."""
    sd = np.where(sd > 0, sd, np.nan)
    half = stdtrit(df, (1 + level) / 2) * sd
    p_value = 2 * stdtr(df, -np.abs(estimate) / sd)
    return {"estimate": estimate, "sd": sd, "lower": estimate - half, "upper": estimate + half, "p_value": p_value}


def _tukey(columns: dict[str, Floats], row: int, means: int, df: float, level: float) -> None:
    """Makes one difference's interval and p-value simultaneous over all pairs."""
    estimate, unit = columns["estimate"][row], columns["sd"][row] / np.sqrt(2)
    half = range_quantile(level, means, df) * unit
    columns["lower"][row], columns["upper"][row] = estimate - half, estimate + half
    columns["p_value"][row] = range_tail(abs(estimate) / unit, means, df)


@dataclass(frozen=True)
class Draws:
    values: Floats
    """(parameter, chain, step)."""
    sigma: Floats | None
    level: float
    rng: np.random.Generator
    moment_limit: float = np.inf
    """The order from which the coefficients' moments do not exist."""

    @property
    def centre(self) -> Floats:
        return self.values.mean(axis=(1, 2))

    def linear(self, rows: Floats, means: Integers | None = None) -> Columns:
        draws = np.tensordot(rows, self.values[: rows.shape[1]], 1)
        return summary(draws, self.level, self.moment_limit) | diagnostics.convergence(draws)

    def forecast(self, paths: Paths, errors: bool) -> tuple[Columns, Columns]:
        assert self.sigma is not None
        mean, spread = (
            part.reshape(-1, *self.sigma.shape) for part in paths(self.values.reshape(len(self.values), -1))
        )
        return self.bands(mean, self.with_noise(mean, spread), errors)

    def with_noise(self, mean: Floats, spread: Floats) -> Floats:
        """New Gaussian observations. All rows share the noise, which keeps a band smooth."""
        assert self.sigma is not None
        return mean + spread * (self.sigma * self.rng.standard_normal(self.sigma.shape))

    def bands(self, mean: Floats, new: Floats, errors: bool, discrete: bool = False) -> tuple[Columns, Columns]:
        # A new observation has the mean's expectation, which the mean's draws give with less noise.
        centre = blanked(diagnostics.moments(mean, errors), self.moment_limit <= 1)
        return (
            centre | diagnostics.interval(mean, self.level, errors=errors),
            centre | diagnostics.interval(new, self.level, discrete, errors),
        )


def summary(draws: Floats, level: float, moment_limits: Any = np.inf, errors: bool = True) -> dict[str, Floats]:
    columns = diagnostics.moments(draws, errors) | diagnostics.interval(draws, level, errors=errors)
    for order, names in ((1, ("estimate",)), (2, ("sd", "mcse", "mcse_sd"))):
        columns |= blanked({name: columns[name] for name in names if name in columns}, moment_limits <= order)
    return columns
