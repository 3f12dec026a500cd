"""The one row mask of an analysis: `subset`, then the level of `by`, lags, missing values and weights of zero."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bothways.arrays import Floats, Mask
from bothways.config.schema import FILE_ORDER, Analysis, Weights
from bothways.design.arms import attendance
from bothways.design.profile import Attendance
from bothways.design.response import refuse_rows
from bothways.design.survey_rows import narrowed_sizes, refuse_missing_design, stratum_sizes
from bothways.design.timeline import Moments, Timeline
from bothways.errors import InputError, listing, located, quoted
from bothways.formula.evaluate import Evaluator, factor_columns
from bothways.formula.syntax import Node, column_node
from bothways.formula.terms import Formula, columns_of
from bothways.formula.values import LOGICAL_LEVELS, Labels, is_missing
from bothways.reading.table import Column, Table

_FEWEST_UNITS = 3  # two stretches are more often a before and an after


class Filling(NamedTuple):
    """What all the completed tables of an analysis share."""

    observed: dict[str, Column]
    """The incomplete columns, with their gaps."""
    start: dict[str, Column]
    """The same, filled in without regard to the other columns."""
    memory: dict[str, Any]
    """What the formula has learnt."""


class Selection(NamedTuple):
    table: Table
    weights: Floats | None
    left_out: dict[str, int]
    missing: dict[str, int]
    warnings: list[str]
    timeline: Timeline | None
    attendance: Attendance | None
    stratum_sizes: list[int] | None = None
    """Of a survey: see survey_rows.py."""
    filling: Filling | None = None
    """If the table's gaps have been filled."""

    @property
    def observed(self) -> Table:
        """Without any imputed values."""
        return self._with_columns(self.filling.observed if self.filling else {})

    @property
    def shared(self) -> Table:
        """Without gaps, and the same for every imputation."""
        return self._with_columns(self.filling.start if self.filling else {})

    def _with_columns(self, columns: dict[str, Column]) -> Table:
        return replace(self.table, columns=self.table.columns | columns) if columns else self.table

    def is_observed(self, names: Collection[str]) -> Mask:
        """Which rows have values of their own in all these columns."""
        known = np.ones(len(self.table), bool)
        for name in self.filling.observed.keys() & names if self.filling else ():
            known &= ~is_missing(self.observed.values(name))
        return known

    def frequency(self, analysis: Analysis) -> Floats | None:
        """The weights, if they count observations."""
        return self.weights if analysis.weights and analysis.weights.kind == "frequency" else None


def select_rows(
    file: Table,
    used: list[str],
    subset: Node | None,
    analysis: Analysis,
    formula: Formula,
    declared: Collection[str],
    screen: Callable[[Table], None],
) -> Selection:
    """`screen` sees the rows within `subset`, and may refuse them."""
    whole = file
    table, warnings = within_subset(file, subset)
    screen(table)
    left_out = {"subset": len(file) - len(table)}
    if analysis.by is not None:
        own = _has_level(table, analysis.by, analysis.by_level)
        unknown = int(is_missing(table.labels(analysis.by)).sum())
        left_out |= {"other_level": int((~own).sum()) - unknown, "no_level": unknown}
        table = table.where(own)
        file = file.where(_has_level(file, analysis.by, analysis.by_level))  # other levels' rows are no gaps in time
    timeline = None
    if analysis.order_by is not None:
        warnings += _check_file_order(table, formula, analysis)
        timeline = Timeline.of(table, analysis, file, must_be_even=bool(formula.lags or analysis.ar))
        table = timeline.with_lags(timeline.table, Moments(timeline.series, timeline.periods), formula.lags)
        if formula.lags:
            warnings += timeline.gap_warnings()
    if analysis.is_survey:
        refuse_missing_design(table, analysis)
    required = _never_imputed(analysis, formula) if analysis.impute else used
    complete, missing = _complete(table, used, required)
    kept, weights = complete, None
    if analysis.weights is not None:
        with located("weights"):
            weights = read_weights(complete, analysis.weights)
        kept = complete.where(weights > 0)
        weights = weights[weights > 0]
    left_out |= {"missing": len(table) - len(complete), "weight": len(complete) - len(kept)}
    if analysis.impute:
        _require_some_values(kept, used)
        warnings += _unimputed_response_warnings(analysis, formula, missing, required)
    decisive = {name: count for name, count in missing.items() if name in required}
    before = attendance(table, decisive, analysis, formula, declared)
    sizes = stratum_sizes(whole, kept, analysis) if analysis.is_survey else None
    return Selection(kept, weights, left_out, missing, warnings, timeline, before, sizes)


