"""What the report says of a censored response, and the rows and times at which fits give survival."""

import math
from dataclasses import replace

import numpy as np

from bothways.arrays import Floats, Integers, Mask, observed_quantiles
from bothways.design.design import Design
from bothways.design.encoder import ModelEncoder
from bothways.design.kaplan_meier import KaplanMeier, Spells, first_below_half
from bothways.design.profile import FollowUp, Profile, SurvivalCurve
from bothways.design.response import refuse_rows
from bothways.design.rows import Selection
from bothways.design.scenarios import Scenarios
from bothways.design.survey import Clusters
from bothways.errors import InputError
from bothways.formula.evaluate import Evaluator
from bothways.formula.survival import surv_of
from bothways.formula.terms import Formula, columns_of
from bothways.formula.values import as_labels
from bothways.reading.table import Table

_MOST_ARMS = 6
_MOST_STEPS = 300
_MOST_MARKS = 150
_CURVE_TIMES = 60
_MOST_TICKS = 6
_MOST_HORIZONS = 3


def with_follow_up(
    design: Design, scenarios: Scenarios, encoder: ModelEncoder, selection: Selection, focus: list[str], effects: bool
) -> Profile:
    """With `effects`, it also writes the rows of the predicted curves to the store."""
    spells = Spells.of(design)
    predictors = columns_of(scenarios.nodes)
    column = next(iter(focus or predictors), "")
    names, codes = _arms(scenarios, column)
    if len(names) > 1:
        codes = np.where(selection.is_observed([column]), codes, -1)
    ticks = _round_times(float(spells.stop.max()))
    copies = design.copies()
    events = float(copies @ spells.is_event)
    has_start = "start" in design.store.slots
    ends = KaplanMeier.of(spells.reversed())
    settings = _write_curve_rows(design, scenarios, encoder, column, float(spells.stop.max())) if effects else ()
    follow_up = FollowUp(
        events=events,
        exposure=float(copies @ (spells.stop - np.maximum(spells.start, 0))),
        median=None if has_start else first_below_half(ends.times, ends.survival),
        longest=float(spells.stop.max()),
        middle_event=_event_quantile(spells, 0.5),
        strata=len(encoder.strata.combinations) if encoder.strata else 0,
        ticks=tuple(ticks.tolist()),
        column=column,
        arms=tuple(_curve(design, name, spells, codes == code, ticks) for code, name in enumerate(names)),
        settings=settings,
        held=scenarios.typical_texts(name for name in scenarios.typical if name != column),
    )
    return replace(design.profile, follow_up=follow_up, outcomes=(events,))


def _arms(scenarios: Scenarios, column: str) -> tuple[tuple[str, ...], Integers]:
    """The levels of a factor, or the two sides of a number's median. Failing that, all rows are one arm."""
    table = scenarios.table
    together = ("",), np.zeros(len(table), np.int8)
    if not column:
        return together
    predictor = scenarios.predictor(column)
    if predictor.partial or len(predictor.levels) > _MOST_ARMS or predictor.is_date:
        return together
    if predictor.levels:
        return predictor.levels, as_labels(table.values(column, as_typed=True)).recoded(predictor.levels).codes
    numbers = table.numbers(column)
    (middle,) = observed_quantiles(scenarios.sample.numbers(column), [0.5], scenarios.counts)
    if middle == numbers.max():
        return (f"below {middle:.6g}", f"{middle:.6g}"), (numbers == middle).astype(np.int8)
    return (f"up to {middle:.6g}", f"above {middle:.6g}"), (numbers > middle).astype(np.int8)


def _event_quantile(spells: Spells, share: float) -> float:
    events = spells.part(spells.is_event)
    return float(observed_quantiles(events.stop, [share], events.weights)[0])


def _round_times(longest: float) -> Floats:
    power: float = 10.0 ** math.floor(math.log10(longest / _MOST_TICKS))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if longest / (factor * power) <= _MOST_TICKS)
    return np.array([float(f"{step * count:.6g}") for count in range(int(longest / step + 1e-9) + 1)])


