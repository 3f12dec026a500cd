"""Columns of numbers -> the records of a Fit. NaN becomes None."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bothways.arrays import Floats
from bothways.data.design import Design, NewRows
from bothways.records import Estimate, Prediction, finite

Columns = Mapping[str, Any]
Key = tuple[str, str, str]
SIGMA: list[Key] = [("auxiliary", "", "sigma"), ("auxiliary", "", "sigma2")]

Predictor = Callable[[NewRows, bool], tuple[Columns, Columns]]
"""(rows, with Monte Carlo errors) -> columns for the mean and for a new observation, each (outcomes, rows)."""

_PREDICTION_FIELDS = ("estimate", "lower", "upper", "mcse", "mcse_lower", "mcse_upper")


def coefficient_keys(design: Design) -> list[Key]:
    return [("coefficient", outcome, term) for outcome in design.outcomes for term in design.names]


def estimates(keys: Sequence[Key], columns: Columns) -> tuple[Estimate, ...]:
    return tuple(
        Estimate(key[0], key[1], key[2], **{name: finite(values[index]) for name, values in columns.items()})
        for index, key in enumerate(keys)
    )


def blanked(columns: Columns, absent: Any) -> dict[str, Floats]:
    return {name: np.where(absent, np.nan, values) for name, values in columns.items()}


def predictions(design: Design, predictor: Predictor, rows_at_once: int = 256) -> dict[str, Any]:
    """The `predictions` and `curve` fields of a Fit."""
    result = {}
    for field, name in (("predictions", "predict"), ("curve", "curve")):
        rows, records = design.new_rows(name), list[Prediction]()
        for start in range(0, len(rows.x), rows_at_once):
            block = NewRows(*(part[start : start + rows_at_once] for part in rows))
            with np.errstate(over="ignore", invalid="ignore"):
                kinds = dict(zip(("mean", "new"), predictor(block, name == "predict"), strict=True))
            records += _records(design, start, len(block.x), kinds)
        result[field] = tuple(records)
    return result


def no_predictions(rows: NewRows, errors: bool) -> tuple[Columns, Columns]:
    return {}, {}


def _records(design: Design, start: int, count: int, kinds: dict[str, Columns]) -> list[Prediction]:
    shaped = {
        kind: {name: np.reshape(columns[name], (-1, count)) for name in _PREDICTION_FIELDS if name in columns}
        for kind, columns in kinds.items()
    }
    return [
        Prediction(start + row + 1, outcome, kind, **{name: finite(v[index, row]) for name, v in columns.items()})
        for row in range(count)
        for index, outcome in enumerate(design.response.classes or ("",))
        for kind, columns in shaped.items()
    ]
