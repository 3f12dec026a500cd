"""Codes the selected rows, writes what the fits read to the store, and refuses a model that cannot be fitted."""

from typing import NamedTuple

import numpy as np

from bothways import limits
from bothways.arrays import Floats, Integers
from bothways.config.schema import Analysis
from bothways.design.absorbed_newton import separated_rows
from bothways.design.absorbed_rows import Kept, renumbered
from bothways.design.coding import INTERCEPT
from bothways.design.design import Design
from bothways.design.encoder import ModelEncoder
from bothways.design.factors import Factors
from bothways.design.first_stage import code_instruments
from bothways.design.outcome import read_outcome
from bothways.design.repeated import with_correlated_errors
from bothways.design.rows import Selection
from bothways.design.survey_rows import clusters_of
from bothways.design.within import reduce_within
from bothways.errors import InputError, quoted
from bothways.families import family_of
from bothways.families.base import OneParameterFamily
from bothways.formula.evaluate import Evaluator
from bothways.formula.syntax import Node
from bothways.formula.terms import Formula
from bothways.reading.store import Store
from bothways.reading.table import Table


class Coded(NamedTuple):
    design: Design
    encoder: ModelEncoder
    selection: Selection
    """Less any rows that absorbed effects leave without information."""
    kept: Kept | None


def code_absorbing(selection: Selection, analysis: Analysis, formula: Formula, factors: Factors, store: Store) -> Coded:
    """With the reduction. Separated rows show only in a fit, after which the rest are coded again."""
    evaluator = Evaluator(selection.table, selection.frequency(analysis))
    kept = Kept.every_row(formula.absorbed, selection.table, evaluator)
    while True:
        coded = code_rows(selection, analysis, formula, factors, store, kept)
        design = reduce_within(coded.design)
        separated = None if design.outline.linear else separated_rows(design)
        if separated is None:
            return coded._replace(design=design)
        assert coded.kept is not None
        kept = coded.kept.without_separated(separated)


def code_rows(
    selection: Selection, analysis: Analysis, formula: Formula, factors: Factors, store: Store, kept: Kept | None = None
) -> Coded:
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
    if kept:  # which may be coded a second time, from the table's files
        store.write("y", kept.of(y))
    else:
        _write_response(formula.response, y, selection.table, store)
    for name, array in {"trials": trials, "weights": weights, "start": start}.items():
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
    return Coded(with_correlated_errors(design, selection), encoder, selection, kept)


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


def _write_response(node: Node, y: Floats, table: Table, store: Store) -> None:
    """The table hands over its own file, if the response is a column as it stands."""
    is_column = node.kind == "name" and table.is_surely_finite(node.column) and y.dtype == float
    if is_column and np.array_equal(y, table.numbers(node.column)):
        table.store(node.column, y, store, "y")
    else:
        store.write("y", y)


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
