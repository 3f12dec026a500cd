"""A fit's joint uncertainty: an estimate with its covariance, or draws. Either can summarise any Quantity."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtrc, fdtrc, ndtr, stdtr, stdtrit

from bothways.arrays import Floats, Mask, row_norms, triangle
from bothways.design.design import NewRows
from bothways.families import Family
from bothways.inference.quantities import Linear, Quantity, mean_response
from bothways.inference.tabulate import Columns, blanked
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.numerics import diagnostics
from bothways.numerics.studentized_range import range_quantile, range_tail

Paths = Callable[[Floats], tuple[Floats, Floats]]
"""`Parameters.with_partials`, transposed -> each row's mean, and its error's sd over sigma: both (row, case)."""

_CURVE_DRAWS = 4000
_SINGULAR = 1e-11
# Equally spaced normal deviates, for averaging over an estimate's uncertainty.
_NODES = np.linspace(-6, 6, 121)
_NODE_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


class Solution(Protocol):
    @property
    def model(self) -> Model: ...

    @property
    def parameters(self) -> Parameters:
        """The estimate, or the draws."""

    def summarise(self, quantity: Quantity, errors: bool = True) -> Columns:
        """Without `errors`, as for a curve, draws may be thinned and have no Monte Carlo errors."""

    def predict(self, rows: NewRows, errors: bool) -> tuple[Columns, Columns]:
        """The mean, and a new observation, where rows are independent."""

    def forecast(self, paths: Paths, errors: bool) -> tuple[Columns, Columns]:
        """Likewise, for normal errors that carry over from row to row."""


class JointTest(NamedTuple):
    df: int
    chi_squared: float
    den_df: float
    """Where it is finite, the test is an F test."""

    @property
    def f(self) -> float:
        return self.chi_squared / self.df

    @property
    def p_value(self) -> float:
        if np.isinf(self.den_df):
            return float(chdtrc(self.df, self.chi_squared))
        return float(fdtrc(self.df, self.den_df, self.f))


@dataclass(frozen=True)
class Wald:
    """An estimate with a normal or t sampling distribution. A factor of NaN leaves point estimates alone."""

    model: Model
    parameters: Parameters
    factor: Floats
    """The covariance of `Parameters.with_partials` is factor factor'."""
    level: float
    df: float | Callable[[Floats], Floats] = np.inf
    known: Callable[[Floats], Mask] = field(default=lambda rows: np.ones(len(rows), bool))
    """Which linear functions have an estimate at all."""
    least_sd: Floats | None = None
    """As `factor`, for the standard error below which there is only rounding."""
    least_estimate: Floats | None = None
    """Likewise for an estimate. Without a standard error beside it, such noise would pass for a value."""
    for_predictions: Parameters | None = None
    """Where new observations take another estimate of the dispersion than the printed one."""
    auxiliary: Mapping[str, Floats] = field(default_factory=dict)
    """A further row of `factor` for each auxiliary term whose estimate is near normal as it is printed."""

    @property
    def centre(self) -> Floats:
        return self.parameters.coefficients[0]

    def summarise(self, quantity: Quantity, errors: bool = True) -> Columns:
        """By the delta method, which is exact for a linear function."""
        value, gradient, back, rests_on = quantity.tangent(self.centre)
        sd = self.sd(gradient)
        if self.least_estimate is not None:
            value = np.where(~(sd > 0) & (np.abs(value) < row_norms(gradient @ self.least_estimate)), 0.0, value)
        df = np.broadcast_to(self.df(gradient) if callable(self.df) else self.df, len(value))
        columns = t_summary(value, sd, df, self.level)
        if isinstance(quantity, Linear) and quantity.compared is not None:
            for row in np.flatnonzero((quantity.compared > 2) & (sd > 0)).tolist():
                _adjust_by_tukey(columns, row, int(quantity.compared[row]), float(df[row]), self.level)
        if back is not None:
            columns = {name: back(columns[name]) for name in ("estimate", "lower", "upper")}
        known = self.known(gradient)
        for entry, rows in enumerate(rests_on):
            known[entry] &= self.known(rows).all()
        return blanked(columns, ~known)

    def test(self, rows: Floats, gaps: Floats, given: int = 0) -> JointTest | None:
        """Whether linear functions are as supposed, when their estimates miss that by `gaps`. The first `given` are
        taken to be so. There is no test if their covariance is singular, as with fewer clusters than functions.
        """
        if len(rows) > self.factor.shape[1] or not self.known(rows).all():
            return None
        spread = rows @ self.factor[: rows.shape[1]]
        if not np.isfinite(spread).all():
            return None
        root = triangle(spread.T)
        least = _SINGULAR * row_norms(spread)
        if self.least_sd is not None:
            least = np.abs(np.diag(triangle((rows @ self.least_sd).T)))
        if np.any(np.abs(np.diag(root)) <= least):
            return None
        scores = solve_triangular(root, gaps, trans="T")[given:]
        return JointTest(len(scores), float(scores @ scores), self._joint_df(rows, spread))

    def _joint_df(self, rows: Floats, spread: Floats) -> float:
        """Fai and Cornelius (1996): that of the F whose mean is the mean of the independent squared t statistics."""
        if not callable(self.df):
            return float(self.df)
        each = self.df(np.linalg.svd(spread, full_matrices=False)[0].T @ rows)
        if np.ptp(each) < 1e-6:
            return float(each.mean())
        return 2.0 if each.min() <= 2 else float(2 + 1 / np.mean(1 / (each - 2)))

    def sd(self, gradient: Floats) -> Floats:
        """NaN where it is zero up to rounding, since that would claim certainty."""
        sd = row_norms(gradient @ self.factor[: gradient.shape[1]])
        return sd if self.least_sd is None else np.where(sd < row_norms(gradient @ self.least_sd), np.nan, sd)

    def predict(self, rows: NewRows, errors: bool) -> tuple[Columns, Columns]:
        quantity = mean_response(self.model, rows)
        mean = self.summarise(quantity)
        if self.model.normal_errors:
            return mean, self._new_normal(mean["estimate"], self.sd(rows.x), rows.precision**-0.5)
        new = {"estimate": mean["estimate"]}
        if not self.model.design.response.fractional:  # of which only the mean is modelled
            value, gradient, *_ = quantity.tangent(self.centre)
            etas = value + stdtrit(self.df, ndtr(_NODES))[:, None, None] * self.sd(gradient)
            family = self.model.family_at(self.for_predictions or self.parameters, rows)
            family = family.by_outcome(np.zeros((self.model.predictors, 1)))[0]
            weights = np.resize(_weights_of_new(self.model, rows), len(value))
            for end, tail in (("lower", (1 - self.level) / 2), ("upper", (1 + self.level) / 2)):
                new[end] = _mixture_quantile(family, etas, weights, tail, self.model.design.discrete)
        return mean, blanked(new, np.isnan(mean["estimate"]))

    def forecast(self, paths: Paths, errors: bool) -> tuple[Columns, Columns]:
        centre, step = self.parameters.with_partials.T, 1e-4 * self.factor
        mean, spread = (part[:, 0] for part in paths(centre))
        sd = row_norms(paths(centre + step)[0] - paths(centre - step)[0]) / 2e-4
        return t_summary(mean, sd, self.df, self.level), self._new_normal(mean, sd, spread)

    def _new_normal(self, mean: Floats, sd: Floats, spread: Floats) -> Columns:
        return t_summary(mean, np.hypot(sd, self.parameters.further["sigma"] * spread), self.df, self.level)


