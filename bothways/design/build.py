"""Config and data -> Design."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np

from bothways import limits
from bothways.arrays import one_thread
from bothways.config.schema import Analysis
from bothways.design.describe import described, profile_columns, profile_of
from bothways.design.design import Design
from bothways.design.encoder import ModelEncoder, check_magnitude
from bothways.design.extract import Extract
from bothways.design.factors import Factors
from bothways.design.predict import open_predict, read_predict, with_predictions
from bothways.design.reduction import reduce_rows
from bothways.design.response import read_response
from bothways.design.rows import Selection, select_rows
from bothways.errors import InputError, located, quoted
from bothways.formula.dates import check_dates
from bothways.formula.evaluate import Evaluator, check_calls, factor_columns
from bothways.formula.syntax import Node, parse
from bothways.formula.terms import Formula, columns_of, expand, parse_formula
from bothways.formula.values import as_labels
from bothways.reading.codes import measured_columns, refuse_codes
from bothways.reading.formats import open_source
from bothways.reading.source import Source
from bothways.reading.store import Store
from bothways.reading.table import Table, read_table


def build_design(
    analysis: Analysis,
    folder: Path,
    store: Path,
    data: Source | None = None,
    predict: Source | None = None,
    effects: bool = True,
    extract: Extract | None = None,
    keep: Callable[[Extract], None] | None = None,
) -> Design:
    """Paths in `analysis` are relative to `folder`. `data` and `predict` stand in for its files.

    `store` is a new folder for the arrays. `effects` adds the rows that marginal effects need.
    An `extract` stands in for all of the files, and `keep` is handed one while its columns are still on disk.
    """
    tree, _ = _parsed(analysis, columns=())
    written = list(dict.fromkeys(node.head for node in tree.walk() if node.kind == "name"))
    store.mkdir()
    with TemporaryDirectory(dir=store) as scratch, one_thread():
        with located(analysis.data):
            data = (
                extract.source
                if extract
                else data or open_source(folder / analysis.data, analysis, written, Path(scratch))
            )
            for name in written:  # a misspelt column that is only subtracted would leave the real one in the model
                data.require(name)
        tree, subset = _parsed(analysis, data.names)
        weights = [analysis.weights.column] if analysis.weights else []
        with located("formula"):
            formula = expand(tree, [name for name in data.names if name and name not in weights])
        builder = _Builder(analysis, formula, Store(store))
        with located(analysis.data):
            if extract:
                selection, rows_read = extract.selection, extract.rows_read
            else:
                selection, rows_read = builder.select(data, subset, weights + analysis.cluster_columns, Path(scratch))
            design, encoder = builder.code(selection)
            with ThreadPoolExecutor(1) as beside:  # both only read, and pass over every row
                columns = beside.submit(profile_columns, selection, analysis, formula, builder.declared)
                _reduce(design)
        design = replace(design, profile=profile_of(data, rows_read, selection, columns.result()))
        design = described(design, analysis, selection, encoder, builder.declared, effects)
        with located("predict"):
            own_scratch = Path(mkdtemp(dir=scratch))
            new_rows = None
            if extract and isinstance(analysis.predict, str):
                new_rows = extract.predict
            elif predict := predict or open_predict(analysis, formula, data, folder, own_scratch):
                # Its cells may be the data's codes or their labels.
                predict = replace(predict, value_labels=predict.value_labels | data.value_labels)
                new_rows = read_predict(predict, analysis, selection.table, formula, design, own_scratch)
            if new_rows is not None:
                design = with_predictions(design, new_rows, analysis, selection, encoder)
        if keep:
            keep(Extract(data, rows_read, selection, new_rows))
        return design


def _parsed(analysis: Analysis, columns: Collection[str]) -> tuple[Node, Node | None]:
    """The formula and the subset. Whether T, F and pi are constants depends on the `columns`."""
    with located("formula"):
        tree = parse_formula(analysis.formula, columns)
        check_calls(tree, also=("cbind",))
        if any(node.is_call("is.na") for node in tree.walk()):
            raise InputError(
                "is.na() works only in `subset`, as a row with a missing value in a column of the formula is left "
                "out first. Compute the term as a column of the data."
            )
    if not analysis.subset:
        return tree, None
    with located("subset"):
        subset = parse(analysis.subset, columns)
        check_calls(subset)
        if any(node.lag for node in subset.walk()):
            raise InputError("lag() cannot be used here, as lags are taken within the subset.")
    return tree, subset


class _Builder:
    def __init__(self, analysis: Analysis, formula: Formula, store: Store) -> None:
        self.analysis, self.formula, self.store = analysis, formula, store
        self.weighting = analysis.weights.kind if analysis.weights else None
        nodes = [formula.response, *formula.predictors]
        self.factors = Factors(analysis, nodes)
        named = [*formula.grouping, *filter(self.factors.declares, nodes)]
        self.declared = {node.head for node in named if node.kind == "name"}
        """The columns that the user means as labels, whatever they hold."""
        self.declared |= self.factors.made_factors
        self.declared.update(*map(factor_columns, formula.grouping))
        self.declared.update(analysis.cluster_columns, analysis.time_columns)
        self.declared -= {analysis.time_column}

    def frequency(self, selection: Selection) -> np.ndarray | None:
        return selection.weights if self.weighting == "frequency" else None

    def select(self, data: Source, subset: Node | None, bookkeeping: list[str], scratch: Path) -> tuple[Selection, int]:
        formula, analysis = self.formula, self.analysis
        used = list(dict.fromkeys(columns_of([formula.response, *formula.predictors, *formula.grouping]) + bookkeeping))
        filtered = subset.columns if subset else []
        sources = [formula.lags[name].head if name in formula.lags else name for name in used]
        names = list(dict.fromkeys([*sources, *filtered, *analysis.time_columns]))
        data.require_marked(analysis)
        table = read_table(data, names, analysis, scratch, self.declared)
        with located("formula"):
            _check_dates([formula.response, *formula.predictors, *formula.grouping], table)
        with located("subset"):
            _check_dates([subset] if subset else [], table)
        measured = measured_columns(table, formula, analysis, self.declared)
        screen = partial(refuse_codes, names=measured, source=data, analysis=analysis)
        return select_rows(table, used, subset, analysis, formula, screen), len(table)

    def code(self, selection: Selection) -> tuple[Design, ModelEncoder]:
        analysis, formula, store = self.analysis, self.formula, self.store
        frequency, weights = self.frequency(selection), selection.weights
        evaluator = Evaluator(selection.table, frequency)
        response, y, trials = read_response(formula.response, analysis, evaluator, self.factors, weights)
        check_magnitude(formula.response, y)
        encoder = ModelEncoder(formula, evaluator, self.factors, store, selection.table)
        self.factors.check_all_used()
        self.factors.warnings += [f"In {test}, no row has the label {quoted(w)}." for test, w in evaluator.unmatched]
        if trials is not None:  # a proportion's weights are its trials already
            weights = trials if weights is None or weights is trials else trials * weights
        for name, array in {"y": y, "trials": trials, "weights": weights}.items():
            if array is not None:
                store.write(name, array)
        self._write_order(selection)
        self._write_clusters(selection)
        design = Design(
            outline=analysis.outline,
            response=response,
            coding=encoder.fixed.coding,
            rows=len(y),
            n=len(y) if frequency is None else float(frequency.sum()),
            weighting=self.weighting,
            has_offset=bool(formula.offsets),
            store=store,
            ar=analysis.ar or 0,
            groupings=encoder.groupings,
            group_effects=analysis.group_effects,
            clusters=tuple(analysis.cluster_columns),
        )
        _check_model(design)
        return design, encoder

    def _write_order(self, selection: Selection) -> None:
        if selection.timeline is None:
            return
        moments = selection.timeline.moments_of(selection.table)
        self.store.write("series", np.unique(moments.series, return_inverse=True)[1])
        lags = [node.lag for node in self.formula.lags.values() if node.head in self.formula.response.columns]
        self.store.write("response_lags", np.array(lags, np.int64))
        if selection.timeline.even:
            self.store.write("periods", moments.periods)

    def _write_clusters(self, selection: Selection) -> None:
        for index, name in enumerate(self.analysis.cluster_columns):
            found, codes = np.unique(as_labels(selection.table.values(name, as_typed=True)).codes, return_inverse=True)
            if len(found) < 2:
                raise InputError(f"clustered errors need at least two clusters, but {quoted(name)} has one value.")
            self.store.write(f"cluster{index}", codes)


def _check_dates(expressions: list[Node], table: Table) -> None:
    dates = [name for name, column in table.columns.items() if column.kind == "date"]
    numbers = [name for name, column in table.columns.items() if column.kind == "number"]
    for expression in expressions:
        check_dates(expression, dates, numbers)


def _reduce(design: Design) -> None:
    centre = float(np.median(design.store.read("y") - design.vector("offset", 0.0)))
    reduction = reduce_rows(design.blocks(), design.coding, centre)
    if not reduction.rank:
        raise InputError("every column of the design is zero, so there is nothing to estimate.")
    reduction.write(design.store)


def _check_model(design: Design) -> None:
    if design.response.classes and design.has_offset:
        raise InputError("a multinomial model cannot have an offset.")
    if (count := len(design.names) * len(design.outcomes)) > limits.COEFFICIENTS:
        raise InputError(
            f"with {len(design.response.classes)} classes the model has {count:,} coefficients, past the limit of "
            f"{limits.COEFFICIENTS:,}. Merge classes or remove terms."
        )
    if design.ar and design.rows < (needed := 2 * design.ar + len(design.names) + 2):
        raise InputError(f"`ar: {design.ar}` needs at least {needed} rows, but there are {design.rows}. Lower it.")
    if design.ar and (design.ar + 1) * len(design.names) > 2 * limits.COEFFICIENTS:
        raise InputError(f"(`ar` + 1) times the coefficients is past the limit of {2 * limits.COEFFICIENTS:,}.")
