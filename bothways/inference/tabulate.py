"""Columns of numbers -> the records of a Fit. NaN becomes None."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bothways import limits, progress
from bothways.arrays import Floats
from bothways.design.design import Design, NewRows
from bothways.model.model import Key
from bothways.results import Estimate, Prediction, finite

Columns = Mapping[str, Any]

Predictor = Callable[[NewRows, bool], tuple[Columns, ...]]
"""(rows, with Monte Carlo errors) -> columns (outcomes, rows) for each of the first few `_KINDS`."""

_KINDS = ("mean", "new", "typical")
PREDICTION_FIELDS = ("estimate", "lower", "upper", "mcse", "mcse_lower", "mcse_upper")


def derived_keys(design: Design) -> list[Key]:
    return [("derived", outcome, derived.term) for outcome in design.outcomes for derived in design.derived]


def estimates(keys: Sequence[Key], columns: Columns) -> tuple[Estimate, ...]:
    return tuple(
        Estimate(key[0], key[1], key[2], **{name: finite(values[index]) for name, values in columns.items()})
        for index, key in enumerate(keys)
    )


def blanked(columns: Columns, absent: Any) -> dict[str, Floats]:
    return {name: np.where(absent, np.nan, values) for name, values in columns.items()}


def predicted(
    design: Design, name: str, predictor: Predictor, rows_at_once: int = limits.PREDICTION_ROWS
) -> tuple[Prediction, ...]:
    rows, records = design.new_rows(name), list[Prediction]()
    for start in range(0, len(rows.x), rows_at_once):
        if start:
            progress.report("prediction", start, len(rows.x))
        block = rows.part(slice(start, start + rows_at_once))
        with np.errstate(over="ignore", invalid="ignore"):
            kinds = dict(zip(_KINDS, predictor(block, name == "predict"), strict=False))
        records += _records(design, start, len(block.x), kinds)
    return tuple(records)


def no_predictions(rows: NewRows, errors: bool) -> tuple[Columns, Columns]:
    return {}, {}


def _records(design: Design, start: int, count: int, kinds: dict[str, Columns]) -> list[Prediction]:
    shaped = {
        kind: {name: np.reshape(columns[name], (-1, count)) for name in PREDICTION_FIELDS if name in columns}
        for kind, columns in kinds.items()
    }
    return [
        Prediction(start + row + 1, outcome, kind, **{name: finite(v[index, row]) for name, v in columns.items()})
        for row in range(count)
        for index, outcome in enumerate(design.response.classes or ("",))
        for kind, columns in shaped.items()
    ]
