"""Does a hazard ratio change with time? The score test of Grambsch and Therneau (1994), as in cox.zph."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtrc

from bothways.arrays import Floats
from bothways.checks.fitted import UnavailableError
from bothways.design.kaplan_meier import KaplanMeier
from bothways.inference.monotone import moves_with
from bothways.inference.term_hypotheses import owners
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.model.partial_likelihood import PartialLikelihood, PartialMaximum
from bothways.results.criticism import SIGNIFICANCE, Check, Drift, Period, TimeTest

_FEWEST_EVENTS = 10
LEAST_CORRELATION = 0.03  # of the residuals with time; a log hazard ratio then drifts by about 0.1 per sd in all
_NEGLIGIBLE = 1e-9
_MOST_PERIODS, _EVENTS_PER_PERIOD = 6, 10
_MOST_DRIFTS = 6


class Proportionality(NamedTuple):
    check: Check
    tests: tuple[TimeTest, ...] = ()
    drifts: tuple[Drift, ...] = ()


def proportional_hazards(model: Model, estimate: Parameters) -> Proportionality:
    """Always at the maximum of the partial likelihood, whichever fits there are. `estimate` gives a Weibull scale."""
    design = model.design
    if design.groupings or design.submodels or not design.coding.intercept:
        raise UnavailableError("it needs an intercept, and no group terms or `submodels`")
    whole = PartialLikelihood.of(model)
    if not design.outline.has("baseline hazard"):  # the offset is of log time, and Cox's is of the log hazard
        whole = replace(whole, offset=-whole.offset / estimate.further["scale"].item())
    if whole.events.sum() < _FEWEST_EVENTS:
        raise UnavailableError(f"there are fewer than {_FEWEST_EVENTS} events")
    maximum = PartialMaximum.of(whole)
    if not maximum.mode.converged or not maximum.finite.size:
        raise UnavailableError("no hazard ratio has an estimate")
    likelihood, point, sets = maximum.likelihood, maximum.mode.point, whole.risk_sets

    # Time is measured by the share who have had the event, so that a few late events do not decide.
    clock = 1 - KaplanMeier.of(sets.spells).before(sets.times)
    clock -= np.average(clock, weights=sets.counts)
    powers = clock[sets.moments, None] ** np.arange(3)
    finite = maximum.finite
    plain, cross, timed = (finite.T @ part @ finite for part in likelihood.weighted_information(point, powers))
    schoenfeld = sets.of_failures(likelihood.weights[:, None] * likelihood.z)
    schoenfeld -= sets.by_moment(likelihood.risk_means(point)[2])
    score = clock @ schoenfeld @ finite
    variance = timed - cross @ np.linalg.solve(plain, cross)
    least = _NEGLIGIBLE * np.linalg.eigvalsh(plain)[0]

    # The printed columns, as combinations of those that have an estimate.
    columns = solve_triangular(model.reduction.to_printed, model.reduction.r[1:].T, trans="T", unit_diagonal=True).T
    sizes = np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    columns = finite.T @ maximum.seen.T @ (columns / sizes)
    owner = owners(design.coding)
    names = map(design.coding.term_name, range(len(design.coding.terms)))
    tests = [_test(name, columns[:, owner == term], score, variance, least) for term, name in enumerate(names)]
    overall = _test("", np.eye(len(score)), score, variance, least)
    if not overall.df:
        raise UnavailableError("the events are at too few different times")
    tests = [test for test in tests if test.df]
    worst = min(tests, key=lambda test: (test.p_value, -test.chi_squared))
    p_value = min(overall.p_value, len(tests) * worst.p_value)
    is_large = overall.chi_squared / sets.counts.sum() > LEAST_CORRELATION**2
    failed = bool(p_value < SIGNIFICANCE and is_large)
    check = Check("proportional_hazards", failed, worst.chi_squared, p_value, worst.term)
    return Proportionality(check, (*tests, overall), _drifts(model, whole, maximum, schoenfeld, worst.term))


def _test(term: str, columns: Floats, score: Floats, variance: Floats, least: float) -> TimeTest:
    axes, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    axes = axes[:, lengths > 1e-5]
    sizes, turned = np.linalg.eigh(axes.T @ variance @ axes)
    kept = sizes > least
    chi_squared = float(np.sum((score @ axes @ turned)[kept] ** 2 / sizes[kept]))
    return TimeTest(term, chi_squared, int(kept.sum()), float(chdtrc(max(kept.sum(), 1), chi_squared)))


def _drifts(
    model: Model, whole: PartialLikelihood, maximum: PartialMaximum, schoenfeld: Floats, worst: str
) -> tuple[Drift, ...]:
    """The scaled Schoenfeld residuals, averaged over periods with equally many events. The worst term comes first."""
    sets, coding = whole.risk_sets, model.design.coding
    functionals = model.reduction.to_printed @ whole.to_working
    is_unknown = moves_with(functionals, maximum.unknown)
    known = [j for j in range(1, len(coding.columns)) if not (is_unknown[j] or model.reduction.is_arbitrary[j])]
    known = sorted(known, key=lambda j: coding.term_name(coding.columns[j].term) != worst)[:_MOST_DRIFTS]
    rows = functionals[known] @ maximum.seen
    events, times = sets.counts.sum(), sets.times[sets.moments]
    count = int(np.clip(events // _EVENTS_PER_PERIOD, 1, _MOST_PERIODS))
    periods = np.searchsorted(np.quantile(times, np.arange(1, count) / count, method="lower"), sets.times)
    spread = rows @ maximum.factor
    drifts = []
    for column, estimate, own in zip(known, rows @ maximum.mode.point, spread, strict=True):
        scaled = events * schoenfeld @ (maximum.factor @ own)
        found = []
        for period in np.unique(periods):
            size = sets.counts[periods == period].sum()
            middle = float(np.median(times[periods[sets.moments] == period]))
            mean = float(estimate + scaled[periods == period].sum() / size)
            found.append(Period(middle, mean, float(np.sqrt(own @ own * events / size))))
        drifts.append(Drift(coding.names[column], float(estimate), tuple(found)))
    return tuple(drifts)
