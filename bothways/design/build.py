"""Builds an analysis's Design: reads its file, selects the rows, codes the formula and reduces the rows."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import numpy as np

from bothways import limits
from bothways.arrays import Integers, one_thread
from bothways.config.schema import Analysis
from bothways.design.absorbed_newton import separated_rows
from bothways.design.absorbed_rows import Kept, renumbered
from bothways.design.coding import INTERCEPT
from bothways.design.condensed import reduce_design
from bothways.design.describe import described, profile_of
from bothways.design.design import Design
from bothways.design.encoder import ModelEncoder
from bothways.design.extract import Extract
from bothways.design.factors import Factors
from bothways.design.first_stage import code_instruments, with_first_stage
from bothways.design.missingness import Imputed, Missingness
from bothways.design.outcome import read_outcome
from bothways.design.predict import open_predict, read_predict, with_predictions
from bothways.design.reduction import reduce_rows
from bothways.design.repeated import with_correlated_errors
from bothways.design.rows import Selection, complete_rows, select_rows
from bothways.design.survey_rows import clusters_of
from bothways.design.within import reduce_within
from bothways.errors import InputError, listing, located, quoted, suggestion
from bothways.families import family_of
from bothways.families.base import OneParameterFamily
from bothways.formula.dates import check_dates
from bothways.formula.evaluate import Evaluator, check_calls
from bothways.formula.syntax import Node, parse
from bothways.formula.terms import Formula, columns_of, expand, parse_formula, parse_submodel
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
    with TemporaryDirectory(dir=store) as temporary, one_thread():
        scratch = Path(temporary)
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
            selection, missingness, imputed = taken.selection, None, ()
            if analysis.impute:
                selection, missingness, imputed = _fill(selection, analysis, formula, imputation)
            elif extract:
                selection = complete_rows(selection, _used_columns(analysis, formula), analysis)
            code = _code_absorbing if formula.absorbed else _code
            design, encoder, selection, _ = code(selection, analysis, formula, factors, Store(store, room=room))
            with ThreadPoolExecutor(1) as beside:  # both only read, and pass over every row
                fitted = replace(taken, selection=selection)
                profile = beside.submit(profile_of, design, fitted, analysis, formula, factors.declared)
                if not design.absorbed:
                    _reduce(design)
                design = with_first_stage(design)
        design = replace(design, profile=replace(profile.result(), missingness=missingness, imputed=imputed))
        design = described(design, analysis, selection, encoder, factors.declared, effects)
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
            keep(replace(taken, predict=new_rows, encoder=encoder, fitted_rows=selection.table.rows))
        return design


def formula_of(analysis: Analysis, columns: Collection[str]) -> tuple[Formula, Node | None]:
    """With the subset, for data that have these columns."""
    tree, subset = parsed(analysis, columns)
    weights = analysis.weights.column if analysis.weights else None
    with located("formula"):
        formula = expand(
            tree, [name for name in columns if name and name not in (weights, analysis.by, *analysis.survey_columns)]
        )
    formula = replace(formula, submodels=_submodels(analysis, formula.response, columns))
    _check_focus(analysis, formula)
    return formula, subset


def parsed(analysis: Analysis, columns: Collection[str]) -> tuple[Node, Node | None]:
    """The formula and the subset. Whether T, F and pi are constants depends on the `columns`."""
    with located("formula"):
        tree = parse_formula(analysis.formula, columns)
        check_calls(tree, also=("cbind", "Surv", "strata"))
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


def _check_focus(analysis: Analysis, formula: Formula) -> None:
    predictors = columns_of(formula.variables)
    if analysis.outline.has("two parts"):
        predictors += columns_of(dict(formula.submodels)["zero"].variables)
    for name in analysis.focus:
        if name not in predictors:
            within = next((node.columns for node in formula.variables if node.label == name), predictors)
            raise InputError(f"focus: {quoted(name)} is not a column among the predictors. {suggestion(name, within)}")


def _submodels(analysis: Analysis, response: Node, columns: Collection[str]) -> tuple[tuple[str, Formula], ...]:
    parameters = family_of(analysis.family, analysis.outline.link).parameters
    known = [parameter.name for parameter in parameters]
    constant = {parameter.name: "~ 1" for parameter in parameters if parameter.always_has_formula}
    found = {}
    for name, source in (constant | analysis.submodels).items():
        with located(f"submodels: {name}"):
            if name not in known:
                others = f"It has {listing(known)}." if known else "It has none beside the mean."
                raise InputError(f"`family: {analysis.family}` has no such parameter. {others}")
            found[name] = parse_submodel(response, source, columns)
            for variable in found[name].variables:
                check_calls(variable)
    return tuple((name, found[name]) for name in known if name in found)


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


class _Coded(NamedTuple):
    design: Design
    encoder: ModelEncoder
    selection: Selection
    """Less any rows that absorbed effects leave without information."""
    kept: Kept | None


def _code_absorbing(
    selection: Selection, analysis: Analysis, formula: Formula, factors: Factors, store: Store
) -> _Coded:
    """With the reduction. Separated rows show only in a fit, after which the rest are coded again."""
    evaluator = Evaluator(selection.table, selection.frequency(analysis))
    kept = Kept.every_row(formula.absorbed, selection.table, evaluator)
    while True:
        coded = _code(selection, analysis, formula, factors, store, kept)
        design = reduce_within(coded.design)
        separated = None if design.outline.linear else separated_rows(design)
        if separated is None:
            return coded._replace(design=design)
        assert coded.kept is not None
        kept = coded.kept.without_separated(separated)


def _code(
    selection: Selection, analysis: Analysis, formula: Formula, factors: Factors, store: Store, kept: Kept | None = None
) -> _Coded:
    """Evaluates both sides of the formula, and writes what the fits read to `store`."""
    frequency = selection.frequency(analysis)
    weights = selection.weights
    evaluator = Evaluator(selection.table, frequency, selection.filling.memory if selection.filling else None)
    family = family_of(analysis.family, analysis.outline.link)
    response, y, trials, start = read_outcome(formula.response, analysis, selection.table, evaluator, factors, weights)
    mask = None
    if kept:
        kept = kept.informative(family, y, frequency)
        if weights is not None and analysis.is_survey:  # their mean must be 1 in the rows that are left
            weights = weights / kept.of(weights).mean()
            selection = selection._replace(weights=weights)
        # Without a mask the store takes over the table's own files, which a second coding would write over.
        mask = None if analysis.outline.linear and kept.mask.all() else kept.mask
    encoder = ModelEncoder(formula, evaluator, factors, store, selection.table, mask)
    instruments = code_instruments(formula, encoder.fixed.coding, evaluator, factors, store, mask)
    factors.check_all_used()
    factors.warnings += [f"In {test}, no row has the label {quoted(word)}." for test, word in evaluator.unmatched]
    if trials is not None:  # a proportion's weights are its trials already
        weights = trials if weights is None or weights is trials else trials * weights
    for name, array in {"y": y, "trials": trials, "weights": weights, "start": start}.items():
        if array is not None:
            store.write(name, kept.of(array) if kept else array)
    if kept:
        selection = kept.within(selection, analysis)
        frequency = selection.frequency(analysis)
        store.write("kept", kept.mask)
        for index, codes in enumerate(kept.codes):
            store.write(f"absorbed{index}", codes)
    _write_order(selection, formula, store)
    _write_clusters(selection.table, analysis.clusters, kept.by_name if kept else {}, store)
    if selection.stratum_sizes is not None:
        clusters_of(selection.table, analysis, selection.stratum_sizes).write(store)
    design = Design(
        outline=analysis.outline,
        response=response,
        coding=encoder.fixed.coding,
        rows=len(selection.table),
        n=len(selection.table) if frequency is None else float(frequency.sum()),
        weighting=analysis.weights.kind if analysis.weights else None,
        has_offset=bool(formula.offsets),
        store=store,
        ar=analysis.ar or 0,
        groupings=encoder.groupings,
        submodels=encoder.submodels,
        group_effects=analysis.group_effects,
        clusters=tuple(analysis.clusters),
        absorbed=kept.record(frequency) if kept else None,
        hypotheses=analysis.hypotheses,
        instruments=instruments,
    )
    _check_model(design)
    _check_group_sizes(design)
    return _Coded(with_correlated_errors(design, selection), encoder, selection, kept)


def _check_group_sizes(design: Design) -> None:
    """Where the mean fixes a count's variance, each row may have an effect of its own, which adds to that variance."""
    is_count = design.response.trials or not design.outline.has("events")
    allows_one_each = is_count and isinstance(design.distribution, OneParameterFamily)
    noise = "sigma" if design.outline.linear else "the response's own"
    for grouping in design.groupings:
        effects = len(grouping.levels) * len(grouping.effects)
        if effects > design.n or (effects == design.n and not allows_one_each):
            raise InputError(
                f"the grouping {quoted(grouping.name)} has {effects:,} effects for {design.n:,.0f} observations, so "
                f"its variance cannot be told from {noise}. It needs more rows in each group."
            )


