"""Builds an analysis's Design: reads its file, selects the rows, codes the formula and reduces the rows."""

import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bothways.arrays import one_thread
from bothways.config.schema import Analysis
from bothways.design.analysis_formula import formula_of, parsed
from bothways.design.coded_rows import code_absorbing, code_rows
from bothways.design.condensed import reduce_design
from bothways.design.describe import described, profile_of
from bothways.design.design import Design
from bothways.design.extract import Extract
from bothways.design.factors import Factors
from bothways.design.first_stage import with_first_stage
from bothways.design.missingness import Imputed, Missingness
from bothways.design.predict import open_predict, read_predict, with_predictions
from bothways.design.reduction import Reduction, reduce_rows
from bothways.design.rows import Selection, complete_rows, select_rows
from bothways.errors import InputError, located
from bothways.formula.dates import check_dates
from bothways.formula.syntax import Node
from bothways.formula.terms import Formula, columns_of
from bothways.reading.codes import measured_columns, refuse_codes
from bothways.reading.formats import open_source
from bothways.reading.source import Source
from bothways.reading.store import Store
from bothways.reading.table import read_table

_FEW_CELLS = 1_000_000  # for which two threads would mostly wait for each other
_MOST_RANKED = 1_000_000  # rows from which a rough centre is taken


def build_design(
    analysis: Analysis,
    folder: Path,
    store: Path,
    data: Source | None = None,
    predict: Source | None = None,
    effects: bool = True,
    extract: Extract | None = None,
    keep: Callable[[Extract], None] | None = None,
    imputation: int | None = None,
    room: int = 0,
) -> Design:
    """Paths in `analysis` are relative to `folder`. `data` and `predict` stand in for its files.

    `store` is a new folder for the arrays, past the first `room` bytes. `effects` adds the rows for marginal effects.
    An `extract` stands in for all of the files, and `keep` is handed one while its columns are still on disk.
    Under `impute`, `imputation` is the seed of one completed data set. Without it the gaps hold mere placeholders:
    that design describes the data and has the coding that all completed ones share, but must not be fitted.
    """
    tree, _ = parsed(analysis, columns=())
    written = list(dict.fromkeys(node.head for node in tree.walk() if node.kind == "name"))
    store.mkdir()
    scratch = store / ".scratch"  # made by whatever first writes there, as removing a folder can wait for the disk
    with ExitStack() as afterwards, one_thread():
        afterwards.callback(shutil.rmtree, scratch, ignore_errors=True)
        with located(analysis.data):
            if extract:
                data = extract.source
            elif data is None:
                data = open_source(folder / analysis.data, analysis, written, scratch)
            for name in written:  # a misspelt column that is only subtracted would leave the real one in the model
                data.require(name)
        formula, subset = formula_of(analysis, data.names)
        factors = Factors(analysis, formula)
        with located(analysis.data):
            taken = extract or _read(data, analysis, formula, subset, factors.declared, scratch)
            selection, missingness = taken.selection, None
            imputed: tuple[Imputed, ...] = ()
            if analysis.impute:
                selection, missingness, imputed = _fill(selection, analysis, formula, imputation)
            elif extract:
                selection = complete_rows(selection, _used_columns(analysis, formula), analysis)
            code = code_absorbing if formula.absorbed else code_rows
            design, encoder, selection, _ = code(selection, analysis, formula, factors, Store(store, room=room))
        with ThreadPoolExecutor(1) as beside:  # both pass over every row, and neither needs the other
            reducing: Callable[[], Reduction] = partial(_reduction, design)
            if not design.absorbed and design.rows * len(design.names) > _FEW_CELLS:
                reducing = beside.submit(reducing).result
            try:
                profile = profile_of(design, replace(taken, selection=selection), analysis, formula, factors.declared)
                design = replace(design, profile=replace(profile, missingness=missingness, imputed=imputed))
                design = described(design, analysis, selection, encoder, factors.declared, effects)
            finally:  # what is wrong with the model itself is the error to give
                with located(analysis.data):
                    if not design.absorbed:
                        reducing().write(design.store)
                    design = with_first_stage(design)
        with located("predict"):
            new_rows = None
            if extract and isinstance(analysis.predict, str):
                new_rows = extract.predict
            elif predict := predict or open_predict(analysis, formula, data, folder, scratch):
                # Its cells may be the data's codes or their labels.
                predict = replace(predict, value_labels=predict.value_labels | data.value_labels)
                new_rows = read_predict(predict, analysis, selection.table, formula, design, scratch)
            if new_rows is not None:
                design = with_predictions(design, new_rows, analysis, selection, encoder)
        if keep:
            keep(replace(taken, predict=new_rows, encoder=encoder, fitted_rows=selection.table.rows))
        return design


def _read(
    data: Source, analysis: Analysis, formula: Formula, subset: Node | None, declared: set[str], scratch: Path
) -> Extract:
    """Types the columns that the analysis names, and selects its rows."""
    expressions = [formula.response, *formula.predictors, *formula.grouping, *formula.instruments]
    conditions = [subset] if subset else []
    used = _used_columns(analysis, formula)
    unlagged = [formula.lags[name].head if name in formula.lags else name for name in used]
    by = [] if analysis.by is None else [analysis.by]
    names = list(dict.fromkeys([*unlagged, *columns_of(conditions), *analysis.time_columns, *by]))
    data.require_marked(analysis)
    table = read_table(data, names, analysis, scratch, declared)
    kinds = {name: column.kind for name, column in table.columns.items()}
    with located("formula"):
        check_dates(expressions, kinds)
    with located("subset"):
        check_dates(conditions, kinds)
    measured = measured_columns(table, formula, analysis, declared)
    screen = partial(refuse_codes, names=measured, source=data, analysis=analysis)
    selection = select_rows(table, used, subset, analysis, formula, declared, screen)
    return Extract(data, len(table), selection, predict=None)


def _used_columns(analysis: Analysis, formula: Formula) -> list[str]:
    modelled = columns_of([formula.response, *formula.predictors, *formula.grouping, *formula.instruments])
    weights = [analysis.weights.column] if analysis.weights else []
    auxiliary = analysis.impute.using if analysis.impute else []
    return list(dict.fromkeys([*modelled, *weights, *analysis.survey_columns, *analysis.cluster_columns, *auxiliary]))


def _fill(
    selection: Selection, analysis: Analysis, formula: Formula, seed: int | None
) -> tuple[Selection, Missingness, tuple[Imputed, ...]]:
    from bothways.design.imputation.completion import complete  # few analyses need it

    return complete(selection, analysis, formula, seed)


def _reduction(design: Design) -> Reduction:
    some = slice(None, None, 1 + (design.rows - 1) // _MOST_RANKED)
    response = design.store.pick("y", some)
    centre = float(np.median(response - design.store.pick("offset", some) if design.has_offset else response))
    reduction = reduce_design(design, centre)
    if not reduction.rank:
        raise InputError("every column of the design is zero, so there is nothing to estimate.")
    for name, coding in design.submodels.items():
        if len(reduce_rows(replace(design, coding=coding).blocks(), coding, 0.0).aliased):
            raise InputError(
                f"the terms of the submodel of {name} are collinear. Remove one that the others determine."
            )
    return reduction
