"""Coefficients in the response's own terms: ratios, average marginal effects, and the mean along each predictor."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bothways.arrays import Floats
from bothways.assessment.case import Case
from bothways.assessment.explanation.marginal import marginal_effects, response_mean
from bothways.data.design import Design, NewRows
from bothways.data.effect_plan import EffectPlan, read_plan
from bothways.families import family_of
from bothways.inference import tabulate
from bothways.inference.response_scale import glm_predictor
from bothways.inference.solution import Draws
from bothways.records import Estimate, Fit, finite
from bothways.records.explanation import EffectCurve, Effects
from bothways.sampling import diagnostics

_RATIOS = {
    "logit": "odds",
    "cloglog": "hazard",
    "multinomial": "odds",
    "poisson": "rate",
    "negbinomial": "rate",
    "gamma": "mean",
}
_CURVE_DRAWS = 2000


def effects(case: Case, fit: Fit) -> tuple[Effects, tuple[Estimate, ...]]:
    design, plan = case.design, read_plan(case.design)
    solution = getattr(fit.solution, "wald", fit.solution)  # Firth's profiles serve linear functions only
    ratio = _RATIOS.get(design.link or "logit" if design.family == "binomial" else design.family, "")
    names = {term: f"{ratio}_ratio({term})" for term in _comparing_terms(design) if ratio}
    rows = [_ratio(e, names[e.term]) for e in fit.estimates if e.role == "coefficient" and e.term in names]
    marginal, repeated = marginal_effects(design, plan, solution)
    taken = {derived.term for derived in design.derived}  # a user's contrast keeps its name
    described = Effects(
        ratio,
        tuple(pair for pair in names.items() if pair[1] not in taken),
        tuple(change.term for change in plan.changes if change.term not in taken),
        repeated,
        plan.omitted,
        tuple(_curves(design, plan, solution)),
        plan.held,
    )
    return described, tuple(e for e in (*rows, *marginal) if e.term not in taken)


def _comparing_terms(design: Design) -> list[str]:
    """Without an intercept, a level's coefficient may be an odds or a rate itself, and no ratio."""
    coding = design.coding
    return [
        column.name
        for column in coding.columns
        if column.parts and (coding.intercept or any(not coding.variables[v].levels for v, _ in column.parts))
    ]


def _ratio(e: Estimate, term: str) -> Estimate:
    """exp of the estimate. The posterior mean of exp itself is led by the upper tail, and may not exist."""
    numbers: dict[str, Any] = {}
    for name, error in (("estimate", "mcse"), ("lower", "mcse_lower"), ("upper", "mcse_upper")):
        value = np.exp(np.nan if getattr(e, name) is None else getattr(e, name)) or np.nan
        numbers |= {name: finite(value), error: finite(value * (getattr(e, error) or np.nan))}
    return replace(e, role="derived", term=term, sd=None, mcse_sd=None, **numbers)


def _curves(design: Design, plan: EffectPlan, solution: Any) -> Iterator[EffectCurve]:
    if not plan.sweeps:
        return
    rows, outcomes, start = design.new_rows("effects.sweeps"), design.response.classes or ("",), 0
    columns = _bands(design, rows, solution)
    bands = np.array([np.reshape(columns[name], (len(outcomes), -1)) for name in ("estimate", "lower", "upper")])
    for sweep in plan.sweeps:
        for index, outcome in enumerate(outcomes):
            middle, lower, upper = (
                tuple(map(finite, band)) for band in bands[:, index, start : start + len(sweep.grid)]
            )
            yield EffectCurve(sweep.column, outcome, sweep.grid, sweep.levels, sweep.is_date, middle, lower, upper)
        start += len(sweep.grid)


def _bands(design: Design, rows: NewRows, solution: Any) -> tabulate.Columns:
    if isinstance(solution, Draws):
        values = solution.values[: len(design.names) * len(design.outcomes)]
        values = values[..., :: max(values[0].size // _CURVE_DRAWS, 1)].reshape(len(values), -1)
        eta: Floats = values.T.reshape(values.shape[1], len(design.outcomes), -1) @ rows.x.T + rows.offset
        means = response_mean(design, eta).reshape(len(eta), 1, -1).T
        centre = tabulate.blanked(diagnostics.moments(means, errors=False), solution.moment_limit <= 1)
        return centre | diagnostics.interval(means, solution.level, errors=False)
    if design.family == "gaussian":
        found = solution.linear(rows.x)
        return {name: found[name] + rows.offset for name in ("estimate", "lower", "upper")}
    return glm_predictor(design, family_of(design.family, design.link), solution)(rows, False)[0]
