"""Coefficients in the response's own terms: ratios, average marginal effects, curves, and an answer for each focus."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from bothways.design.effect_plan import Sweep
from bothways.effects.direction import Shares, directions, shares_of
from bothways.effects.rows import estimates, quantities
from bothways.effects.terms import Terms
from bothways.inference.quantities import mean_response
from bothways.inference.solution import Solution
from bothways.results import Estimate, Fit, finite
from bothways.results.explanation import Comparison, EffectCurve, Effects

__all__ = ["Correction", "Terms", "quantities", "with_effects"]


class Correction(NamedTuple):
    name: Literal["dispersion", "hc3"]
    solution: Solution


def with_effects(
    fit: Fit, terms: Terms, correction: Correction | None, positive: Shares | None = None
) -> tuple[Fit, Effects]:
    """The fit with further rows and statistics, and the record that names them. `positive` is for pooled draws."""
    plan, solution = terms.plan, fit.solution
    coefficients = {(e.outcome, e.term): e for e in fit.estimates if e.role == "coefficient"}
    rows = estimates(terms, terms.derived, solution, coefficients)
    answers = [
        replace(answer, curves=tuple(_curves(solution, question.sweeps, f"effects.sweeps.{place}", plan.log_base)))
        for place, (answer, question) in enumerate(zip(terms.effects.answers, plan.questions, strict=True))
    ]
    curves = tuple(_curves(solution, plan.sweeps, "effects.sweeps"))
    effects = replace(terms.effects, curves=curves, answers=tuple(answers))
    if correction and answers:
        rows += _corrected_rows(terms, correction.solution)
        effects = _with_corrections(effects, correction)
    shares = {}
    if fit.interval == "credible":
        absent = {(e.outcome, e.term) for e in (*fit.estimates, *rows) if e.lower is None}
        shares = directions(terms, positive or shares_of(solution.parameters), absent)
    fit = replace(
        fit,
        estimates=(*fit.estimates, *rows),
        statistics=fit.statistics | {name: share for name, (share, _) in shares.items()},
        statistic_errors=fit.statistic_errors | {name: error for name, (_, error) in shares.items()},
    )
    return fit, effects


def _corrected(term: str) -> str:
    return f"corrected({term})" if term else ""


def _corrected_rows(terms: Terms, solution: Solution) -> list[Estimate]:
    names = dict.fromkeys(
        (comparison.outcome, term)
        for comparison in terms.effects.comparisons
        for term in (comparison.difference, comparison.link, comparison.ratio)
        if term
    )
    return [replace(e, term=_corrected(e.term)) for e in estimates(terms, names, solution, {})]


def _with_corrections(effects: Effects, correction: Correction) -> Effects:
    def named(comparisons: Sequence[Comparison]) -> tuple[Comparison, ...]:
        return tuple(
            replace(
                one,
                corrected_difference=_corrected(one.difference),
                corrected_link=_corrected(one.link),
                corrected_ratio=_corrected(one.ratio),
            )
            for one in comparisons
        )

    answers = (replace(a, comparisons=named(a.comparisons), doubling=named(a.doubling)) for a in effects.answers)
    return replace(effects, answers=tuple(answers), correction=correction.name)


def _curves(
    solution: Solution, sweeps: Sequence[Sweep], slot: str, log_base: float | None = None
) -> Iterator[EffectCurve]:
    """The store's `slot` has the rows of all `sweeps` in turn. With a `log_base` they are geometric means."""
    if not sweeps:
        return
    design = solution.model.design
    outcomes = design.response.classes or ("",)
    columns = solution.summarise(mean_response(solution.model, design.new_rows(slot)), errors=False)
    bands = np.array([np.reshape(columns[name], (len(outcomes), -1)) for name in ("estimate", "lower", "upper")])
    if log_base:
        bands = log_base**bands
    start = 0
    for sweep in sweeps:
        stop = start + len(sweep.grid)
        for index, outcome in enumerate(outcomes):
            middle, lower, upper = (tuple(map(finite, band)) for band in bands[:, index, start:stop])
            yield EffectCurve(
                sweep.column, outcome, sweep.grid, sweep.levels, sweep.is_date, middle, lower, upper, sweep.within
            )
        start = stop
