"""Codes for a missing value, such as -99 or 999, that would be fitted as measurements."""

import json
import re
from collections.abc import Collection, Mapping

import numpy as np

from bothways.arrays import Floats
from bothways.config.schema import Analysis
from bothways.errors import UnsettledError, listing, quoted
from bothways.formula.syntax import Node
from bothways.formula.terms import Formula
from bothways.formula.values import Labels, number_label
from bothways.reading.columns import numeric_markers
from bothways.reading.source import Source
from bothways.reading.table import Table

# 9, 99, 999.9; 98, 997; 77, 888; their negatives; and 8 and -1 to -8.
_CODE = re.compile(r"-?(9+(\.9+)?|9+[78]|77+|8+)|-[1-7]")
_NO_ANSWER = re.compile(
    r"(?i)\b(do(n.?t| not) know|dk|refus(ed|al)|missing|unknown|no (answer|response)|prefer not"
    r"|not (applicable|asked|answered|stated|ascertained)|inapplicable|iap)\b"
)
_FEWEST_OTHERS = 5
_STEPS = 3  # doses such as 1, 3 and 9 leave a gap of three times the last
_SHOWN_ROWS = 5
_ROUNDING = 1e-12  # a computed 1 and 0.9999999999999998 are one value
_ARITHMETIC = ("+", "-", "*", "/", "^", "%%", "<", "<=", ">", ">=")


def measured_columns(table: Table, formula: Formula, analysis: Analysis, declared: Collection[str]) -> list[str]:
    """The columns whose values enter the model as numbers."""
    roots = [formula.response, *formula.predictors, *formula.instruments]
    named = [node.head for root in roots for node in root.walk() if node.kind == "name"]
    # The codes of a column that is labelled throughout matter only where they are computed with.
    computed = {child.head for root in roots for node in root.walk() if _computes(node) for child in node.children}
    if not (analysis.outline.has("events") or analysis.outline.has("classes")):
        computed.add(formula.response.head)
    if analysis.impute:
        named += analysis.impute.using
    if analysis.weights:
        named.append(analysis.weights.column)
        computed.add(analysis.weights.column)
    measured = []
    for name in dict.fromkeys(named):
        if name in table.columns:
            column = table.columns[name]
            has_codes = isinstance(column.content, Labels) and column.content.labelled
            if (column.kind == "number" and name not in declared) or (has_codes and name in computed):
                measured.append(name)
    return measured


def _computes(node: Node) -> bool:
    if node.kind == "call":
        return node.head not in ("factor", "as.factor", "relevel", "interaction", "is.na", "lag", "I")
    return node.head in _ARITHMETIC


def refuse_codes(table: Table, names: list[str], source: Source, analysis: Analysis) -> None:
    for name in names:
        labels = source.value_labels.get(name, {})
        kept = numeric_markers(analysis.kept(name))
        kept += [code for code, label in labels.items() if label in analysis.kept(name)]
        if not labels and not any(_is_code(end, kept) for end in table.extremes(name).tolist()):
            continue
        values = table.numbers(name)
        if codes := suspect_codes(values, labels, kept):
            raise UnsettledError(_complaint(table, name, values, codes, labels))


def suspect_codes(values: Floats, labels: Mapping[float, str], kept: Collection[float]) -> list[float]:
    """Values that are written like codes and lie far outside the others, or are labelled as no answer."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    unanswered = [code for code, label in labels.items() if _NO_ANSWER.search(label) and code not in kept]
    suspect = np.isin(distinct, unanswered)
    # The ordinary values reach from `low` to `high`. They take in each code that lies close by.
    low = next((index for index in range(len(distinct)) if not _is_code(distinct[index], kept)), None)
    if low is not None:
        high = next(index for index in reversed(range(len(distinct))) if not _is_code(distinct[index], kept))
        while high + 1 < len(distinct) and not _is_far(high + 1, slice(low, high + 1), distinct, counts, labels):
            high += 1
        while low > 0 and not _is_far(low - 1, slice(low, high + 1), distinct, counts, labels):
            low -= 1
        suspect[:low] = True
        suspect[high + 1 :] = True
    return [float(code) for code in distinct[suspect]]


def _is_code(value: float, kept: Collection[float]) -> bool:
    return _CODE.fullmatch(number_label(value)) is not None and value not in kept


def _is_far(index: int, ordinary: slice, distinct: Floats, counts: Floats, labels: Mapping[float, str]) -> bool:
    code, others = distinct[index], distinct[ordinary]
    gap = max(code - others[-1], others[0] - code)
    if code in labels:
        return bool(gap > 1 and len(others) > 1)
    if others[-1] - others[0] <= _ROUNDING * abs(code) or counts[ordinary].sum() < _FEWEST_OTHERS:
        return False
    only_negative = code < 0 <= others[0]
    if abs(code) < 10:  # small numbers often stand apart by chance, but seldom twice
        if counts[index] < 2:
            return False
    elif only_negative:
        return True
    return bool((only_negative or gap >= others[-1] - others[0]) and gap > _STEPS * np.diff(others).max())


def _complaint(table: Table, name: str, values: Floats, codes: list[float], labels: Mapping[float, str]) -> str:
    is_code = np.isin(values, codes)
    rows = np.flatnonzero(is_code)
    places = [table.place(int(row)) for row in rows[:_SHOWN_ROWS]]
    if len(rows) > _SHOWN_ROWS:
        places.append(f"{len(rows) - _SHOWN_ROWS:,} more")
    shown = [number_label(code) + (f" ({quoted(labels[code])})" if code in labels else "") for code in codes]
    others = values[~is_code & ~np.isnan(values)]
    reach = f" The other values run from {others.min():.6g} to {others.max():.6g}." if len(others) else ""
    column = name if name.isidentifier() else json.dumps(name, ensure_ascii=False)
    setting = f"{{{column}: [{', '.join(map(number_label, codes))}]}}"
    return (
        f"column {quoted(name)} has {listing(shown)}, which may stand for a missing value, in {listing(places)}."
        f"{reach} If so, write `missing: {setting}`; if it is data, write `keep: {setting}`."
    )
