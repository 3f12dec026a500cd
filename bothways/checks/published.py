"""Numbers printed elsewhere against a fit, allowing for their rounding and for Monte Carlo error on both sides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
from scipy.special import ndtri, stdtrit

from bothways.config.options import PublishedTable
from bothways.errors import InputError, quoted, suggestion
from bothways.results import Estimate, Fit
from bothways.results.conventions import Convention
from bothways.results.sketch import errors_of_one_draw, sketched

FALSE_ALARM = 0.01  # for a whole table
_MOST_CHANCE = 0.05  # that a wrong table matches one of the conventions
_WRONG_RANGE = np.log(4)  # a wrong standard error is taken to lie anywhere from half to twice the right one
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


@dataclass(frozen=True)
class Match:
    """One convention under which every number of a table is consistent."""

    convention: Convention
    by_normal: bool
    """Whether the intervals need normal quantiles where the convention has t."""
    comparisons: list[Comparison]
    others: int = 0
    """How many more conventions match too."""
    is_firm: bool = True
    """Whether so many digits agree that trying every convention would seldom find this by chance."""

    @property
    def option(self) -> str:
        """What makes a fit give these standard errors, if anything does."""
        se = self.convention.se
        if not se:
            return ""
        if not self.convention.is_clustered:
            return f"se: {se}"
        if any(comparison.summary in ("lower", "upper") for comparison in self.comparisons):
            return f"se: {{cluster: {se}, intervals: conventional}}"
        return f"se: {{cluster: {se}}}"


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
        if fit.pooling:  # theirs are other imputations, taken to be as many
            their_error = np.hypot(their_error, our_error or 0.0)
        rounding = 0.5 * 10.0 ** int(Decimal(printed).as_tuple().exponent) + 1e-12 * abs(ours or 0.0)
        allowance = float(rounding + deviate * np.hypot(our_error or 0.0, their_error))
        found.append(Comparison(estimate, summary, printed, ours, our_error, allowance))
    return found


def all_consistent(comparisons: Iterable[Comparison]) -> bool:
    return all(comparison.consistent for comparison in comparisons)


def defies_conventions(fit: Fit, comparisons: Sequence[Comparison]) -> bool:
    """Of a table that no convention matches: whether its errors alone differ, and all of them were tried."""
    errors = [one for one in comparisons if one.summary != "estimate"]
    estimates = [one for one in comparisons if one.summary == "estimate"]
    were_tried = bool(fit.conventions) and all(one.estimate.role == "coefficient" for one in errors)
    return were_tried and all_consistent(estimates) and not all_consistent(errors)


def matching_convention(table: PublishedTable, fit: Fit, level: float) -> Match | None:
    """For a table that the fit's own numbers do not match. The fit needs its `conventions`."""
    if table.draws or not fit.conventions or all_consistent(compare(table, fit, level)):
        return None
    tried = [
        Match(convention, by_normal, compare(table, _under(fit, convention, by_normal, level), level))
        for by_normal in (False, True)
        for convention in fit.conventions
    ]
    matches = [match for match in tried if all_consistent(match.comparisons)]
    if not matches:
        return None
    best = min(matches, key=lambda match: not match.option)
    others = len({match.convention.name for match in matches}) - 1
    distinct = {tuple(map(_as_printed, match.comparisons)) for match in tried}
    return replace(best, others=others, is_firm=len(distinct) * _chance(best.comparisons) <= _MOST_CHANCE)


def _under(fit: Fit, convention: Convention, by_normal: bool, level: float) -> Fit:
    """Rows other than coefficients keep their estimates alone."""
    quantile = stdtrit(np.inf if by_normal else convention.df or np.inf, (1 + level) / 2)
    rows = [Estimate(*row.key, row.estimate) for row in fit.estimates]
    for index, sd in enumerate(convention.errors):
        estimate = rows[index].estimate
        if estimate is not None and sd:
            rows[index] = replace(rows[index], sd=sd, lower=estimate - quantile * sd, upper=estimate + quantile * sd)
    return replace(fit, estimates=tuple(rows))


def _as_printed(comparison: Comparison) -> float | None:
    if comparison.ours is None:
        return None
    return round(comparison.ours, -int(Decimal(comparison.printed).as_tuple().exponent))


def _chance(comparisons: Sequence[Comparison]) -> float:
    """That wrong standard errors would round to these. A term counts once, by its most exact number."""
    by_term: dict[str, float] = {}
    for one in comparisons:
        if one.summary == "estimate" or one.ours is None or one.estimate.estimate is None:
            continue
        size = one.ours if one.summary == "sd" else abs(one.ours - one.estimate.estimate)
        chance = 2 * one.allowance / size / _WRONG_RANGE
        by_term[one.estimate.label] = min(chance, by_term.get(one.estimate.label, 1.0))
    return float(np.prod(list(by_term.values())))


def _errors_of_one_draw(fit: Fit, index: int, level: float) -> dict[str, float]:
    """A quantity without draws is taken as normal."""
    if fit.sketch is not None and index < len(fit.sketch.marginals):
        return fit.sketch.marginals[index].errors
    return errors_of_one_draw(ndtri((np.arange(10_000) + 0.5) / 10_000) * (fit.estimates[index].sd or 0.0), level)
