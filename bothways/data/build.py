"""Config and data -> Design."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np

from bothways import limits
from bothways.arrays import one_thread
from bothways.config.schema import Analysis
from bothways.data.describe import described, profile_columns, profile_of
from bothways.data.design import Design
from bothways.data.encoder import check_magnitude
from bothways.data.factors import Factors
from bothways.data.formats import open_source
from bothways.data.groups import ModelEncoder
from bothways.data.predict import open_predict, with_predictions
from bothways.data.reduction import reduce_rows
from bothways.data.response import read_response
from bothways.data.rows import Selection, select_rows
from bothways.data.source import Source
from bothways.data.store import Store
from bothways.data.table import read_table
from bothways.errors import InputError, located, quoted
from bothways.formula.evaluate import FACTOR_CALLS, Evaluator, check_calls
from bothways.formula.syntax import Node, parse
from bothways.formula.terms import Formula, columns_of, expand, parse_formula
from bothways.formula.values import as_labels


def build_design(
    analysis: Analysis,
    folder: Path,
    store: Path,
    data: Source | None = None,
    predict: Source | None = None,
    effects: bool = True,
) -> Design:
    """Paths in `analysis` are relative to `folder`. `data` and `predict` stand in for its files.

    `store` is a new folder for the arrays. `effects` adds the rows that marginal effects need.
    """
    with located("formula"):
        tree = parse_formula(analysis.formula)
        check_calls(tree, also=("cbind",))
    with located("subset"):
        subset = parse(analysis.subset) if analysis.subset else None
        if subset is not None:
            check_calls(subset)
            if any(node.lag for node in subset.walk()):
                raise InputError("lag() cannot be used here, as lags are taken within the subset.")
    written = list(dict.fromkeys(node.head for node in tree.walk() if node.kind == "name"))
    store.mkdir()
    with TemporaryDirectory(dir=store) as scratch, one_thread():
        with located(analysis.data):
            data = data or open_source(folder / analysis.data, analysis, written, Path(scratch))
            for name in written:  # a misspelt column that is only subtracted would leave the real one in the model
                data.require(name)
        weights = [analysis.weights.column] if analysis.weights else []
        with located("formula"):
            formula = expand(tree, [name for name in data.names if name and name not in weights])
        builder = _Builder(analysis, formula, Store(store))
        with located(analysis.data):
            selection, rows_read = builder.select(data, subset, weights + analysis.cluster_columns, Path(scratch))
            design, encoder = builder.code(selection)
            with ThreadPoolExecutor(1) as beside:  # both only read, and pass over every row
                columns = beside.submit(profile_columns, selection, analysis, formula, builder.declared)
                _reduce(design)
        design = replace(design, profile=profile_of(data, rows_read, selection, columns.result()))
        design = described(design, analysis, selection, encoder, builder.declared, effects)
        with located("predict"):
            own_scratch = Path(mkdtemp(dir=scratch))
            predict = predict or open_predict(analysis, formula, data, folder, own_scratch)
            return (
                design
                if predict is None
                else with_predictions(design, predict, analysis, selection, encoder, own_scratch)
            )


class _Builder:
    def __init__(self, analysis: Analysis, formula: Formula, store: Store) -> None:
        self.analysis, self.formula, self.store = analysis, formula, store
        self.factors = Factors(analysis)
        self.weighting = analysis.weights.kind if analysis.weights else None
        nodes = [formula.response, *formula.predictors]
        calls = [node for root in [*nodes, *formula.grouping] for node in root.walk() if node.is_call(*FACTOR_CALLS)]
        named = [*(child for call in calls for child in call.children[:1]), *formula.grouping]
        named += filter(self.factors.declares, nodes)
        self.declared = {node.head for node in named if node.kind == "name"} | set(analysis.cluster_columns)
        """The columns that the user means as labels, whatever they hold."""
        self.declared -= {analysis.order_by}

    def frequency(self, selection: Selection) -> np.ndarray | None:
        return selection.weights if self.weighting == "frequency" else None

    def select(self, data: Source, subset: Node | None, bookkeeping: list[str], scratch: Path) -> tuple[Selection, int]:
        formula, analysis = self.formula, self.analysis
        used = list(dict.fromkeys(columns_of([formula.response, *formula.predictors, *formula.grouping]) + bookkeeping))
        filtered = subset.columns if subset else []
        sources = [formula.lags[name].head if name in formula.lags else name for name in used]
        names = list(dict.fromkeys([*sources, *filtered, *filter(None, [analysis.order_by])]))
        table = read_table(data, names, analysis, scratch, self.declared, filtered)
        return select_rows(table, used, subset, analysis, formula.lags), len(table)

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
        periods = selection.timeline.periods_of(selection.table) if selection.timeline else None
        for name, array in {"y": y, "trials": trials, "weights": weights, "periods": periods}.items():
            if array is not None:
                store.write(name, array)
        self._write_clusters(selection)
        design = Design(
            family=analysis.family,
            response=response,
            coding=encoder.fixed.coding,
            rows=len(y),
            n=len(y) if frequency is None else float(frequency.sum()),
            weighting=self.weighting,
            has_offset=bool(formula.offsets),
            store=store,
            kind=analysis.kind,
            link=analysis.link,
            ar=analysis.ar or 0,
            groupings=encoder.groupings,
            group_effects=analysis.group_effects,
            clusters=tuple(analysis.cluster_columns),
        )
        _check_model(design)
        return design, encoder

    def _write_clusters(self, selection: Selection) -> None:
        for index, name in enumerate(self.analysis.cluster_columns):
            found, codes = np.unique(as_labels(selection.table.values(name, as_typed=True)).codes, return_inverse=True)
            if len(found) < 2:
                raise InputError(f"clustered errors need at least two clusters, but {quoted(name)} has one value.")
            self.store.write(f"cluster{index}", codes)


def _reduce(design: Design) -> None:
    centre = float(np.median(design.store.read("y") - design.vector("offset", 0.0)))
    reduction = reduce_rows(design.blocks(), design.coding, centre)
    if not reduction.rank:
        raise InputError("every column of the design is zero, so there is nothing to estimate.")
    reduction.write(design.store)


def _check_model(design: Design) -> None:
    if design.response.classes and design.has_offset:
        raise InputError("a multinomial model cannot have an offset. Remove it from the formula.")
    if (count := len(design.names) * len(design.outcomes)) > limits.COEFFICIENTS:
        raise InputError(
            f"with {len(design.response.classes)} classes the model has {count:,} coefficients, past the limit of "
            f"{limits.COEFFICIENTS:,}. Merge classes or remove terms."
        )
    if design.ar and design.rows < (needed := 2 * design.ar + len(design.names) + 2):
        raise InputError(f"`ar: {design.ar}` needs at least {needed} rows, but there are {design.rows}. Lower it.")
    if design.ar and (design.ar + 1) * len(design.names) > 2 * limits.COEFFICIENTS:
        raise InputError(f"(`ar` + 1) times the coefficients is past the limit of {2 * limits.COEFFICIENTS:,}.")
