"""What a Design gains for the report: the profile of its data, and the rows behind derived quantities."""

from dataclasses import replace

import numpy as np

from bothways.arrays import Floats, Mask
from bothways.config.schema import Analysis
from bothways.design.arms import arms_of
from bothways.design.contrasts import derived_rows
from bothways.design.design import Design
from bothways.design.effect_planner import plan_effects
from bothways.design.encoder import ModelEncoder
from bothways.design.extract import Extract
from bothways.design.follow_up import with_follow_up
from bothways.design.profile import ColumnProfile, Curve, Profile, Series
from bothways.design.repeated import at_visits
from bothways.design.rows import Selection
from bothways.design.sample import spread_sample
from bothways.design.scenarios import Scenarios
from bothways.design.survey import Clusters
from bothways.design.survey_rows import survey_profile
from bothways.errors import InputError
from bothways.formula.terms import Formula, columns_of
from bothways.formula.values import Labels, Value, as_labels
from bothways.reading.passes import squares_about
from bothways.reading.table import Table

_CURVE_POINTS = 61
_SCATTER_POINTS = 500
_SERIES_POINTS = 300


def profile_of(design: Design, extract: Extract, analysis: Analysis, formula: Formula, declared: set[str]) -> Profile:
    """How each column was read, and which rows were left out."""
    selection = extract.selection
    table = selection.observed
    modelled = columns_of([formula.response, *formula.predictors, *formula.instruments])
    identifiers = {
        *analysis.survey_columns,
        *analysis.cluster_columns,
        *columns_of(formula.grouping),
        analysis.series_by,
    }
    frequency = selection.weights if design.is_counted else None
    columns = []
    for name, missing in selection.missing.items():
        own, weights = table, frequency
        if selection.filling:
            known = selection.is_observed([name])
            own, weights = table.where(known), None if frequency is None else frequency[known]
        values = own.values(name, as_typed=name in declared)
        if name in identifiers and name not in modelled:
            columns.append(
                ColumnProfile(name, "identifier", missing, groups=int(np.count_nonzero(as_labels(values).counts())))
            )
        elif design.outline.survey and (isinstance(values, Labels) or name not in modelled):  # counts, or the weights
            columns.append(_profile_column(name, own, values, missing, None))
        else:
            columns.append(_profile_column(name, own, values, missing, weights))
    before = selection.attendance
    used = {*selection.missing, *analysis.time_columns, analysis.by, *(node.head for node in formula.lags.values())}
    return Profile(
        source=extract.source.description,
        rows_read=extract.rows_read + table.skipped,
        left_out={"skipped": table.skipped, **selection.left_out},
        columns=tuple(columns),
        labels={name: label for name, label in extract.source.variable_labels.items() if name in used},
        arms=None if before is None else arms_of(design, table, before, analysis, formula, declared),
        survey=survey_profile(Clusters.read(design.store), selection.weights) if design.outline.survey else None,
    )


def _profile_column(name: str, table: Table, value: Value, missing: int, frequency: Floats | None) -> ColumnProfile:
    kind = table.columns[name].kind
    if isinstance(value, Labels):
        counts = zip(value.levels, value.counts(frequency).tolist(), strict=True)
        levels = tuple((level, count) for level, count in counts if count)
        return ColumnProfile(name, "logical" if kind == "logical" else "factor", missing, levels=levels)
    n = len(value) if frequency is None else frequency.sum()
    with np.errstate(all="ignore"):  # a column such as x in I(x > 0) may be infinite
        mean = np.average(value, weights=frequency)
        sd = np.sqrt(squares_about(mean, value, frequency) / max(n - 1, 1))
    least, greatest = table.extremes(name, value).tolist()
    return ColumnProfile(name, kind, missing, (float(mean), float(sd), least, greatest))