def _never_imputed(analysis: Analysis, formula: Formula) -> list[str]:
    """The columns without which a row is left out even under `impute`."""
    names = columns_of([*formula.grouping, *formula.strata])
    names += [*analysis.cluster_columns, *analysis.survey_columns, *analysis.time_columns]
    if analysis.weights:
        names.append(analysis.weights.column)
    # A likelihood does without missing responses, and an imputation model that is any simpler than it would bias it.
    outline, response = analysis.outline, formula.response.columns
    is_layered = outline.groups or outline.absorbed or outline.correlated or formula.submodels
    is_weighted = analysis.weights and analysis.weights.kind == "precision"
    is_compound = len(response) > 1 or outline.has("censored") or formula.response.is_call("cbind")
    if is_layered or is_weighted or is_compound or set(response) & set(columns_of(formula.predictors)):
        names += response
    return names


def _require_some_values(table: Table, used: list[str]) -> None:
    for name in filter(table.may_lack, used):
        if is_missing(table.values(name)).all():
            raise InputError(f"{quoted(name)} is missing in every row used, so it cannot be imputed. Remove it.")


def _unimputed_response_warnings(
    analysis: Analysis, formula: Formula, missing: dict[str, int], required: list[str]
) -> list[str]:
    lacking = [name for name in formula.response.columns if missing[name] and name in required]
    if not (lacking and analysis.impute and analysis.impute.using):
        return []
    return [
        f"In this model the response is not imputed, so rows that lack {listing(lacking)} are left out, and the "
        "columns of `using` inform only the imputed predictors."
    ]


def complete_rows(selection: Selection, used: list[str], analysis: Analysis) -> Selection:
    """Of a selection that was made for `impute`. Any other is returned as it is."""
    table, _ = _complete(selection.table, used, used)
    missing = {name: count for name, count in selection.missing.items() if name in used}
    if len(table) == len(selection.table):
        return selection._replace(missing=missing)
    left_out = selection.left_out | {"missing": selection.left_out["missing"] + len(selection.table) - len(table)}
    weights = read_weights(table, analysis.weights) if analysis.weights else None
    sizes = selection.stratum_sizes and narrowed_sizes(selection.stratum_sizes, selection.table, table, analysis)
    return Selection(table, weights, left_out, missing, selection.warnings, selection.timeline, None, sizes)


def within_subset(file: Table, subset: Node | None) -> tuple[Table, list[str]]:
    """With any warnings."""
    with located("subset"):
        table, warnings = (file, []) if subset is None else _subset(file, subset)
    table.refuse_suspects()
    return table, warnings


def _has_level(table: Table, by: str, level: str | None) -> Mask:
    labels = table.labels(by)
    if level not in labels.levels:
        raise InputError(f"by: no row of {quoted(by)} has the level {quoted(level)}.")
    return labels.codes == labels.levels.index(level)


def read_weights(table: Table, weighting: Weights) -> Floats:
    node, evaluator = column_node(weighting.column), Evaluator(table)
    weights = evaluator.numbers(node)
    refuse_rows(node, evaluator, weights, weights < 0, "but a weight cannot be negative.")
    if weighting.kind == "frequency":
        advice = (
            "but a frequency must be a whole number. For R's weights=, use `kind: precision`, and for a survey's, "
            "`kind: sampling`."
        )
        refuse_rows(node, evaluator, weights, weights % 1 != 0, advice)
    if not weights.any():
        raise InputError(f"{quoted(weighting.column)} is zero in every row.")
    if weighting.kind == "sampling":  # only their ratios matter, and at a mean of 1 they add up to the rows used
        return weights / weights[weights > 0].mean()
    return weights