def _write_order(selection: Selection, formula: Formula, store: Store) -> None:
    if selection.timeline is None:
        return
    moments = selection.timeline.moments_of(selection.table)
    store.write("series", np.unique(moments.series, return_inverse=True)[1])
    lags = [node.lag for node in formula.lags.values() if node.head in formula.response.columns]
    store.write("response_lags", np.array(lags, np.int64))
    if selection.timeline.even:
        store.write("periods", moments.periods)


def _write_clusters(table: Table, names: list[str], absorbed: dict[str, Integers], store: Store) -> None:
    for index, name in enumerate(names):
        codes = absorbed[name] if name in absorbed else renumbered(table.labels(name).codes)
        if not codes.any():
            raise InputError(f"clustered errors need at least two clusters, but {quoted(name)} has one value.")
        store.write(f"cluster{index}", codes)


def _reduce(design: Design) -> None:
    centre = float(np.median(design.store.read("y") - design.vector("offset", 0.0)))
    reduction = reduce_design(design, centre)
    if not reduction.rank:
        raise InputError("every column of the design is zero, so there is nothing to estimate.")
    reduction.write(design.store)
    for name, coding in design.submodels.items():
        if len(reduce_rows(replace(design, coding=coding).blocks(), coding, 0.0).aliased):
            raise InputError(
                f"the terms of the submodel of {name} are collinear. Remove one that the others determine."
            )


def _check_model(design: Design) -> None:
    if design.outline.has("baseline hazard") and not design.coding.intercept:
        raise InputError("the baseline hazard of a Cox model stands for its intercept. Remove `0 +` or `- 1`.")
    if design.outline.has("baseline hazard") and design.coding.names == [INTERCEPT]:
        raise InputError(
            "a Cox model needs a predictor outside strata(). For the Kaplan-Meier curve of all rows, use "
            "`family: weibull`."
        )
    if design.outline.has("thresholds") and not design.coding.intercept:
        raise InputError("the thresholds of an ordinal model stand for its intercept. Remove `0 +` or `- 1`.")
    if design.baseline and design.has_offset:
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
