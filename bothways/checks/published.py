"""Numbers printed elsewhere against a fit, allowing for their rounding and for Monte Carlo error on both sides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from scipy.special import ndtri

from bothways.config.options import PublishedTable
from bothways.errors import InputError, quoted, suggestion
from bothways.results import Estimate, Fit
from bothways.results.sketch import errors_of_one_draw, sketched

FALSE_ALARM = 0.01  # for a whole table
_OUR_ERRORS = {"estimate": "mcse", "sd": "mcse_sd", "lower": "mcse_lower", "upper": "mcse_upper"}


@dataclass(frozen=True)
class Comparison:
    estimate: Estimate
    summary: str
    printed: str
    ours: float | None
    our_error: float | None
    allowance: float

    @property
    def consistent(self) -> bool:
        return self.ours is not None and abs(float(self.printed) - self.ours) <= self.allowance


def check_terms(table: PublishedTable, names: Sequence[str]) -> None:
    for term in table.terms:
        if term not in names:
            raise InputError(f"the fit has no term {quoted(term)}. {suggestion(term, names)}")


def compare(table: PublishedTable, fit: Fit, level: float) -> list[Comparison]:
    """A multinomial term goes by `class: term`."""
    position = {estimate.label: index for index, estimate in reversed(list(enumerate(fit.estimates)))}
    check_terms(table, list(position))
    fit = sketched(fit, level)
    cells = [
        (term, *cell) for term, given in table.terms.items() for cell in given.model_dump(exclude_none=True).items()
    ]
    deviate, found = -ndtri(FALSE_ALARM / 2 / max(len(cells), 1)), []
    for term, summary, printed in cells:
        estimate = fit.estimates[position[term]]
        ours, our_error = getattr(estimate, summary), getattr(estimate, _OUR_ERRORS[summary])
        their_error = 0.0
        if table.draws:
            their_error = _errors_of_one_draw(fit, position[term], level)[summary] / np.sqrt(table.draws)
        rounding = 0.5 * 10.0 ** int(Decimal(printed).as_tuple().exponent) + 1e-12 * abs(ours or 0.0)
        allowance = float(rounding + deviate * np.hypot(our_error or 0.0, their_error))
        found.append(Comparison(estimate, summary, printed, ours, our_error, allowance))
    return found


def all_consistent(comparisons: Iterable[Comparison]) -> bool:
    return all(comparison.consistent for comparison in comparisons)


def _errors_of_one_draw(fit: Fit, index: int, level: float) -> dict[str, float]:
    """A quantity without draws is taken as normal."""
    if fit.sketch is not None and index < len(fit.sketch.marginals):
        return fit.sketch.marginals[index].errors
    return errors_of_one_draw(ndtri((np.arange(10_000) + 0.5) / 10_000) * (fit.estimates[index].sd or 0.0), level)
