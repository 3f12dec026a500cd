"""The checks that hold in a survey: score tests whose variance comes from its design."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from bothways.arrays import Floats
from bothways.checks.fitted import UnavailableError
from bothways.checks.proportional_hazards import LEAST_CORRELATION
from bothways.design.kaplan_meier import KaplanMeier
from bothways.design.survey import Clusters
from bothways.inference.anova import maximum_likelihood
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.partial_likelihood import PartialLikelihood, PartialMaximum
from bothways.results.criticism import SIGNIFICANCE, Check

_MOST_SQUARES = 50
_MOST_CELLS = 10_000_000
_NEGLIGIBLE = 1e-8


def survey_checks(model: Model) -> dict[str, Callable[[], Check]]:
    design, checks = model.design, dict[str, Callable[[], Check]]()
    if design.outline.absorbed or design.outline.instrumented or not design.coding.terms:
        return checks
    if len(model.threshold_terms) > 1:
        reason = "its test needs a simple random sample"
        checks["proportional_odds"] = lambda: Check("proportional_odds", skipped=reason)
    if design.outline.has("baseline hazard"):
        checks["proportional_hazards"] = lambda: proportional_hazards(model)
    if model.predictors == 1 and any(len(variable.centres) == 1 for variable in design.coding.variables):
        checks["curvature"] = lambda: curvature(model)
    return checks


def curvature(model: Model) -> Check:
    """Adds the square of each numeric predictor in turn."""
    likelihood, point = _maximum(model)
    names, squares = list[str](), list[Floats]()
    for index, variable in enumerate(model.design.coding.variables):
        if len(variable.centres) == 1 and len(names) < _MOST_SQUARES:
            values = model.design.store.read(f"variable{index}").ravel()
            names.append(variable.text)
            squares.append(likelihood.unit * ((values - values.mean()) / (values.std() or 1.0)) ** 2)
    larger = replace(likelihood, z=np.column_stack([*squares, likelihood.z]))
    point = np.r_[np.zeros(len(names)), point]
    name, _, p_value = _strongest(model, names, larger.row_scores(point, slice(None)), larger.information(point))
    return Check("curvature", p_value < SIGNIFICANCE, None, p_value, name)


def proportional_hazards(model: Model) -> Check:
    """Lets each coefficient in turn change with the share who have had the event."""
    likelihood, point = _maximum(model)
    assert isinstance(likelihood, PartialLikelihood)
    sets, coding = likelihood.risk_sets, model.design.coding
    clock = 1 - KaplanMeier.of(sets.spells).before(sets.times)
    powers = likelihood.weighted(clock[sets.moments, None] ** np.arange(3))
    plain, cross, timed = likelihood.weighted_information(point, powers)
    columns = model.reduction.r[1:, 1:]  # the working ones, in the likelihood's coordinates
    information = np.block([[columns.T @ timed @ columns, columns.T @ cross], [cross @ columns, plain]])
    scores = np.c_[likelihood.timed_scores(point, clock) @ columns, likelihood.row_scores(point, slice(None))]
    names = [coding.term_name(column.term) for column in coding.columns[1:]]
    name, chi_squared, p_value = _strongest(model, names, scores, information)
    is_large = chi_squared / sets.counts.sum() > LEAST_CORRELATION**2
    return Check("proportional_hazards", bool(p_value < SIGNIFICANCE and is_large), chi_squared, p_value, name)


def _maximum(model: Model) -> tuple[Likelihood, Floats]:
    if model.design.rows * model.reduction.rank > _MOST_CELLS:
        raise UnavailableError("it would take too long with so many rows")
    likelihood: Likelihood
    if model.outline.has("baseline hazard"):
        found = PartialMaximum.of(PartialLikelihood.of(model))
        likelihood, mode, is_whole = found.likelihood, found.mode, not found.unknown.size
    elif model.outline.linear and not model.reduction.rss:
        raise UnavailableError("the fit leaves no residuals")
    else:
        likelihood, mode = maximum_likelihood(Likelihood.of(model).freed())
        is_whole = True
    if not (mode.settled and is_whole):
        raise UnavailableError("some coefficients have no estimate")
    return likelihood, mode.point


def _strongest(model: Model, names: Sequence[str], scores: Floats, information: Floats) -> tuple[str, float, float]:
    """Of the added parameters, which come first: the name, the squared score statistic and Bonferroni's p-value.

    The variance is at least the model's own, as a design's is too small where a few rows carry the score.
    """
    clusters, added = Clusters.read(model.design.store), len(names)
    df = clusters.df - model.reduction.rank
    if df < 1:
        raise UnavailableError("the design has too few degrees of freedom")
    explained = np.linalg.solve(information[added:, added:], information[added:, :added])
    efficient = scores[:, :added] - scores[:, added:] @ explained
    totals = np.array([clusters.totals(column) for column in efficient.T])
    whole = np.diag(information)[:added]
    left = whole - np.vecdot(information[:added, added:], explained.T)
    testable = np.flatnonzero(left > _NEGLIGIBLE * np.abs(whole))
    if not len(testable):
        raise UnavailableError("the model leaves no room for a further term")
    variances = np.maximum(np.sum(clusters.deviations(totals) ** 2, axis=1), left)
    squares = totals.sum(axis=1)[testable] ** 2 / variances[testable]
    best = int(squares.astype(np.float32).argmax())  # rounding must not break a tie
    p_value = 2 * stdtr(df, -np.sqrt(squares[best])) * len(testable)
    return names[testable[best]], float(squares[best]), min(float(p_value), 1.0)
