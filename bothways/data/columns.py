"""Decides what a column of text cells holds: numbers, dates, truth values or labels."""

from collections.abc import Callable
from typing import Literal, NoReturn

import numpy as np
import polars as pl

from bothways.config.schema import Reading
from bothways.data.dates import parse_dates
from bothways.data.numbers import parse_numbers
from bothways.data.source import Source
from bothways.errors import UnsettledError, quoted
from bothways.formula.syntax import column_node
from bothways.formula.values import Labels, logical

Kind = Literal["number", "date", "logical", "text"]

# 12 mph, $5, <0.1, 45%, 12:30. A few such values are labels (5mg, 10mg); many are measurements.
_DECORATED = r"^[-+(<>≤≥~$€£¥ ]*[0-9][0-9.,: ]*[\p{L}%°$€£¥/²³) ]*$"
_MOST_DECORATED_LABELS = 12


def type_column(
    name: str, cells: pl.Series, source: Source, options: Reading, declared: bool, place: Callable[[int], str]
) -> tuple[Kind, Labels]:
    """`declared` says that the user asked for a factor, so that numbers and words may mix."""
    raw = cells.drop_nulls().unique(maintain_order=True)
    tidy = trimmed(raw.cast(pl.String), options).str.normalize("NFC")
    distinct = tidy.drop_nulls().unique(maintain_order=True)
    codes = cells.replace_strict(raw, _positions(tidy, distinct), default=-1, return_dtype=pl.Int32).to_numpy()

    def refuse(suspects: pl.Series, complaint: str) -> NoReturn:
        code = int(suspects.arg_true()[0])
        raise UnsettledError(f"{place(int(np.argmax(codes == code)))} has {quoted(distinct[code])}, {complaint}")

    if len(distinct) and distinct.str.to_uppercase().is_in(["TRUE", "FALSE"]).all():
        truth = (distinct.str.to_uppercase() == "TRUE").to_numpy()
        return "logical", logical(np.append(truth, np.nan)[codes])
    kind: Kind = "number"
    numbers = _numbers(distinct, source, refuse)
    if numbers.null_count() and not declared:
        dates = parse_dates(distinct, options.date_format)
        kind, numbers = ("number", numbers) if dates is None else ("date", dates)
        _refuse_strays(name, distinct, numbers, kind, refuse)
    if numbers.null_count():
        return "text", _in_order(codes, distinct, None)
    if kind == "number":  # 6.0 and 6,0 are the label 6
        distinct = distinct.str.replace(r"^(-?[0-9]+)[.,]0$", "${1}")
        distinct = distinct.str.replace(",", ".") if source.decimal == "," else distinct
    return kind, _in_order(codes, distinct, numbers)


def trimmed(cells: pl.Series, options: Reading) -> pl.Series:
    """Cells without surrounding space, and null where missing."""
    # The parser leaves the quotes on a cell that starts with a space.
    cells = cells.str.replace(r'^\s+"(.*)"\s*$', "${1}").str.strip_chars()
    return pl.select(pl.when(~cells.is_in(["", *options.missing])).then(cells)).to_series()


def _positions(cells: pl.Series, distinct: pl.Series) -> pl.Series:
    return cells.replace_strict(distinct, np.arange(len(distinct)), default=-1, return_dtype=pl.Int32)


def _numbers(distinct: pl.Series, source: Source, refuse: Callable[[pl.Series, str], NoReturn]) -> pl.Series:
    point, comma = parse_numbers(distinct, "."), parse_numbers(distinct, ",")
    if source.decimal is not None:
        # A workbook's own numbers have points, whatever its text cells use.
        own = not source.points_may_group and not point.null_count()
        return point if source.decimal == "." or (own and not distinct.str.contains(",").any()) else comma
    if point.null_count() != comma.null_count():
        return min(point, comma, key=pl.Series.null_count)
    differing = point.ne_missing(comma) & (distinct.str.contains(",") | source.points_may_group)
    if not point.null_count() and differing.any():
        refuse(
            differing,
            "which is ambiguous: its mark could set off decimals or thousands. "
            'Name the decimal mark with the `decimal` key: `decimal: "."` or `decimal: ","`.',
        )
    return point


def _refuse_strays(
    name: str, distinct: pl.Series, numbers: pl.Series, kind: Kind, refuse: Callable[[pl.Series, str], NoReturn]
) -> None:
    as_factor = f"If the column holds categories, write factor({column_node(name).text})."
    if numbers.null_count() and (numbers.count() > 1 or kind == "date"):
        key = "`date_format`" if kind == "date" else "`decimal`"
        refuse(
            numbers.is_null(),
            f"which is not a {kind} like the column's other cells. Correct it, add it to the `missing` key "
            f"if it marks a missing value, or check the {key} key. {as_factor}",
        )
    decorated = distinct.str.contains(_DECORATED) & numbers.is_null()
    if decorated.sum() > max(_MOST_DECORATED_LABELS, len(distinct) / 2):
        refuse(decorated, f"a number with a unit or a sign attached. Leave plain numbers in the cells. {as_factor}")


def _in_order(codes: np.ndarray, distinct: pl.Series, numbers: pl.Series | None) -> Labels:
    """Numbers by value and text ignoring case, so that the order is the same in every locale."""
    table = pl.DataFrame({"label": distinct, "key": distinct.str.to_lowercase() if numbers is None else numbers})
    table = table.unique("label").sort("key", "label", descending=[False, True])
    recoding = np.append(_positions(distinct, table["label"]).to_numpy(), np.int32(-1))
    return Labels(
        recoding[codes], tuple(table["label"].to_list()), None if numbers is None else table["key"].to_numpy()
    )
