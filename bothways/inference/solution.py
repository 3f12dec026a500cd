"""A fit's joint uncertainty: an estimate with its covariance, or draws. Either can summarise any Quantity."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtrc, fdtrc, ndtr, ndtri, stdtr, stdtrit

from bothways.arrays import Floats, Mask, row_norms, triangle
from bothways.design.design import NO_GROUP, NewRows
from bothways.families.binomial import Logit
from bothways.inference.predictive import NODES, mixture_quantile, unknown_variances, weights_of_new
from bothways.inference.quantities import Linear, MeanResponse, Quantity, mean_response
from bothways.inference.sandwich import Robust
from bothways.inference.tabulate import Columns, blanked
from bothways.model.means import Means, known_shift
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.numerics import diagnostics
from bothways.numerics.studentized_range import range_quantile, range_tail
from bothways.products import product

Paths = Callable[[Floats], tuple[Floats, Floats]]
"""`Parameters.with_partials`, transposed -> each row's mean, and its error's sd over sigma: both (row, case)."""

_CURVE_DRAWS = 4000
_AVERAGED_CURVE_DRAWS = 2000
_QUANTILES = 401
_SINGULAR = 1e-11
_NUDGE = 1e-4


class Solution(Protocol):
    @property
    def model(self) -> Model: ...

    @property
    def parameters(self) -> Parameters:
        """The estimate, or the draws."""

    def summarise(self, quantity: Quantity, errors: bool = True) -> Columns:
        """Without `errors`, as for a curve, draws may be thinned and have no Monte Carlo errors."""

    def predict(self, rows: NewRows, errors: bool) -> tuple[Columns, ...]:
        """The mean, a new observation and, if it is not the mean, that of a typical group."""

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
class Rest:
    """How the parameters beside the coefficients vary, in whatever coordinates a fit has them."""

    unpack: Callable[[Floats], Parameters]
    point: Floats
    factor: Floats
    """The covariance of `point` is factor factor'. The columns are those of `Wald.factor`."""

    @cached_property
    def nudges(self) -> list[tuple[Parameters, Parameters, Floats]]:
        """A step down and up each coordinate that moves them, and its row of `factor` over the distance between."""
        found = []
        for index, row in enumerate(self.factor):
            step = np.zeros(len(self.point))
            step[index] = _NUDGE * np.fmin(np.linalg.norm(row), 1.0)
            pair = self.unpack(np.array([self.point - step, self.point + step]))
            if any(np.any(values[0] != values[1]) for values in (*pair.further.values(), *pair.factors)):
                found.append((pair.part(slice(1)), pair.part(slice(1, 2)), row / (2 * step[index])))
        return found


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
    rest: Rest | None = None
    """Without it, the parameters beside the coefficients count as known."""
    eta_variance: Callable[[NewRows], Floats] | None = None
    """With group terms: that of each row's fixed terms plus the effects of its known groups."""
    robust: Robust | None = None
    """Where `factor` is a sandwich's."""

    @property
    def centre(self) -> Floats:
        return self.parameters.coefficients[0]

    def summarise(self, quantity: Quantity, errors: bool = True) -> Columns:
        """By the delta method, which is exact for a linear function."""
        value, gradient, back, rests_on = quantity.tangent(self.parameters)
        sd = self.sd(gradient, self.through_rest(quantity, own_scale=back is None))
        if self.least_estimate is not None and not np.all(sd > 0):
            value = np.where(~(sd > 0) & (np.abs(value) < row_norms(gradient @ self.least_estimate)), 0.0, value)
        stretch, df = self.t_reference(gradient, len(value))
        columns = t_summary(value, stretch * sd, df, self.level)
        if isinstance(quantity, Linear) and quantity.compared is not None:
            for row in np.flatnonzero((quantity.compared > 2) & (sd > 0) & (df > 0)).tolist():
                adjust_by_tukey(columns, row, int(quantity.compared[row]), float(df[row]), self.level)
        columns["sd"] = np.where(np.isnan(columns["sd"]), np.nan, sd)
        if back is not None:
            columns = {name: back(columns[name]) for name in ("estimate", "lower", "upper")}
        known = self.known(gradient)
        for entry, rows in enumerate(rests_on):
            known[entry] &= self.known(rows).all()
        return blanked(columns, ~known)

    def t_reference(self, gradient: Floats, count: int) -> tuple[Floats, Floats]:
        """For each function: what its standard error is multiplied by to give a t statistic, and that t's df."""
        if self.robust is None or self.robust.few_clusters is None or not count:
            return np.ones(count), np.broadcast_to(self.df(gradient) if callable(self.df) else self.df, count)
        factor, df = np.array(self.robust.few_clusters.references(gradient)).T
        return factor**-0.5, df

    def _widened_sd(self, gradient: Floats) -> Floats:
        """What gives each function's interval with t on `df`, however few clusters carry it."""
        sd = self.sd(gradient)
        if self.robust is None or self.robust.few_clusters is None:
            return sd
        stretch, df = self.t_reference(gradient, len(sd))
        tail = (1 + self.level) / 2
        return sd * stretch * stdtrit(df, tail) / stdtrit(self.df, tail)

    def through_rest(self, quantity: Quantity, own_scale: bool = False) -> Floats | None:
        """(entry, column of `factor`): how the quantity varies with the parameters beside the coefficients.

        If its tangent is on its `own_scale`, the values come without the cost of their gradients.
        """
        if not quantity.uses_rest or self.rest is None or not self.rest.nudges:
            return None

        def value(moved: Parameters) -> Floats:
            further = self.parameters.further | moved.further
            there = replace(self.parameters, further=further, factors=moved.factors)
            return quantity.at(there)[:, 0] if own_scale else quantity.tangent(there).value

        return np.sum([np.outer(value(above) - value(below), row) for below, above, row in self.rest.nudges], axis=0)

    def test(self, rows: Floats, gaps: Floats, given: int = 0) -> JointTest | None:
        """Whether linear functions are as supposed, when their estimates miss that by `gaps`. The first `given` are
        taken to be so. There is no test if their covariance is singular, as with fewer clusters than functions.
        """
        if len(rows) > self.factor.shape[1] or not self.known(rows).all():
            return None
        spread = rows @ self.factor[: rows.shape[1]]
        if not np.isfinite(spread).all() or (not callable(self.df) and np.isnan(self.df)):
            return None
        root = triangle(spread.T)
        least = _SINGULAR * row_norms(spread)
        if self.least_sd is not None:
            least = np.abs(np.diag(triangle((rows @ self.least_sd).T)))
        if np.any(np.abs(np.diag(root)) <= least):
            return None
        scores = solve_triangular(root, gaps, trans="T")[given:]
        if self.robust is None or self.robust.few_clusters is None:
            return JointTest(len(scores), float(scores @ scores), self._joint_df(rows, spread))
        reference = self.robust.few_clusters.reference(rows, given)
        if not reference.exists:
            return None
        return JointTest(len(scores), float(reference.factor * scores @ scores), reference.df)

    def _joint_df(self, rows: Floats, spread: Floats) -> float:
        """Fai and Cornelius (1996): that of the F whose mean is the mean of the independent squared t statistics."""
        if not callable(self.df):
            return float(self.df)
        each = self.df(np.linalg.svd(spread, full_matrices=False)[0].T @ rows)
        if np.ptp(each) < 1e-6:
            return float(each.mean())
        return 2.0 if each.min() <= 2 else float(2 + 1 / np.mean(1 / (each - 2)))

    def sd(self, gradient: Floats, through_rest: Floats | None = None) -> Floats:
        """NaN where it is zero up to rounding, since that would claim certainty."""
        spread = product(gradient, self.factor[: gradient.shape[1]])
        sd = row_norms(spread if through_rest is None else spread + through_rest)
        if self.least_sd is None:
            return sd
        return np.where(sd < row_norms(product(gradient, self.least_sd[: gradient.shape[1]])), np.nan, sd)

    def predict(self, rows: NewRows, errors: bool) -> tuple[Columns, ...]:
        is_grouped = bool(self.model.design.groupings)
        mean = (
            self.in_groups(Means(self.model), rows) if is_grouped else self.summarise(mean_response(self.model, rows))
        )
        if self.model.normal_errors and not is_grouped:
            return mean, self._new_normal(mean["estimate"], self._widened_sd(rows.x), rows.precision**-0.5)
        eta, variance = self._linear_predictor(rows)
        if is_grouped:
            variance = variance + np.sum(unknown_variances(self.model, self.parameters, rows), axis=0)[0]
        new = blanked(self._new_observation(rows, mean["estimate"], eta, variance), np.isnan(mean["estimate"]))
        return mean, new, *_typical(self, rows, errors)

    def _new_observation(self, rows: NewRows, mean: Floats, eta: Floats, variance: Floats) -> Columns:
        design, new = self.model.design, {"estimate": mean}
        if design.response.fractional:  # of which only the mean is modelled
            return new
        family, sd = self.model.family_at(self.for_predictions or self.parameters, rows), np.sqrt(variance)
        if design.response.classes:  # each of which is an event
            eta, gradient, *_ = mean_response(self.model, rows).tangent(self.parameters)
            family, sd = Logit(), self._widened_sd(gradient)
            if design.groupings:
                eta, sd = Means(self.model).normalised(mean)[0], 0 * sd
        etas = eta.ravel() + stdtrit(self.df, ndtr(NODES))[:, None, None] * sd
        weights = np.resize(weights_of_new(self.model, rows), eta.size)
        for end, tail in (("lower", (1 - self.level) / 2), ("upper", (1 + self.level) / 2)):
            new[end] = mixture_quantile(family, etas, weights, tail, design.discrete)
        return new

    def _linear_predictor(self, rows: NewRows) -> tuple[Floats, Floats]:
        """With the effects of the rows' known groups; and its variance."""
        eta = self.model.eta(self.parameters, rows)[0]
        if self.eta_variance is None or not np.any(rows.groups >= 0):
            return eta, self._widened_sd(rows.x) ** 2
        return eta + known_shift(self.model.design, self.parameters, rows), self.eta_variance(rows)

    def in_groups(self, means: Means, rows: NewRows, errors: bool = True) -> Columns:
        """The mean of the groups that each row names, or of the population if it names none."""
        population = self.summarise(MeanResponse(means, rows))
        is_named = np.resize(np.any(rows.groups != NO_GROUP, axis=1), len(population["estimate"]))
        if not is_named.any():
            return population
        own = blanked(self._in_named_groups(means, rows), np.isnan(population["estimate"]))
        return {name: np.where(is_named, own[name], population[name]) for name in own}

    def _in_named_groups(self, means: Means, rows: NewRows) -> Columns:
        """The ends are quantiles over eta, since the mean of a middle category does not rise with it.

        The family's own parameters then widen them by the delta method.
        """
        estimate = self.parameters
        unseen, unnamed = unknown_variances(self.model, estimate, rows)
        eta, variance = self._linear_predictor(rows)
        variance = variance + unseen[0]
        deviates = ndtri(np.clip(np.linspace(0, 1, _QUANTILES), 1e-4, 1 - 1e-4))[:, None, None]
        spread, _, back = means.normalised(means.around(estimate, rows, eta + deviates * np.sqrt(variance), unnamed))
        lower, middle, upper = np.quantile(spread, [(1 - self.level) / 2, 0.5, (1 + self.level) / 2], axis=0)
        further = np.zeros(middle.shape)
        there = MeanResponse(replace(means, typical=True), rows._replace(offset=eta[0] - rows.x @ self.centre))
        if there.uses_rest:
            gradient = there.tangent(estimate).gradient
            added = self.sd(gradient, self.through_rest(there)) ** 2 - self.sd(gradient) ** 2
            further = ndtri((1 + self.level) / 2) * np.sqrt(np.maximum(added, 0)).reshape(middle.shape)
        return {
            "estimate": means.around(estimate, rows, eta[None], unseen + unnamed).ravel(),
            "lower": back(middle - np.hypot(middle - lower, further)).ravel(),
            "upper": back(middle + np.hypot(upper - middle, further)).ravel(),
        }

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