def _subset(table: Table, condition: Node) -> tuple[Table, list[str]]:
    evaluator = Evaluator(table, allow_missing=True)
    truth = evaluator.variable(condition)
    if not isinstance(truth, Labels) or truth.levels != LOGICAL_LEVELS:
        raise InputError(f"{quoted(condition.text)} is not a condition. Write a comparison, such as age >= 18.")
    warnings = [f"In the subset's {test}, no row has the label {quoted(word)}." for test, word in evaluator.unmatched]
    if not np.any(truth.codes == 1):
        raise InputError(" ".join([f"no row satisfies {quoted(condition.text)}.", *warnings]))
    return table.where(truth.codes == 1), warnings


def _complete(table: Table, used: list[str], required: list[str]) -> tuple[Table, dict[str, int]]:
    """The rows that have all the `required` columns, and how many lack each one that is `used`."""
    incomplete, missing = np.zeros(len(table), bool), dict.fromkeys(used, 0)
    for name in filter(table.may_lack, used):
        absent = is_missing(table.values(name))
        missing[name] = int(absent.sum())
        if name in required:
            incomplete |= absent
    if incomplete.all():
        counts = listing(f"{quoted(name)} lacks {count:,}" for name, count in missing.items() if count)
        raise InputError(f"every row has a missing value: of {len(table):,} rows, {counts}.")
    return table.where(~incomplete), missing


def _check_file_order(table: Table, formula: Formula, analysis: Analysis) -> list[str]:
    """Refuses `order_by: .row` in what is plainly a panel or newest first, and warns of what may be a panel."""
    if analysis.order_by != FILE_ORDER or not (formula.lags or analysis.ar):
        return []
    _refuse_falling_dates(table, analysis)
    if analysis.series_by is not None:
        return []
    if formula.grouping:
        raise _several_units(formula.grouping[0].label)
    warnings = []
    for name in _factors(table, formula, analysis):
        codes = table.labels(name).codes
        codes = codes[codes >= 0]
        runs = np.count_nonzero(np.diff(codes)) + 1
        if _FEWEST_UNITS <= runs == len(np.unique(codes)):
            raise _several_units(name)
        warnings.append(
            f"`order_by: {FILE_ORDER}` takes all rows as one series. If {name} names units that each have a series "
            "of their own, say so with `series_by`; if not, a column of times in `order_by` ends this warning."
        )
    return warnings


def _refuse_falling_dates(table: Table, analysis: Analysis) -> None:
    for name, column in table.columns.items():
        if column.kind != "date":
            continue
        days = table.numbers(name)
        units = np.zeros(len(days), int)
        if analysis.series_by is not None:
            units = table.labels(analysis.series_by).codes
        order = np.argsort(units, kind="stable")
        steps = np.diff(days[order])[np.diff(units[order]) == 0]
        if np.any(steps < 0) and not np.any(steps > 0):
            raise InputError(
                f"`order_by: {FILE_ORDER}` takes the first row as the oldest, but the dates in {quoted(name)} run "
                f"backwards. Write `order_by: {name}`, or name another column of times."
            )


def _factors(table: Table, formula: Formula, analysis: Analysis) -> list[str]:
    """The columns that the model takes as groups of rows."""
    named = {name for node in formula.variables for name in factor_columns(node)}
    named |= {*analysis.levels, *analysis.reference}
    columns = dict.fromkeys(name for node in formula.variables for name in node.columns if name not in formula.lags)
    return [name for name in columns if name in named or table.columns[name].kind == "text"] + analysis.cluster_columns


def _several_units(name: str) -> InputError:
    return InputError(
        f"`order_by: {FILE_ORDER}` would run from one {quoted(name)} on into the next. If each has a series of its "
        f"own, add `series_by: {name}`. If they are stretches of one series, give a column of times in `order_by`."
    )
