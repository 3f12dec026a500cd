"""What a Design gains for the report: the profile of its data, and the rows behind derived quantities."""

from dataclasses import replace

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.config.schema import Analysis
from bothways.design.contrasts import derived_rows
from bothways.design.design import Design, NewRows
from bothways.design.encoder import ModelEncoder
from bothways.design.profile import ColumnProfile, Curve, Profile, Series, profile_column, profile_identifier
from bothways.design.rows import Selection
from bothways.design.sample import spread_sample
from bothways.design.scenarios import Scenarios, plan_effects
from bothways.errors import InputError
from bothways.formula.terms import Formula, columns_of
from bothways.formula.values import Labels, Value, as_labels, as_numbers
from bothways.reading.source import Source
from bothways.reading.table import Column, Table

_GRID_POINTS = 61
_MOST_LEVELS = 20
_MOST_POINTS = 500
_MOST_RANKED = 100_000
_POINTS = 300


def profile_columns(
    selection: Selection, analysis: Analysis, formula: Formula, declared: set[str]
) -> tuple[ColumnProfile, ...]:
    table = selection.table
    frequency = selection.weights if analysis.weights and analysis.weights.kind == "frequency" else None
    modelled = columns_of([formula.response, *formula.predictors])
    identifiers = {*analysis.cluster_columns, *columns_of(formula.grouping), analysis.series_by}
    found = []
    for name, missing in selection.missing.items():
        values = table.values(name, name in declared)
        if name in identifiers and name not in modelled:
            found.append(profile_identifier(name, values, missing))
        else:
            found.append(profile_column(name, table.columns[name].kind, values, missing, frequency))
    return tuple(found)


def profile_of(data: Source, rows_read: int, selection: Selection, columns: tuple[ColumnProfile, ...]) -> Profile:
    skipped = selection.table.skipped
    return Profile(data.description, rows_read + skipped, {"skipped": skipped, **selection.left_out}, columns)


def described(
    design: Design, analysis: Analysis, selection: Selection, encoder: ModelEncoder, declared: set[str], effects: bool
) -> Design:
    profile, y = design.profile, design.store.read("y")
    scenarios = Scenarios(selection.table, encoder.fixed, declared, design.frequency() * design.vector("trials", 1.0))
    derived, rows = derived_rows(design, scenarios, analysis.contrasts)
    design.store.write("derived", rows)
    precision = selection.weights if design.weighting == "precision" else None
    if curve := curve_rows(selection.table, encoder, declared, y, precision):
        design.write_rows("curve", curve[1])
        profile = replace(profile, curve=curve[0])
    warnings = tuple(dict.fromkeys([*selection.warnings, *encoder.fixed.factors.warnings]))
    profile = replace(profile, series=series_of(design, selection), warnings=warnings)
    if effects:
        plan_effects(design, scenarios)
    return replace(design, derived=derived, profile=profile)


def curve_rows(
    table: Table, encoder: ModelEncoder, factors: set[str], y: Floats, precision: Floats | None
) -> tuple[Curve, NewRows] | None:
    """Along the first numeric predictor with more than two values, or else the first predictor."""
    candidates = columns_of(encoder.formula.variables)
    if not candidates:
        return None
    shown = evenly_spaced(len(table))
    sample = replace(table, rows=table.rows[shown])
    smooth = (name for name in candidates if name not in factors and _is_smooth(sample.values(name)))
    name = next(smooth, None)
    column = name or candidates[0]
    many = replace(table, rows=table.rows[spread_sample(len(table), _MOST_RANKED)])
    held = {other: _typical_row(many, other) for other in columns_of(encoder.formula.predictors) if other != column}

    levels: tuple[str, ...] = ()
    if name is not None:
        values = as_numbers(table.values(name))
        grid = np.linspace(values.min(), values.max(), _GRID_POINTS)
        along, x = Column("number", grid), values[shown]
    else:
        labels = as_labels(table.values(column, as_typed=True))
        codes, first = (found[:_MOST_LEVELS] for found in np.unique(labels.codes, return_index=True))
        grid, levels = np.arange(len(codes), dtype=float), tuple(labels.levels[code] for code in codes)
        along = Column(table.columns[column].kind, table.values(column, as_typed=True)[first])
        x = np.searchsorted(codes, labels.codes[shown]).astype(float)
    columns = {
        other: Column(
            table.columns[other].kind, replace(many, rows=many.rows[np.full(len(grid), row)]).values(other, True)
        )
        for other, row in held.items()
    }
    try:
        rows = encoder.encode(Table(columns | {column: along}, np.arange(len(grid))))
    except InputError:  # such as 1/x through zero, or an empty bin of cut()
        return None
    if precision is not None:
        rows = rows._replace(precision=np.full(len(grid), np.median(precision)))
    points = tuple((a, b) for a, b in zip(x.tolist(), y[shown].tolist(), strict=True) if a <= grid[-1])
    is_date = name is not None and table.columns[name].kind == "date"
    texts = tuple((other, many.cell_text(other, row)) for other, row in held.items())
    return Curve(column, tuple(grid.tolist()), levels, is_date, texts, points), rows


def evenly_spaced(rows: int) -> Integers:
    return np.unique(np.linspace(0, rows - 1, _MOST_POINTS).round().astype(int))


def _is_smooth(value: Value) -> bool:
    return not isinstance(value, Labels) and len(np.unique(value)) > 2


def _typical_row(table: Table, name: str) -> int:
    """A row with the commonest level or the middle value. Every transform accepts an observed value."""
    value = table.values(name)
    if isinstance(value, Labels):
        return int(np.argmax(value.codes == value.counts().argmax()))
    return int(np.argpartition(value, (len(value) - 1) // 2)[(len(value) - 1) // 2])


def series_of(design: Design, selection: Selection) -> Series | None:
    timeline = selection.timeline
    if timeline is None or not timeline.even:
        return None
    if timeline.unit is not None:
        return Series(timeline.column or "row", timeline.is_date, ())
    times = timeline.times(design.store.read("periods")[-_POINTS:])
    points = tuple(zip(times.tolist(), design.store.read("y")[-_POINTS:].tolist(), strict=True))
    return Series(timeline.column or "row", timeline.is_date, points)
