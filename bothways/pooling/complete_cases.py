"""The same fits without imputation, as further rows of the pooled fits."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bothways.arrays import NUMERICAL_ERRORS
from bothways.design.coding import Coding
from bothways.design.design import Design
from bothways.effects import Terms
from bothways.effects.rows import estimates
from bothways.effects.terms import Name
from bothways.errors import InputError
from bothways.formula.syntax import parse
from bothways.inference.request import Case, fit_seed
from bothways.methods import run_fit
from bothways.results import Estimate, Fit, Pooling, on_complete_cases
from bothways.results.explanation import Comparison, Effects
from bothways.sensitivity.posterior import Refits

# What these make of a column depends on the rows, so their coefficients mean something else in fewer rows.
_LEARNT_FROM_ROWS = ("scale", "poly", "ns", "bs", "cut", "mean", "median", "quantile", "sd")


def with_complete_cases(case: Case, pooling: Pooling, design: Design | str) -> list[Fit]:
    """`design` is that of the complete rows, or else why there is none."""
    if isinstance(design, str):
        return [replace(fit, pooling=replace(pooling, no_complete_cases=design)) for fit in case.fits]
    bare = Refits(replace(case, design=design)).design
    fits = []
    for fit in case.fits:
        try:
            rows, problem = _rows(case, fit, bare), ""
        except (InputError, *NUMERICAL_ERRORS) as error:
            rows, problem = [], str(error)
        own = replace(pooling, complete_cases=design.n, no_complete_cases=problem)
        fits.append(replace(fit, estimates=(*fit.estimates, *rows), pooling=own))
    return fits


def _rows(case: Case, pooled: Fit, design: Design) -> list[Estimate]:
    """Each is named after the pooled row that means the same."""
    seed = fit_seed(case.seed, case.name, "\0complete cases")
    fit = run_fit(design, case.name, pooled.label, case.options[pooled.label], case.level, seed)
    if fit.status != "ok" or fit.solution is None:
        raise InputError("it has no estimates" if fit.status == "not_estimable" else "it did not converge")
    if design.response.classes != case.design.response.classes:
        raise InputError("they lack some class of the response")
    coefficients = {(e.outcome, e.term): e for e in fit.estimates if e.role == "coefficient"}
    alike = _alike_terms(case.design.coding, design.coding)
    sources = {name: name for name in coefficients if name[1] in alike}
    terms = Terms(fit.solution.model)
    if pooled.explanation and pooled.explanation.effects:
        sources |= dict(_alike_effects(pooled.explanation.effects, terms.effects))
    with np.errstate(all="ignore"):
        rows = estimates(terms, sources.values(), fit.solution, coefficients)
    return [replace(row, term=on_complete_cases(term)) for (_, term), row in zip(sources, rows, strict=True)]


def _alike_terms(pooled: Coding, own: Coding) -> set[str]:
    """The coefficients that mean the same in both."""
    changed = set()
    for index, (first, second) in enumerate(zip(pooled.variables, own.variables, strict=True)):
        is_learnt = any(node.is_call(name) for node in parse(first.text).walk() for name in _LEARNT_FROM_ROWS)
        if is_learnt or first.levels != second.levels:
            changed.add(index)
    entangled = {variable for term in pooled.terms if changed.intersection(term) for variable in term}
    kept = (column for column in pooled.columns if entangled.isdisjoint(variable for variable, _ in column.parts))
    return {column.name for column in kept if column.parts or not changed}


def _alike_effects(pooled: Effects, own: Effects) -> Iterator[tuple[Name, Name]]:
    def described(effects: Effects) -> dict[object, Comparison]:
        return {
            (answer.column, one.level, one.baseline, one.within, one.outcome): one
            for answer in effects.answers
            for one in (*answer.comparisons, *answer.doubling)
        }

    theirs = described(own)
    for key, one in described(pooled).items():
        if other := theirs.get(key):
            for term, source in ((one.difference, other.difference), (one.ratio, other.ratio)):
                if term and source:
                    yield (one.outcome, term), (one.outcome, source)