def described(
    design: Design, analysis: Analysis, selection: Selection, encoder: ModelEncoder, declared: set[str], effects: bool
) -> Design:
    """Writes the rows behind contrasts, adjusted means, the fitted curve and, if asked for, marginal `effects`."""
    counts = np.broadcast_to(1.0, design.rows)
    if "weights" in design.store.slots:
        counts = design.frequency() * design.vector("trials", 1.0)
    zero_part = encoder.submodel_encoders[0] if design.outline.has("two parts") else None
    scenarios = Scenarios(selection.table, encoder.fixed, declared, counts, zero_part, selection.shared)
    derived, rows = derived_rows(design, scenarios, analysis.contrasts)
    design.store.write("derived", rows)
    curve = None
    if design.outline.has("censored"):
        design = replace(design, profile=with_follow_up(design, scenarios, encoder, selection, analysis.focus, effects))
    elif design.has_fitted_means:
        curve = _curve(design, scenarios, encoder, selection, analysis.focus)
    warnings = tuple(dict.fromkeys([*selection.warnings, *encoder.fixed.factors.warnings]))
    has_response = selection.is_observed(encoder.formula.response.columns)
    profile = replace(design.profile, curve=curve, series=_series(design, selection, has_response), warnings=warnings)
    if design.is_probability:
        observed = design.copies() * design.vector("trials", 1.0) * has_response
        profile = replace(profile, outcomes=_outcomes(design, observed), trials=float(observed.sum()))
        if profile.survey:
            known = counts * has_response
            shares = tuple(total / float(known.sum()) for total in _outcomes(design, known))
            profile = replace(profile, survey=replace(profile.survey, outcome_shares=shares))
    if effects:
        plan_effects(design, scenarios, encoder, analysis.focus)
    return replace(design, derived=derived, profile=profile)


def _outcomes(design: Design, counts: Floats) -> tuple[float, ...]:
    y = design.store.read("y")
    if design.response.classes:
        return tuple(np.bincount(y.astype(int), counts, len(design.response.classes)).tolist())
    return (round(float(y @ counts), 6),)


def _curve(
    design: Design, scenarios: Scenarios, encoder: ModelEncoder, selection: Selection, focus: list[str]
) -> Curve | None:
    """Along the first numeric predictor with more than two values, or else the first predictor. The focus leads."""
    names = sorted(columns_of(scenarios.nodes), key=lambda name: name not in focus[:1])
    if not names:
        return None
    smooth = (name for name in names if name not in scenarios.factors and not scenarios.is_discrete(name))
    along = scenarios.predictor(next(smooth, names[0]))
    # The scatter shows each row once, so the curve holds every column of numbers at its unweighted median.
    unweighted = scenarios
    if np.any(scenarios.counts != 1) or scenarios.factors.intersection(columns_of(encoder.formula.predictors)):
        unweighted = Scenarios(scenarios.sample, encoder.fixed, factors=set(), counts=np.ones(len(scenarios.sample)))
    grid, table = unweighted.sweep(along, _CURVE_POINTS)
    try:
        rows = encoder.encode(table)
    except InputError:  # such as 1/x through zero, or an empty bin of cut()
        return None
    if design.weighting == "precision" and selection.weights is not None:
        rows = rows._replace(precision=np.full(len(grid), np.median(selection.weights)))
    design.write_rows("curve", at_visits(rows, table, selection, design))

    shown = spread_sample(design.rows, _SCATTER_POINTS)
    shown = shown[selection.is_observed([along.name, *encoder.formula.response.columns])[shown]]
    sample = scenarios.table.take(shown)
    if along.levels:
        codes = sample.labels(along.name).recoded(along.levels).codes
        shown = shown[codes >= 0]  # the others have a level past the last one drawn
        x = codes[codes >= 0].astype(float)
    else:
        x = sample.numbers(along.name)
    points = tuple(zip(x.tolist(), design.store.pick("y", shown).tolist(), strict=True))
    held = unweighted.typical_texts(name for name in unweighted.typical if name != along.name)
    return Curve(along.name, tuple(grid.tolist()), along.levels, along.is_date, held, points)


def _series(design: Design, selection: Selection, has_response: Mask) -> Series | None:
    """The end of the response's series, for the report's plot of it."""
    timeline = selection.timeline
    if timeline is None or not timeline.even:
        return None
    if timeline.unit is not None:
        return Series(timeline.column or "row", timeline.is_date, ())
    times = timeline.times(design.store.read("periods")[has_response][-_SERIES_POINTS:])
    points = tuple(zip(times.tolist(), design.store.read("y")[has_response][-_SERIES_POINTS:].tolist(), strict=True))
    return Series(timeline.column or "row", timeline.is_date, points)
