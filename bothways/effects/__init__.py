"""Coefficients in the response's own terms: ratios, average marginal effects, curves, and an answer for each focus."""

from dataclasses import replace

from bothways.design.design import Design
from bothways.design.effect_plan import read_plan
from bothways.effects.answers import Answerer, Correction, coefficient_of, ratio_of
from bothways.effects.marginal import marginal_effects
from bothways.effects.rows import curves, exponential
from bothways.inference import tabulate
from bothways.inference.request import Case
from bothways.results import Fit
from bothways.results.explanation import Effects


def with_effects(case: Case, fit: Fit, correction: Correction | None) -> tuple[Fit, Effects]:
    """The fit with further rows and statistics, and the record that names them."""
    design, model, plan = case.design, case.model, read_plan(case.design)
    ratio = model.family.ratio
    names = {term: f"{ratio}_ratio({term})" for term in _comparing_terms(design) if ratio}
    rows = [exponential(e, names[e.term]) for e in fit.estimates if e.role == "coefficient" and e.term in names]
    if plan.changes:
        outcomes = design.response.classes or ("",)
        keys = [("derived", outcome, change.term) for change in plan.changes for outcome in outcomes]
        rows += tabulate.estimates(keys, fit.solution.summarise(marginal_effects(model, plan.changes)))
    taken = {derived.term for derived in design.derived}  # a user's contrast keeps its name
    fit = replace(fit, estimates=fit.estimates + tuple(e for e in rows if e.term not in taken))

    answerer = Answerer(fit, plan, correction)
    described = Effects(
        ratio=ratio,
        ratios=tuple(pair for pair in names.items() if pair[1] not in taken),
        marginal=tuple(change.term for change in plan.changes if change.term not in taken),
        repeated=tuple(c.term for c in plan.changes if design.outline.linear and coefficient_of(model, c)),
        omitted=plan.omitted,
        curves=tuple(curves(fit.solution, plan.sweeps, "effects.sweeps")),
        held=plan.held,
        answers=answerer.answers(),
        answer_ratio=ratio_of(model, plan),
        exposure=plan.exposure,
        response_sd=plan.response_sd,
        correction=correction.name if correction else "",
    )
    directions = answerer.directions() if fit.interval == "credible" else {}
    fit = replace(
        fit,
        estimates=(*fit.estimates, *answerer.added),
        statistics=fit.statistics | {name: share for name, (share, _) in directions.items()},
        statistic_errors=fit.statistic_errors | {name: error for name, (_, error) in directions.items()},
    )
    return fit, described


def _comparing_terms(design: Design) -> list[str]:
    """Without an intercept, a level's coefficient may be an odds or a rate itself, and no ratio."""
    coding = design.coding
    return [
        column.name
        for column in coding.columns
        if column.parts and (coding.intercept or any(not coding.variables[v].levels for v, _ in column.parts))
    ]
