"""Coefficients in the response's own terms: ratios, average marginal effects, and the mean along each predictor."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bothways.design.design import Design
from bothways.design.effect_plan import EffectPlan, read_plan
from bothways.effects.marginal import marginal_effects
from bothways.inference import tabulate
from bothways.inference.quantities import Linear, mean_response
from bothways.inference.request import Case
from bothways.inference.solution import Solution
from bothways.results import Estimate, Fit, finite
from bothways.results.explanation import EffectCurve, Effects


def effects(case: Case, fit: Fit) -> tuple[Effects, tuple[Estimate, ...]]:
    design, plan, ratio = case.design, read_plan(case.design), case.model.family.ratio
    names = {term: f"{ratio}_ratio({term})" for term in _comparing_terms(design) if ratio}
    rows = [_ratio(e, names[e.term]) for e in fit.estimates if e.role == "coefficient" and e.term in names]
    repeated = []
    if plan.changes:
        quantity = marginal_effects(case.model, plan)
        outcomes = design.response.classes or ("",)
        keys = [("derived", outcome, change.term) for change in plan.changes for outcome in outcomes]
        rows += tabulate.estimates(keys, fit.solution.summarise(quantity))
        if isinstance(quantity, Linear):
            for change, row in zip(plan.changes, quantity.rows, strict=True):
                if np.isclose(case.model.to_printed, row, rtol=1e-9, atol=1e-12).all(axis=1).any():
                    repeated.append(change.term)
    taken = {derived.term for derived in design.derived}  # a user's contrast keeps its name
    described = Effects(
        ratio,
        tuple(pair for pair in names.items() if pair[1] not in taken),
        tuple(change.term for change in plan.changes if change.term not in taken),
        tuple(repeated),
        plan.omitted,
        tuple(_curves(design, plan, fit.solution)),
        plan.held,
    )
    return described, tuple(e for e in rows if e.term not in taken)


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


def _curves(design: Design, plan: EffectPlan, solution: Solution) -> Iterator[EffectCurve]:
    if not plan.sweeps:
        return
    rows, outcomes, start = design.new_rows("effects.sweeps"), design.response.classes or ("",), 0
    columns = solution.summarise(mean_response(solution.model, rows), errors=False)
    bands = np.array([np.reshape(columns[name], (len(outcomes), -1)) for name in ("estimate", "lower", "upper")])
    for sweep in plan.sweeps:
        for index, outcome in enumerate(outcomes):
            middle, lower, upper = (
                tuple(map(finite, band)) for band in bands[:, index, start : start + len(sweep.grid)]
            )
            yield EffectCurve(sweep.column, outcome, sweep.grid, sweep.levels, sweep.is_date, middle, lower, upper)
        start += len(sweep.grid)
