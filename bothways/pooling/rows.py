"""Pools the rows that a method makes by its own means: variances and the like, group effects, and predictions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from bothways.arrays import Floats, Integers
from bothways.design.design import Design, NewRows
from bothways.inference import tabulate
from bothways.inference.quantities import mean_response
from bothways.model.model import Model
from bothways.pooling.mixing import mixed_summary
from bothways.pooling.rules import Columns, from_limits, rubin, with_errors
from bothways.pooling.solutions import Mixed, Rubin, complete_df
from bothways.results import Estimate, Prediction, finite

_ENDS = ("estimate", "lower", "upper")


class _Scale(NamedTuple):
    """On which estimates are near normal, and the range of what it transforms."""

    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]
    least: float
    greatest: float


_PLAIN = _Scale(np.asarray, np.asarray, -np.inf, np.inf)
_POSITIVE = _Scale(np.log, np.exp, 0.0, np.inf)
_SHARE = _Scale(logit, expit, 0.0, 1.0)
_CORRELATION = _Scale(np.arctanh, np.tanh, -1.0, 1.0)
_SURVIVAL = _Scale(np.log, np.exp, 0.0, 1.0)


def numbers(rows: Sequence[Sequence[Any]], field: str) -> Floats:
    """(imputation, row), with NaN for None."""
    return np.array([[getattr(row, field) for row in own] for own in rows], dtype=float)


def sampled_rows(rows: Sequence[Sequence[Estimate]], draws: Floats, level: float) -> tuple[Estimate, ...]:
    """Of the parameters that have `draws`. Convergence is that of the worst imputation."""
    columns = mixed_summary(draws, numbers(rows, "estimate"), numbers(rows, "sd"), level)
    columns["rhat"] = numbers(rows, "rhat").max(axis=0)
    for name in ("ess_bulk", "ess_tail"):
        columns[name] = len(rows) * numbers(rows, name).min(axis=0)
    return tabulate.estimates([row.key for row in rows[0]], columns)


def other_row(model: Model, versions: Sequence[Estimate], level: float, df: float) -> Estimate:
    """One row, from each imputation's version of it. `df` are the fit's, or infinite."""
    first = versions[0]
    rows = [[version] for version in versions]
    scale = _scale_of(model, first)
    estimates, sds = numbers(rows, "estimate"), numbers(rows, "sd")
    if first.p_value is not None or (first.term in model.threshold_terms and first.sd is not None):
        dfs = np.full(sds.shape, complete_df(model, df))
        columns = with_errors(lambda kept: rubin(estimates[kept], sds[kept], dfs[kept], level), len(rows))
        del columns["df"]
        if first.p_value is None:
            del columns["p_value"], columns["mcse_p_value"]
    else:
        columns = _by_limits(rows, scale, level)
    return tabulate.estimates([first.key], columns)[0]


def _scale_of(model: Model, row: Estimate) -> _Scale:
    linear_terms = [*model.threshold_terms, *(term for own in model.submodels.values() for term in own.terms)]
    if row.role == "group" or row.term in linear_terms:
        return _PLAIN
    if row.term.startswith(("cor(", "cor[")):
        return _CORRELATION
    return _SHARE if row.term.startswith("icc(") else _POSITIVE


def _by_limits(rows: Sequence[Sequence[Any]], scale: _Scale, level: float) -> Columns:
    """An estimate or limit at the end of its range has no place on the scale, so then the plain numbers serve."""
    plain = np.array([numbers(rows, name) for name in _ENDS])
    with np.errstate(all="ignore"):
        scaled = scale.forward(plain)
    is_inside = ~np.isinf(scaled).any(axis=(0, 1))
    values = np.where(is_inside, scaled, plain)

    def pool(kept: Integers) -> Columns:
        estimates, lowers, uppers = values[:, kept]
        columns = from_limits(estimates, lowers, uppers, level)
        for name in _ENDS:
            back = np.where(is_inside, scale.back(columns[name]), columns[name])
            columns[name] = np.clip(back, scale.least, scale.greatest)
        return columns

    return with_errors(pool, len(rows))


def pooled_predictions(
    solution: Rubin | Mixed, design: Design, name: str, each: Sequence[Sequence[Prediction]], level: float
) -> tuple[Prediction, ...]:
    """For the store's rows of this name. A mean that is a Quantity is pooled as one, and the rest by their limits."""
    pooled: dict[tuple[int, str, str], Prediction] = {}
    found: Sequence[Prediction]
    for kind in dict.fromkeys(row.kind for row in each[0]):
        rows = [[row for row in own if row.kind == kind] for own in each]
        if kind == "typical" or (kind == "mean" and not design.groupings):
            found = _means(solution, design, name, typical=kind == "typical")
        else:
            found = _from_limits(design, rows, kind, level, errors=name == "predict")
        pooled |= {(row.row, row.outcome, kind): replace(row, kind=kind) for row in found}
    for (row, outcome, kind), new in pooled.items():
        if kind == "new":  # whose expectation is the mean's
            mean = pooled[row, outcome, "mean"]
            pooled[row, outcome, kind] = replace(new, estimate=mean.estimate, mcse=mean.mcse)
    return tuple(pooled[row.row, row.outcome, row.kind] for row in each[0])


def _means(solution: Rubin | Mixed, design: Design, name: str, typical: bool) -> tuple[Prediction, ...]:
    def predictor(rows: NewRows, errors: bool) -> tuple[Columns]:
        columns = solution.summarise(mean_response(solution.model, rows, typical), errors)
        return ({field: columns[field] for field in (tabulate.PREDICTION_FIELDS if errors else _ENDS)},)

    return tabulate.predicted(design, name, predictor, rows_at_once=64)


def _from_limits(
    design: Design, rows: Sequence[Sequence[Prediction]], kind: str, level: float, errors: bool
) -> list[Prediction]:
    if kind == "survival":
        scale = _SURVIVAL
    elif design.outline.linear or (kind == "new" and design.discrete):
        scale = _PLAIN
    else:
        scale = _SHARE if design.is_probability or design.outline.link == "logit" else _POSITIVE
    columns = _by_limits(rows, scale, level)
    if kind == "new" and design.discrete:
        for end in ("lower", "upper"):
            columns[end] = _nearest(numbers(rows, end), columns[end])
    fields = tabulate.PREDICTION_FIELDS if errors else _ENDS
    return [
        Prediction(row.row, row.outcome, kind, **{field: finite(columns[field][place]) for field in fields})
        for place, row in enumerate(rows[0])
    ]


def _nearest(candidates: Floats, targets: Floats) -> Floats:
    """A count's limit must be a value that it can take, as each imputation's is."""
    places = np.abs(candidates - targets).argmin(axis=0)
    return np.where(np.isnan(targets), np.nan, candidates[places, np.arange(len(targets))])
