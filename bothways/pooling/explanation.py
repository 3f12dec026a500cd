"""What is learnt about pooled fits. Effects and gaps are pooled; checks and sensitivity use the first imputation."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from bothways.arrays import NUMERICAL_ERRORS
from bothways.assessment import correction_of
from bothways.design.design import Design
from bothways.effects import Correction, Terms, with_effects
from bothways.effects.terms import Entry
from bothways.inference.request import Case
from bothways.model.model import Model
from bothways.pooling.solutions import Mixed, PerImputation, Rubin
from bothways.results import Fit
from bothways.results.explanation import Explanation, Gap, Sensitivity, Split, VarianceSensitivity
from bothways.sensitivity.posterior import Refits
from bothways.sensitivity.verdicts import judged_gap

_NOT_POOLED = "it cannot be pooled over imputations"

Verdict = TypeVar("Verdict", Sensitivity, VarianceSensitivity)


def explained(
    first: Case, fits: Sequence[Fit], members: Mapping[str, Sequence[Fit]], completed: Sequence[Design]
) -> list[Fit]:
    """`first` has the first imputation's fits, assessed."""
    terms = pooled_terms(completed)
    found = []
    for fit, assessed in zip(fits, first.fits, strict=True):
        fit = _with_criticism(fit, assessed)
        if fit.status == "ok" and fit.solution is not None and assessed.explanation is not None:
            explanation = _of_first(assessed.explanation, assessed, fit)
            if fit.interval == "credible" and fit.bootstrap is None:
                explanation = replace(explanation, gaps=tuple(_gaps(fit, fits, members)))
            correction = _correction(first, assessed, members[fit.label], completed)
            fit = _with_effects(replace(fit, explanation=explanation), terms, correction)
        found.append(fit)
    return found


def pooled_terms(completed: Sequence[Design]) -> Terms:
    """Each row's quantity has a version for every imputation."""
    each = [Terms(Model(design)) for design in completed]
    pooled: dict[int, Any] = {}
    rows = dict(each[0].rows)
    for name, row in each[0].rows.items():
        if isinstance(row, Entry):
            if id(row.quantity) not in pooled:
                pooled[id(row.quantity)] = PerImputation([own.as_function(name)[0].quantity for own in each])
            rows[name] = Entry(pooled[id(row.quantity)], row.place)
    each[0].rows = rows
    return each[0]


def _with_effects(fit: Fit, terms: Terms, correction: Correction | None) -> Fit:
    assert fit.explanation is not None
    explanation = fit.explanation
    positive = fit.solution.shares_above_zero if isinstance(fit.solution, Mixed) else None
    try:
        with np.errstate(all="ignore"):
            fit, effects = with_effects(fit, terms, correction, positive)
    except NUMERICAL_ERRORS:
        return replace(fit, explanation=replace(explanation, failed=("effects", *explanation.failed)))
    return replace(fit, explanation=replace(explanation, effects=effects))


def _correction(first: Case, assessed: Fit, members: Sequence[Fit], completed: Sequence[Design]) -> Correction | None:
    """What the first imputation's checks call for is done in all."""
    effects = assessed.explanation.effects if assessed.explanation else None
    if effects is None or not effects.correction:
        return None
    solutions: list[Any] = []
    for member, design in zip(members, completed, strict=True):
        own = correction_of(Refits(replace(first, design=design)), replace(member, criticism=assessed.criticism))
        if own is None:
            return None
        solutions.append(own.solution)
    pooled: Any = Rubin(solutions)
    return Correction(effects.correction, pooled)


def _with_criticism(fit: Fit, assessed: Fit) -> Fit:
    """A measure of how well one completed data set is predicted would rank models by their imputed values."""
    if assessed.criticism is None:
        return fit
    criticism = replace(assessed.criticism, outcome=None, loo=None)
    if assessed.draws is not None:
        criticism = replace(criticism, no_loo=_NOT_POOLED, no_evidence=_NOT_POOLED)
    names = [name for name in assessed.statistics if name.startswith("replicates_above[")]
    return replace(
        fit,
        criticism=criticism,
        statistics=fit.statistics | {name: assessed.statistics[name] for name in names},
        statistic_errors=fit.statistic_errors | {name: assessed.statistic_errors.get(name) for name in names},
    )


def _of_first(explanation: Explanation, assessed: Fit, fit: Fit) -> Explanation:
    """A tipping point is about the interval, which one imputation makes too narrow."""

    def against_pooled(rows: Sequence[Verdict]) -> Iterator[Verdict]:
        for row in rows:
            own, pooled = assessed.estimates[row.index].sd, fit.estimates[row.index].sd
            if own and pooled:
                size = row.size * own / pooled
                yield replace(row, size=size, sensitive=size >= 1 or (None if row.sensitive is None else False))

    return Explanation(
        sensitivities=tuple(against_pooled(explanation.sensitivities)),
        variance_sensitivities=tuple(against_pooled(explanation.variance_sensitivities)),
        predictive=explanation.predictive,
        failed=tuple(step for step in explanation.failed if step != "effects"),
    )


def _gaps(fit: Fit, fits: Sequence[Fit], members: Mapping[str, Sequence[Fit]]) -> Iterator[Gap]:
    """They are not split into causes. Both fits use the same imputations, so most of their noise cancels."""
    count = len(fit.solution.model.coefficient_keys)
    for reference in fits:
        if reference.interval != "confidence" or reference.status != "ok":
            continue
        pairs = list(zip(members[reference.label], members[fit.label], strict=True))
        for index, (first, second) in enumerate(zip(reference.estimates[:count], fit.estimates, strict=False)):
            ends = np.array([(e.estimate, e.lower, e.upper) for e in (first, second)], dtype=float)
            if not first.sd or np.isnan(ends).any():
                continue
            each = [np.diff([one.estimates[index].estimate or 0.0 for one in pair])[0] for pair in pairs]
            shift, lower, upper = (ends[1] - ends[0]).tolist()
            error = float(np.std(each, ddof=1)) / math.sqrt(len(each))
            width_error = math.hypot(second.mcse_lower or 0, second.mcse_upper or 0)
            estimate = Split(shift, None, None, None, None, error)
            width = Split(upper - lower, None, None, None, None, width_error)
            yield judged_gap(index, reference.label, first, second, estimate, width)
