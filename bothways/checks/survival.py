"""The checks of a model of censored times. Those that rest on plain residuals have no meaning here."""

import numpy as np

from bothways.checks import group_effects
from bothways.checks.concordance import concordance
from bothways.checks.fitted import FittedEffects, attempt, fitted, with_group_effects
from bothways.checks.proportional_hazards import Proportionality, proportional_hazards
from bothways.checks.weibull_shape import Shape, weibull_shape
from bothways.design.observations import Observations
from bothways.inference.request import Case
from bothways.model.risk_sets import RiskSets
from bothways.results import Fit
from bothways.results.criticism import Check, Diagnosis

NO_LOO = "each term of the partial likelihood involves all who are at risk, and so is no prediction of one row"
NO_EVIDENCE = "the partial likelihood is not the probability of the data"


def diagnose_survival(case: Case, fit: Fit, rows: Observations, rng: np.random.Generator) -> Diagnosis:
    model, design = case.model, case.design
    at_estimate = fitted(model, with_group_effects(fit.solution).typical())
    if isinstance(at_estimate, FittedEffects):
        at_estimate = group_effects.with_drawn_effects(at_estimate, rng)
    estimate = at_estimate.parameters
    checks, shape, proportionality = [], None, None
    if design.coding.terms:
        proportionality, reason = attempt(lambda: proportional_hazards(model, estimate))
        proportionality = proportionality or Proportionality(Check("proportional_hazards", skipped=reason))
        checks.append(proportionality.check)
    is_cox = design.outline.has("baseline hazard")
    if not is_cox:
        shape, reason = attempt(lambda: weibull_shape(at_estimate, rows))
        shape = shape or Shape(Check("weibull_shape", skipped=reason))
        checks.append(shape.check)
    if isinstance(at_estimate, FittedEffects):
        normality, reason = attempt(lambda: group_effects.normality(at_estimate))
        checks.append(normality or Check("group_normality", skipped=reason))
    agreement = None
    if design.coding.terms and fit.draws is None:
        eta = np.concatenate([block.x @ estimate.coefficients[0] + block.offset for block in design.blocks()])
        agreement = concordance(RiskSets.of(design), eta if is_cox else -eta)
    return Diagnosis(
        fit.label,
        tuple(checks),
        time_tests=proportionality.tests if proportionality else (),
        drifts=proportionality.drifts if proportionality else (),
        shape=shape.curve if shape else (),
        concordance=agreement,
    )
