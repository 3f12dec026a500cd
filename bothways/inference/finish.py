"""What every method's Fit gains from its Solution: derived quantities, forecasts and residual autocorrelation."""

from dataclasses import replace

import numpy as np

from bothways.arrays import Floats
from bothways.data.design import NewRows
from bothways.families import family_of
from bothways.inference import tabulate
from bothways.inference.request import Request
from bothways.inference.solution import Solution
from bothways.records import Fit

_MOST_LAGS = 24


def finish(request: Request, fit: Fit, solution: Solution) -> Fit:
    design = request.design
    if design.derived:
        keys = tabulate.derived_keys(design)
        rows = np.kron(np.eye(len(design.outcomes)), design.store.read("derived"))
        means = np.tile([derived.levels for derived in design.derived], len(design.outcomes))
        fit = replace(fit, estimates=fit.estimates + tabulate.estimates(keys, solution.linear(rows, means)))
    if design.feedback:
        forecasts = tabulate.predicted(design, "predict", lambda rows, _: _forecasts(request, solution, rows), 10**9)
        fit = replace(fit, predictions=forecasts)
    if "periods" in design.store.slots and design.kind not in ("mixed", "multinomial"):
        fit = replace(fit, autocorrelation=_autocorrelation(request, fit, solution))
    return replace(fit, solution=solution)


def recurse(inputs: Floats, weights: Floats) -> Floats:
    """out[t] = inputs[t] + sum over j of weights[j] out[t - 1 - j], for each case (the last axis)."""
    result = np.array(np.broadcast_to(inputs, (len(inputs), weights.shape[1])))
    for time in range(1, len(result)):
        reach = min(time, len(weights))
        result[time] += np.einsum("jc,jc->c", weights[:reach], result[time - reach : time][::-1])
    return result


def error_growth(periods: int, weights: Floats) -> Floats:
    """The sd of the forecast error at each horizon, in units of sigma."""
    return np.sqrt(np.cumsum(recurse(np.eye(periods, 1), weights) ** 2, axis=0))


def _forecasts(request: Request, solution: Solution, rows: NewRows) -> tuple[tabulate.Columns, tabulate.Columns]:
    """Each forecast stands in for the lagged response of those after it."""
    to_weights = np.zeros((max(lag for _, lag in request.design.feedback), rows.x.shape[1]))
    for column, lag in request.design.feedback:
        to_weights[lag - 1] += request.reduction.to_printed[column]
    series = request.design.store.read("predict.series")
    order = np.argsort(series, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(series[order])) + 1)

    def paths(coefficients: Floats) -> tuple[Floats, Floats]:
        weights = to_weights @ coefficients
        means = rows.x @ coefficients + rows.offset[:, None]
        by_horizon = error_growth(max(map(len, runs)), weights)
        growth = np.empty_like(means)
        for run in runs:
            means[run] = recurse(means[run], weights)
            growth[run] = by_horizon[: len(run)]
        return means, growth

    return solution.forecast(paths, errors=True)


def _autocorrelation(request: Request, fit: Fit, solution: Solution) -> tuple[float, ...]:
    """Of Pearson residuals, or with `ar` of the innovations. Only pairs the right time apart count."""
    design, family = request.design, None if request.design.family == "gaussian" else request.design.family
    parts = []
    for block in design.blocks():
        eta = block.x @ solution.centre[: len(design.names)] + block.offset
        residual = block.y - eta
        if family is not None:
            model = family_of(family, design.link)
            residual = (block.y - model.mean(eta)) / np.sqrt(np.maximum(model.variance(eta), 1e-300))
        parts.append(residual * np.sqrt(block.weights))
    weights = [e.estimate or 0.0 for e in fit.estimates if e.role == "auxiliary" and e.term.startswith("ar")]
    residuals = np.convolve(np.concatenate(parts), np.r_[1, -np.array(weights)], "valid")
    residuals, periods = residuals - residuals.mean(), design.store.read("periods")[len(weights) :]
    if not request.reduction.rss:
        return ()
    longest = min(_MOST_LAGS, len(periods) // 4, np.ptp(periods))
    periods = periods + design.store.read("series")[len(weights) :] * (periods.max() + _MOST_LAGS + 1)  # set apart
    found = []
    for lag in range(1, longest + 1):
        earlier = np.searchsorted(periods, periods - lag)
        paired = periods[earlier] == periods - lag
        found.append(float(residuals[paired] @ residuals[earlier[paired]] / (residuals @ residuals)))
    return tuple(found)
