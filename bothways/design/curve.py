"""The rows along which the report draws the fitted curve."""

from dataclasses import replace

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.design.design import NewRows
from bothways.design.groups import ModelEncoder
from bothways.design.profile import Curve
from bothways.design.sample import spread_sample
from bothways.errors import InputError
from bothways.formula.terms import columns_of
from bothways.formula.values import Labels, Value, as_labels, as_numbers, is_missing
from bothways.reading.table import Column, Table
from bothways.reading.units import date_label

_GRID_POINTS = 61
_MOST_LEVELS = 20
_MOST_POINTS = 500
_MOST_RANKED = 100_000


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
    texts = tuple((other, cell_text(many, other, row)) for other, row in held.items())
    return Curve(column, tuple(grid.tolist()), levels, is_date, texts, points), rows


def evenly_spaced(rows: int) -> Integers:
    return np.unique(np.linspace(0, rows - 1, _MOST_POINTS).round().astype(int))


def cell_text(table: Table, name: str, row: int) -> str:
    value = replace(table, rows=table.rows[row : row + 1]).values(name, as_typed=True)
    if is_missing(value)[0]:
        return ""
    if isinstance(value, Labels):
        return value.levels[value.codes[0]]
    return date_label(value[0]) if table.columns[name].kind == "date" else f"{value[0]:.12g}"


def _is_smooth(value: Value) -> bool:
    return not isinstance(value, Labels) and len(np.unique(value)) > 2


def _typical_row(table: Table, name: str) -> int:
    """A row with the commonest level or the middle value. Every transform accepts an observed value."""
    value = table.values(name)
    if isinstance(value, Labels):
        return int(np.argmax(value.codes == value.counts().argmax()))
    return int(np.argpartition(value, (len(value) - 1) // 2)[(len(value) - 1) // 2])
