"""Predictions from finished fits. The rows are read, checked and coded by the code behind the `predict` key."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from bothways.api.frames import is_frame, is_path, own_index, table_frame
from bothways.api.held import Held
from bothways.arrays import one_thread
from bothways.config.absorbed import NO_PREDICTIONS
from bothways.config.loading import validate_config
from bothways.design.design import Design
from bothways.design.predict import open_predict, read_predict, with_predictions
from bothways.errors import InputError, located
from bothways.inference.existence import no_predictions
from bothways.reading.formats import from_frame
from bothways.reading.store import Store
from bothways.results import Fit, Prediction


def predictions(held: Held, rows: Any, fits: list[Fit]) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The rows of predictions.csv under the index of `rows`, and any warnings about them."""
    if held.subject.design.outline.absorbed:
        raise InputError(f"predict() is not available with absorbed fixed effects (after |), {NO_PREDICTIONS}")
    with one_thread():
        design, index = _with_rows(held, rows)
        answered = [Fit(fit.interval, (), predictions=_forecasts(fit, design), label=fit.label) for fit in fits]
    frame = table_frame({held.subject.name: answered}, "predictions.csv")
    return frame.set_axis(index[frame["row"].to_numpy() - 1]), design.profile.warnings


def _forecasts(fit: Fit, design: Design) -> tuple[Prediction, ...]:
    if fit.forecaster is None:
        return no_predictions(design, "predict")
    return fit.forecaster(design)


def _with_rows(held: Held, rows: Any) -> tuple[Design, pd.Index]:
    extract, design, analysis = held.extract, held.subject.design, held.subject.analysis
    encoder, data = extract.encoder, extract.source
    assert encoder is not None
    analysis = analysis.model_copy(update={"predict": None if is_frame(rows) else _validated(rows)})
    store = Store(None, dict(design.store.slots), dict(design.store.held))  # the fitted design keeps its own rows
    design = replace(design, store=store, feedback=(), profile=replace(design.profile, warnings=()))
    with TemporaryDirectory(prefix="bothways-") as scratch, located("predict"):
        if is_frame(rows):
            source = from_frame(rows, analysis)
        elif (opened := open_predict(analysis, encoder.formula, data, Path(), Path(scratch))) is not None:
            source = opened
        else:
            raise InputError("there are no rows.")
        source = replace(source, value_labels=source.value_labels | data.value_labels)
        table = read_predict(source, analysis, extract.selection.table, encoder.formula, design, Path(scratch))
        index = own_index(rows) if is_frame(rows) else None
        if index is None:
            index = pd.RangeIndex(len(table))
        if len(table) < len(index):  # a file's empty lines are skipped, but a frame's rows are all meant
            raise InputError(f"row {np.setdiff1d(np.arange(len(index)), table.rows)[0] + 1} has no values.")
        return with_predictions(design, table, analysis, extract.selection, encoder), index


def _validated(rows: Any) -> Any:
    """A path or a list of rows, as the config would hold it."""
    if not is_path(rows) and not isinstance(rows, list | tuple):
        raise InputError(
            f"the new rows must be a data frame, a mapping, a list of rows or a path, not {type(rows).__name__}."
        )
    keys = {"data": "data", "formula": "y ~ 1", "predict": os.fspath(rows) if is_path(rows) else rows}
    try:
        return validate_config({"analyses": {"any": keys}}).analyses["any"].predict
    except InputError as error:
        raise InputError(str(error).replace("analyses.any.", "")) from None
