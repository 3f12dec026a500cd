"""Tests on the residuals: for curvature, unequal variance, a wrong shape and miscalibration."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import betaincinv, chdtrc, stdtr
from scipy.stats import shapiro

from bothways.arrays import Floats, Integers, Mask, row_norms
from bothways.checks.fitted import UnavailableError
from bothways.checks.linearised import Linearised
from bothways.products import orthonormal, product
from bothways.results.criticism import SIGNIFICANCE, CalibrationBin, Check

_MOST_SQUARES = 50
_ROWS_PER_COLUMN = 10
NEAR_NORMAL = 0.99  # a Shapiro-Wilk W above this is a departure too slight to act on
_MOST_BINS = 10
_LEAST_VARIANCE = 4.0  # of a bin's count, for the chi-squared distribution to hold
_ROWS_PER_BIN = 10
_MOST_CLASSES_DRAWN = 6


def curvature(model: Linearised) -> Check:
    """Adds the square of each numeric predictor in turn, and of the linear predictor; Bonferroni over them all."""
    candidates, found = list(_candidates(model)), []
    if candidates:
        squares = np.concatenate([model.whitened(_standardised(values)[:, None] ** 2) for _, values in candidates], 2)
        names = [name for name, _ in candidates for _ in model.eta]
        each = zip(names, np.moveaxis(squares, 2, 0), model.unexplained(squares).T, strict=True)
        found = [(p, name) for name, column, added in each if (p := _added_column(model, column, added)) is not None]
    if not found:
        raise UnavailableError("the model leaves no room for a squared term")
    least = min(p_value for p_value, _ in found)
    name = next(name for p_value, name in found if p_value <= least * (1 + 1e-6))  # rounding must not break a tie
    p_value = min(least * len(found), 1.0)
    return Check("curvature", p_value < SIGNIFICANCE, None, p_value, name)


def _candidates(model: Linearised) -> Iterator[tuple[str, Floats]]:
    pairs = zip(model.rows.design.coding.variables, model.rows.variables, strict=True)
    numeric = [(variable.text, values[:, 0]) for variable, values in pairs if len(variable.centres) == 1]
    yield from numeric[: _MOST_SQUARES // len(model.eta)]
    # With one numeric predictor and nothing else, it would repeat that predictor's test.
    if len(model.eta) == 1 and not (numeric and len(model.rows.variables) == 1) and model.basis.shape[1] > 1:
        yield "", model.eta[0] - model.rows.offset


def _standardised(values: Floats) -> Floats:
    centred = values - values[0] - np.mean(values - values[0])
    return centred / (centred.std() or 1.0)


def _added_column(model: Linearised, column: Floats, added: Floats) -> float | None:
    """A score test. Its variance is the larger of the model's and the sandwich, lest bad variance pass for a curve."""
    count = len(model.rows)
    df = count * len(model.eta) - model.span.shape[1] - 1
    if np.linalg.norm(added) <= 1e-6 * np.linalg.norm(column):
        return None
    added = added / np.linalg.norm(added)
    score = added @ model.residual
    left = model.residual - score * added
    variance = 1.0 if model.rows.design.discrete else left @ left / df
    rest = np.maximum(1 - model.leverage - added**2, 1e-8)
    sandwich = np.sum((added * left / np.sqrt(rest)).reshape(count, -1).sum(axis=1) ** 2)
    return float(2 * stdtr(df, -abs(score) / np.sqrt(max(variance, sandwich, 1e-300))))