def t_summary(estimate: Floats, sd: Floats, df: Any, level: float) -> dict[str, Floats]:
    """A standard error of zero gives no interval or test."""
    sd = np.where((sd > 0) & ~np.isnan(estimate), sd, np.nan)
    half = stdtrit(df, (1 + level) / 2) * sd
    p_value = 2 * stdtr(df, -np.abs(estimate) / sd)
    return {"estimate": estimate, "sd": sd, "lower": estimate - half, "upper": estimate + half, "p_value": p_value}


def _adjust_by_tukey(columns: dict[str, Floats], row: int, means: int, df: float, level: float) -> None:
    """Makes one difference's interval and p-value simultaneous over all pairs."""
    estimate, unit = columns["estimate"][row], columns["sd"][row] / np.sqrt(2)
    half = range_quantile(level, means, df) * unit
    columns["lower"][row], columns["upper"][row] = estimate - half, estimate + half
    columns["p_value"][row] = range_tail(abs(estimate) / unit, means, df)


def _weights_of_new(model: Model, rows: NewRows) -> Floats:
    """A new binomial observation is one trial."""
    return np.ones(len(rows.x)) if model.design.discrete else rows.precision


def _mixture_quantile(family: Family, etas: Floats, weights: Floats, probability: float, discrete: bool) -> Floats:
    """The least value at which the distribution function, averaged over the nodes, reaches the probability."""

    def reaches(value: Floats) -> Mask:
        with np.errstate(all="ignore"):
            return _NODE_WEIGHTS @ family.cdf(value, etas, weights) >= probability

    centre = family.mean(etas[len(etas) // 2])[0]
    centre = np.ceil(centre) if discrete else centre
    width = np.where(centre == 0, 1.0, np.abs(centre))
    for _ in range(100):
        below, above = centre - width - discrete, centre + width
        bracketed = reaches(above) & ~reaches(below)
        if np.all(bracketed | ~np.isfinite(etas[0, 0] + centre)):
            break
        width = np.where(bracketed, width, 4 * width)
    for _ in range(200):
        if not np.any(bracketed & (above - below > np.maximum(1e-12 * np.abs(above), discrete))):
            break
        middle = np.ceil((below + above) / 2) if discrete else (below + above) / 2
        enough = reaches(middle)
        below, above = np.where(enough, below, middle), np.where(enough, middle, above)
    return np.where(bracketed, above, np.nan)


class SampledDensity(Protocol):
    """A posterior in the sampler's own coordinates, which is what its marginal likelihood is the integral of."""

    @property
    def cells(self) -> int: ...

    def log_density(self, points: Floats) -> Floats: ...

    def log_constant(self, model: Model) -> float: ...


@dataclass(frozen=True)
class Draws:
    model: Model
    parameters: Parameters
    level: float
    rng: np.random.Generator
    moment_limit: float = np.inf
    """The order from which the coefficients' moments do not exist."""
    density: SampledDensity | None = None
    states: Floats | None = None
    """The draws as points of `density`."""

    def thinned(self, most: int) -> "Draws":
        return replace(self, parameters=self.parameters.thinned(most), states=None)

    def summarise(self, quantity: Quantity, errors: bool = True) -> Columns:
        parameters = self.parameters.thinned((quantity.most_draws or len(self.parameters)) if errors else _CURVE_DRAWS)
        draws = parameters.by_chain(quantity.at(parameters.coefficients))
        columns = summary(draws, self.level, self.moment_limit, errors)
        return columns | diagnostics.convergence(draws) if errors else columns

    def predict(self, rows: NewRows, errors: bool) -> tuple[Columns, Columns]:
        draws = self if errors else self.thinned(_CURVE_DRAWS)
        model, parameters = self.model, draws.parameters
        mean = mean_response(model, rows).at(parameters.coefficients)
        if model.normal_errors:
            return draws.bands(mean, draws.with_noise(mean, rows.precision[:, None] ** -0.5), errors)
        family = model.family_at(parameters, rows)
        response = family.simulate(model.eta(parameters, rows), _weights_of_new(model, rows), self.rng)
        return draws.bands(mean, family.outcomes(response, model.predictors + 1).reshape(len(response), -1).T, errors)

    def forecast(self, paths: Paths, errors: bool) -> tuple[Columns, Columns]:
        draws = self if errors else self.thinned(_CURVE_DRAWS)
        mean, spread = paths(draws.parameters.with_partials.T)
        return draws.bands(mean, draws.with_noise(mean, spread), errors)

    def with_noise(self, mean: Floats, spread: Floats) -> Floats:
        """New normal observations (row, draw). All rows share the noise, which keeps a band smooth."""
        sigma = self.parameters.further["sigma"]
        return mean + spread * (sigma * self.rng.standard_normal(len(sigma)))

    def bands(self, mean: Floats, new: Floats, errors: bool) -> tuple[Columns, Columns]:
        """Both are (row, draw). A new observation has the mean's expectation, which the mean gives with less noise."""
        mean, new = self.parameters.by_chain(mean), self.parameters.by_chain(new)
        centre = blanked(diagnostics.moments(mean, errors), self.moment_limit <= 1)
        return (
            centre | diagnostics.interval(mean, self.level, errors=errors),
            centre | diagnostics.interval(new, self.level, self.model.design.discrete, errors),
        )


def summary(draws: Floats, level: float, moment_limits: Any = np.inf, errors: bool = True) -> dict[str, Floats]:
    """Of draws (quantity, chain, step). A moment that does not exist is NaN."""
    columns = diagnostics.moments(draws, errors) | diagnostics.interval(draws, level, errors=errors)
    for order, names in ((1, ("estimate",)), (2, ("sd", "mcse", "mcse_sd"))):
        columns |= blanked({name: columns[name] for name in names if name in columns}, moment_limits <= order)
    return columns
