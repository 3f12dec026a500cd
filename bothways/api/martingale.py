"""Fitted values and residuals of a censored response, which count events."""

import numpy as np

from bothways.arrays import Floats, one_thread
from bothways.checks.fitted import fitted, with_group_effects
from bothways.design.observations import Observations
from bothways.errors import InputError
from bothways.families.support import Times
from bothways.families.weibull import Weibull
from bothways.inference.solution import Solution
from bothways.model.partial_likelihood import PartialLikelihood


def expected_events(solution: Solution) -> Floats:
    """(1, row): the cumulative hazard over each row's own follow-up, at the estimates."""
    model, estimate = solution.model, with_group_effects(solution).typical()
    with one_thread():
        if model.outline.has("baseline hazard"):
            likelihood = PartialLikelihood.of(model)
            return likelihood.expected(likelihood.points(model, estimate.coefficients)).T / likelihood.weights
        parts = []
        for rows in Observations.every_row(model.design):
            family, (eta,) = fitted(model, estimate).conditional(rows)
            assert isinstance(family, Weibull)
            parts.append(np.exp(family.log_hazard(np.log(Times.unpack(rows.y)[0]), eta)))
        return np.hstack(parts)


def event_residuals(solution: Solution, kind: str) -> Floats:
    """Observed less expected events is the martingale residual."""
    if kind == "pearson":
        raise InputError("pearson residuals are not defined for censored times. Use kind='response' or 'deviance'.")
    is_event = Times.unpack(solution.model.design.store.read("y"))[1]
    expected = expected_events(solution)
    martingale: Floats = is_event - expected
    if kind == "response":
        return martingale
    return np.sign(martingale) * np.sqrt(np.maximum(-2 * (martingale + np.log(np.where(is_event, expected, 1))), 0))