def unequal_variance(model: Linearised, residuals: Floats, leverage: Floats, usable: Mask) -> Check:
    """Koenker's form of the Breusch-Pagan test: squared residuals on the columns, or if many on the fitted values."""
    are_many = (model.basis.shape[1] - 1) * _ROWS_PER_COLUMN > usable.sum()
    columns = model.eta.T if are_many else product(model.rows.x, model.basis)
    columns = np.array([_standardised(column[usable]) for column in columns.T]).T
    span, squares = orthonormal(columns), _standardised(residuals[usable] ** 2)
    if not span.shape[1]:
        raise UnavailableError("there is no predictor")
    # Residuals are correlated, which inflates the statistic by up to 1/(1 - h).
    statistic = float(np.sum((squares @ span) ** 2) * (1 - leverage[usable].mean()))
    p_value = float(chdtrc(span.shape[1], statistic))
    trend = "rising" if squares @ _standardised(model.mean[0, usable]) > 2 * np.sqrt(len(squares)) else ""
    return Check("unequal_variance", p_value < SIGNIFICANCE, statistic, p_value, trend)


def normality(residuals: Floats) -> Check:
    statistic, p_value = map(float, shapiro(residuals))
    shape = ""
    if np.mean(_standardised(residuals) ** 3) > 0.5:
        shape = "right"
    elif np.mean(_standardised(residuals) ** 4) > 3:
        shape = "heavy"
    return Check("normality", p_value < SIGNIFICANCE and statistic < NEAR_NORMAL, statistic, p_value, shape)


def calibration(model: Linearised) -> Check:
    """A score test for giving each bin of predicted probability its own intercept; Bonferroni over classes."""
    names, found = model.rows.design.response.classes or ("",), []
    if len(names) > 1:
        model = replace(model, by_class=True)
    for index, (name, predicted) in enumerate(zip(names, model.mean, strict=True)):
        variance = model.rows.weights * predicted * (1 - predicted)
        bins = _bins(predicted, variance, min(int(variance.sum() / _LEAST_VARIANCE), _MOST_BINS))
        direction = model.root[:, :, 0]
        if len(names) > 1:  # that of the class's log odds against all others
            direction = np.sqrt(model.mean.T) * (np.eye(len(names))[index] - predicted[:, None])
        columns = direction[:, :, None] * (bins[:, None] == np.arange(bins.max() + 1))[:, None]
        span = orthonormal(model.unexplained(columns), row_norms(direction.ravel()).item())
        if bins.any() and span.shape[1]:
            statistic = float(np.sum((model.residual @ span) ** 2))
            found.append((float(chdtrc(span.shape[1], statistic)), statistic, name))
    if not found:
        raise UnavailableError("there are too few events, or too few distinct predictions, for a test")
    least, statistic, name = min(found)
    p_value = min(least * len(found), 1.0)
    return Check("calibration", p_value < SIGNIFICANCE, statistic, p_value, name)


def calibration_curve(model: Linearised, level: float) -> tuple[CalibrationBin, ...]:
    """Bins with equal numbers of trials, each with a Clopper-Pearson interval."""
    trials, found = model.rows.weights, []
    names = model.rows.design.response.classes[:_MOST_CLASSES_DRAWN] or ("",)
    for name, predicted, observed in zip(names, model.mean, model.observed, strict=False):
        bins = _bins(predicted, trials, int(np.clip(trials.sum() // _ROWS_PER_BIN, 2, _MOST_BINS)))
        count, expected, events = (np.bincount(bins, trials * values) for values in (1.0, predicted, observed))
        events = np.round(events)
        lower = np.nan_to_num(betaincinv(events, count - events + 1, (1 - level) / 2), nan=0.0)
        upper = np.nan_to_num(betaincinv(events + 1, count - events, (1 + level) / 2), nan=1.0)
        found += [CalibrationBin(name, *row) for row in np.c_[expected / count, events / count, lower, upper].tolist()]
    return tuple(found)


def _bins(predicted: Floats, mass: Floats, count: int) -> Integers:
    """About equal in mass. Equal predictions stay together, so the order of the rows does not matter."""
    codes = np.unique(np.round(predicted, 12), return_inverse=True)[1]
    totals = np.bincount(codes, mass)
    middles = (np.cumsum(totals) - totals / 2) / max(totals.sum(), 1e-300)
    return np.unique(np.minimum(middles * count, max(count - 1, 0)).astype(int), return_inverse=True)[1][codes]