def _curve(design: Design, name: str, everyone: Spells, chosen: Mask, ticks: Floats) -> SurvivalCurve:
    """A survey's curve is weighted, and its counts are not."""
    spells = everyone.part(chosen)
    whole = KaplanMeier.of(spells)
    steps: Integers = np.arange(len(whole.times))
    if len(steps) > _MOST_STEPS:
        steps = _shown_steps(whole)
    log_sd = whole.log_sd[steps]
    counted = spells
    if design.outline.survey:
        clusters = Clusters.read(design.store)
        log_sd = whole.design_based_log_sd(spells, steps, clusters._replace(of_rows=clusters.of_rows[chosen]))
        counted = spells._replace(weights=np.ones(len(spells.stop)))
    censored = np.unique(spells.stop[~spells.is_event & np.isinf(spells.start)])
    # The first count is of those who enter at the origin, and are at risk just after it.
    at_risk = counted.at_risk(ticks)
    at_risk[0] = counted.weights @ (spells.start <= 0)
    return SurvivalCurve(
        name=name,
        n=float(counted.weights.sum()),
        events=float(counted.weights @ spells.is_event),
        median=first_below_half(whole.times, whole.survival),
        longest=float(spells.stop.max()),
        at_risk=tuple(at_risk.tolist()),
        times=tuple(whole.times[steps].tolist()),
        survival=tuple(whole.survival[steps].tolist()),
        log_sd=tuple(None if math.isnan(sd) else sd for sd in log_sd.tolist()),
        censored=tuple(censored.tolist()) if len(censored) <= _MOST_MARKS else (),
        is_thinned=len(steps) < len(whole.times),
    )


def _shown_steps(whole: KaplanMeier) -> Integers:
    """Evenly spaced in time and in survival, and closer near the median, whose interval is read from them."""
    last = len(whole.times) - 1
    by_time = np.searchsorted(whole.times, np.linspace(0, whole.times[-1], _MOST_STEPS // 3))
    by_height = np.searchsorted(-whole.survival, -np.linspace(1, whole.survival[-1], _MOST_STEPS // 3))
    errors = np.abs(np.log(np.maximum(2 * whole.survival, 1e-300))) / whole.log_sd
    near = np.flatnonzero(errors < 4)
    near = near[:: len(near) // _MOST_STEPS + 1]
    return np.unique(np.minimum(np.r_[0, by_time, by_height, near, last], last))


def _write_curve_rows(
    design: Design, scenarios: Scenarios, encoder: ModelEncoder, column: str, longest: float
) -> tuple[str, ...]:
    """One row for each level or quartile of the column, with the others at typical values. Returns their names."""
    names: tuple[str, ...] = ("",)
    table = scenarios.sample.take(np.zeros(1, int))
    if column:
        predictor = scenarios.predictor(column)
        if not predictor.levels:
            predictor = scenarios.at_quartiles(column)
        names = predictor.levels[:_MOST_ARMS]
        table = scenarios.sweep(predictor, 0)[1].take(np.arange(len(names)))
    try:
        rows = encoder.encode(table)
        strata = _strata(encoder, table)
    except InputError:  # such as typical values that no stratum has together
        return ()
    design.write_rows("curve", rows)
    design.store.write("curve.strata", strata)
    times = [float(f"{time:.4g}") for time in np.arange(1, _CURVE_TIMES + 1) * longest / _CURVE_TIMES]
    design.store.write("curve.times", np.tile(np.minimum(times, longest), (len(names), 1)))
    return names


def _strata(encoder: ModelEncoder, table: Table) -> Integers:
    return encoder.strata.codes(table) if encoder.strata else np.zeros(len(table), np.int64)


def time_columns(formula: Formula) -> list[str]:
    """The columns in which a row to predict for may give its own time."""
    return surv_of(formula.response).stop.columns if formula.response.is_call("Surv") else []


def write_horizons(design: Design, table: Table, encoder: ModelEncoder) -> None:
    """The strata of the rows to predict for, and their times: their own, or else a few round ones."""
    if set(time_columns(encoder.formula)) <= set(table.columns):
        stop, evaluator = surv_of(encoder.formula.response).stop, Evaluator(table)
        own = evaluator.numbers(stop)
        refuse_rows(stop, evaluator, own, own <= 0, "but a time to predict for must be above zero.")
        times = own[:, None]
    else:
        spells = Spells.of(design)
        busiest = 2 * _event_quantile(spells, 0.75)
        horizons = _round_times(min(busiest or math.inf, float(spells.stop.max())))[1 : _MOST_HORIZONS + 1]
        times = np.tile(horizons, (len(table), 1))
    design.store.write("predict.times", times)
    design.store.write("predict.strata", _strata(encoder, table))