def adjust_by_tukey(columns: dict[str, Floats], row: int, means: int, df: float, level: float) -> None:
    """Makes one difference's interval and p-value simultaneous over all pairs."""
    estimate, unit = columns["estimate"][row], columns["sd"][row] / np.sqrt(2)
    half = range_quantile(level, means, df) * unit
    columns["lower"][row], columns["upper"][row] = estimate - half, estimate + half
    columns["p_value"][row] = range_tail(abs(estimate) / unit, means, df)


def _typical(solution: Solution, rows: NewRows, errors: bool) -> list[Columns]:
    if not solution.model.design.has_two_means:
        return []
    return [solution.summarise(mean_response(solution.model, rows, typical=True), errors)]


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
    with_effects: Parameters | None = None
    """With group terms: the draws for which the groups' effects were kept."""
    seconds: float = 0.0
    """The sampler's work, as inference/effort.py estimates it."""

    def thinned(self, most: int) -> "Draws":
        return replace(self, parameters=self.parameters.thinned(most), states=None)

    def summarise(self, quantity: Quantity, errors: bool = True) -> Columns:
        parameters = self.parameters.thinned((quantity.most_draws or len(self.parameters)) if errors else _CURVE_DRAWS)
        draws = parameters.by_chain(quantity.at(parameters))
        if self.model.design.has_lognormal_means and not isinstance(quantity, Linear):
            columns = diagnostics.median(draws, errors) | diagnostics.interval(draws, self.level, errors=errors)
        else:
            columns = summary(draws, self.level, self.moment_limit, errors)
        return columns | diagnostics.convergence(draws) if errors else columns

    def predict(self, rows: NewRows, errors: bool) -> tuple[Columns, ...]:
        if self.model.design.groupings:
            return *self._in_groups(rows, errors), *_typical(self, rows, errors)
        draws = self if errors else self.thinned(_CURVE_DRAWS)
        mean = mean_response(self.model, rows).at(draws.parameters)
        if self.model.normal_errors:
            return draws.bands(mean, draws.with_noise(mean, rows.precision[:, None] ** -0.5), errors)
        return draws.bands(mean, draws._simulated(rows, self.model.eta(draws.parameters, rows)), errors)

    def in_groups(self, means: Means, rows: NewRows, errors: bool = True) -> Columns:
        """As `Wald.in_groups`."""
        draws, eta, unnamed = self._given_groups(rows, errors)
        mean = means.around(draws.parameters, rows, eta, unnamed).reshape(len(eta), -1).T
        return summary(draws.parameters.by_chain(mean), self.level, errors=errors)

    def _in_groups(self, rows: NewRows, errors: bool) -> tuple[Columns, Columns]:
        draws, eta, unnamed = self._given_groups(rows, errors)
        mean = Means(self.model).around(draws.parameters, rows, eta, unnamed).reshape(len(eta), -1).T
        eta = eta + (np.sqrt(unnamed) * self.rng.standard_normal((len(eta), 1)))[:, None]
        return draws.bands(mean, draws._simulated(rows, eta), errors)

    def _given_groups(self, rows: NewRows, errors: bool) -> tuple["Draws", Floats, Floats]:
        """Some draws, their eta with the effects of known and new groups, and the variance of those not named."""
        model, is_known = self.model, np.any(rows.groups >= 0)
        parameters = self.with_effects if is_known and self.with_effects else self.parameters
        parameters = parameters.thinned(_CURVE_DRAWS if errors else _AVERAGED_CURVE_DRAWS)
        unseen, unnamed = unknown_variances(model, parameters, rows)
        eta = model.eta(parameters, rows) + (np.sqrt(unseen) * self.rng.standard_normal((len(parameters), 1)))[:, None]
        if is_known:
            eta += known_shift(model.design, parameters, rows)[:, None]
        return replace(self, parameters=parameters), eta, unnamed

    def _simulated(self, rows: NewRows, eta: Floats) -> Floats:
        """(outcome and row, draw): new observations."""
        family = self.model.family_at(self.parameters, rows)
        response = family.simulate(eta, weights_of_new(self.model, rows), self.rng)
        return family.outcomes(response, len(self.model.design.response.classes)).reshape(len(response), -1).T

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
        centre = blanked(
            diagnostics.moments(mean, errors), self.moment_limit <= 1 and not self.model.design.is_probability
        )
        if self.model.design.has_lognormal_means:
            centre = diagnostics.median(mean, errors)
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
