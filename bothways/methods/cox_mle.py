"""Cox's model by maximum partial likelihood, with Wald intervals."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import chdtrc

from bothways.arrays import Floats, row_norms
from bothways.inference import existence, monotone
from bothways.inference.anova import MOST_TERMS, analysis_of_deviance, wald_tests
from bothways.inference.finish import coefficients, finish
from bothways.inference.request import Request
from bothways.inference.sandwich import ROUNDING, Robust, Scores, sandwich
from bothways.inference.solution import Wald
from bothways.model.parameters import Parameters
from bothways.model.partial_likelihood import PartialLikelihood, PartialMaximum
from bothways.results import AnovaRow, Fit, finite

_FAILED = (
    "The partial likelihood has no maximum that could be found, so there are no estimates. That happens when the "
    f"predictors put the events in their exact order. {existence.USE_A_PROPER_PRIOR}"
)


def fit(request: Request) -> Fit:
    model = request.model
    if shortage := existence.too_few_rows(request):
        return shortage
    whole = PartialLikelihood.of(model)
    maximum = PartialMaximum.of(whole)
    likelihood, mode = maximum.likelihood, maximum.mode
    notes = existence.aliasing_notes(model)
    for clause in monotone.clauses(model, whole, maximum):
        notes += (f"Not estimable: {clause}. {existence.USE_A_PROPER_PRIOR}",)
    if not maximum.finite.size:
        return existence.without_numbers(request, " ".join(notes))
    if not mode.converged:
        return existence.without_numbers(request, _FAILED)

    is_classical = request.options.se == "classical"
    factor = maximum.factor
    errors = Robust(factor, np.inf)
    if not is_classical:
        scores = _scores(likelihood, mode.point, factor)
        errors = sandwich(request, factor @ factor.T, lambda: [scores], likelihood.to_working)
    estimate = Parameters(likelihood.working(mode.point[None]))
    known = partial(monotone.determined, model, whole, maximum)
    wald = Wald(model, estimate, likelihood.to_working @ errors.factor, request.level, errors.df, known)
    if not is_classical:
        rounding = ROUNDING * likelihood.to_working @ factor
        wald = replace(wald, least_sd=rounding, least_estimate=rounding, robust=errors)

    tests: tuple[AnovaRow, ...] = ()
    if not request.frugal and is_classical and len(model.design.coding.terms) <= MOST_TERMS:
        tests = analysis_of_deviance(model, likelihood, mode, seen=np.pad(maximum.seen, ((1, 0), (0, 0))))
    elif not request.frugal:
        tests = wald_tests(wald, robust=not is_classical)
    estimates = coefficients(wald)
    notes += errors.notes or existence.zero_error_notes(estimates)
    return finish(request, wald, estimates, statistics=_statistics(maximum, is_classical), anova=tests, notes=notes)


def _scores(likelihood: PartialLikelihood, point: Floats, factor: Floats) -> Scores:
    """An event informs by its distance from its risk set's mean, which splitting a row in time leaves alone."""
    sets = likelihood.risk_sets
    means = sets.by_moment(likelihood.risk_means(point)[2]) / sets.counts[:, None]
    columns = (likelihood.z - means[sets.after - 1]) * np.sqrt(likelihood.events)[:, None]
    leverage = row_norms(columns @ factor) ** 2
    return Scores(likelihood.row_scores(point, slice(None)), leverage, slice(None), columns, likelihood.events)


def _statistics(maximum: PartialMaximum, is_classical: bool) -> dict[str, float | None]:
    """They are named apart from a full likelihood's, which they cannot be compared with."""
    likelihood = maximum.likelihood
    null, top = likelihood.log_density(np.array([likelihood.start(), maximum.mode.point]))
    values = {"log_partial_likelihood": top, "partial_aic": 2 * likelihood.dimension - 2 * top}
    if is_classical:
        values["likelihood_ratio"] = max(2 * (top - null), 0.0)
        values["likelihood_ratio_p_value"] = chdtrc(likelihood.dimension, values["likelihood_ratio"])
    return {name: finite(value) for name, value in values.items()}
