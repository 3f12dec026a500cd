"""The user's `predict` rows, read and coded as the data were."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bothways import limits
from bothways.config.schema import Model
from bothways.data.curve import cell_text
from bothways.data.design import NewRows
from bothways.data.encoder import Encoder
from bothways.data.formats import from_rows, open_source
from bothways.data.rows import read_weights
from bothways.data.source import Source
from bothways.data.table import Table, read_table
from bothways.errors import InputError, quoted, suggestion
from bothways.formula.values import Labels, is_missing

SHOWN_ROWS = 20


def open_predict(model: Model, data: Source, needed: list[str], folder: Path, scratch: Path) -> Source | None:
    if isinstance(model.predict, str):
        options = model if model.predict == model.data else model.model_copy(update={"sheet": None})
        return open_source(folder / model.predict, options, needed, scratch)
    if not model.predict:
        return None
    for name in {name: None for row in model.predict for name in row if name not in data.names}:
        raise InputError(f"the data have no column {quoted(name)}. {suggestion(name, needed)}")
    # A row number keeps a row without values from being skipped as empty.
    return from_rows([row | {"": "row"} for row in model.predict], model)


def predict_rows(
    source: Source, model: Model, training: Table, factors: set[str], encoder: Encoder, scratch: Path
) -> tuple[NewRows, tuple[dict[str, str], ...]]:
    """The coded rows, and the first few as text."""
    names = encoder.formula.predictor_columns
    weighted = model.family == "gaussian" and model.weights and model.weights.kind == "precision"
    weighting = model.weights if weighted and model.weights and model.weights.column in source.names else None
    names = list(dict.fromkeys([*names, *([weighting.column] if weighting else [])]))
    for name in names:
        if name not in source.names:
            raise InputError(f"the rows need a value for the column {quoted(name)}.")
    labelled = {name for name in names if training.columns[name].kind == "text"}
    table = read_table(source, names, model, scratch, factors | labelled)
    most = min(limits.PREDICTION_ROWS, limits.PREDICTION_CELLS // len(encoder.coding.columns))
    if len(table) > most:
        raise InputError(f"it has {len(table):,} rows, past the limit of {most:,} for this model.")
    table = replace(
        table, columns={n: replace(c, kind="text") if n in labelled else c for n, c in table.columns.items()}
    )
    for name in names:
        _check_column(table, name, training.columns[name].kind)
    precision = None if weighting is None else read_weights(table, weighting)
    if precision is not None and not precision.all():
        raise InputError("a row to predict for cannot have a weight of zero.")
    texts = tuple({name: cell_text(table, name, row) for name in names} for row in range(len(table))[:SHOWN_ROWS])
    return encoder.encode(table, precision), texts


def _check_column(table: Table, name: str, expected: str) -> None:
    value = table.values(name, as_typed=True)
    for row in np.flatnonzero(is_missing(value))[:1]:
        raise InputError(f"{table.place(row)} has no value for the column {quoted(name)}.")
    if table.columns[name].kind != expected:
        raise InputError(
            f"the column {quoted(name)} has {quoted(cell_text(table, name, _odd_row(value)))}, "
            f"but in the data each of its cells is a {expected}{' value' if expected == 'logical' else ''}."
        )


def _odd_row(value: object) -> int:
    """The first row that is no number."""
    if not isinstance(value, Labels):
        return 0
    return int(np.argmax([not value.levels[code].lstrip("-").replace(".", "").isdigit() for code in value.codes]))
