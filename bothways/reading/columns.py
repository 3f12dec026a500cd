"""Decides what a column of text cells holds: numbers, dates, truth values, or labels, which its file may order."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Literal, NoReturn

import numpy as np
import polars as pl

from bothways.arrays import Integers, Mask, ranked
from bothways.config.schema import Reading
from bothways.errors import InputError, UnsettledError, quoted, suggestion
from bothways.formula.dates import date_label
from bothways.formula.syntax import column_node
from bothways.formula.values import Labels, LevelIndex, logical, number_label
from bothways.reading.dates import SERIAL_OF_1970, are_digit_dates, may_be_serial_dates, parse_dates
from bothways.reading.header import INVISIBLE, clean_name
from bothways.reading.numbers import Notation, parse_numbers, read_numbers

Kind = Literal["number", "date", "logical", "text"]
Refuse = Callable[[pl.Series, str], NoReturn]

# 12 mph, $5, <0.1, 45%, 12:30. A few such values that recur are labels (5mg, 10mg); others are measurements.
_DECORATED = r"""^(USD|EUR|GBP|CHF|R\$)?[-+−(<>=≤≥~'"\p{Sc}\s]*[0-9][0-9.,:\s]*[\p{L}\p{Sc}%°/²³*'")\s]*$"""
_MOST_DECORATED_LABELS = 12
_LARGEST_WHOLE = 1e15  # that a float holds and prints in full
# As a spreadsheet's durations and times of day arrive: 1:30:00, or 2 days, 1:30:00.
_DURATION = r"^-?([0-9]+ days?,? )?[0-9]+:[0-9]{2}:[0-9]{2}(\.[0-9]+)?$"
_AMBIGUOUS = (
    "which is ambiguous: its mark could set off decimals or thousands. "
    'Name the decimal mark with the `decimal` key: `decimal: "."` or `decimal: ","`.'
)


def type_column(
    name: str, cells: pl.Series, notation: Notation, options: Reading, declared: bool, place: Callable[[int], str]
) -> tuple[Kind, Labels]:
    """`declared` says that the user asked for a factor, so that numbers and words may mix."""
    markers = options.markers(name)
    codes, distinct = distinct_cells(cells, markers)

    def refuse(suspects: pl.Series, complaint: str) -> NoReturn:
        code = int(suspects.arg_true()[0])
        raise UnsettledError(f"{place(int(np.argmax(codes == code)))} has {quoted(distinct[code])}, {complaint}")

    if len(distinct) and distinct.str.contains("^(?i:true|false)$").all():
        truth = (distinct.str.to_uppercase() == "TRUE").to_numpy()
        return "logical", logical(np.append(truth, np.nan)[codes])
    numbers, doubtful = read_numbers(distinct, notation)
    if not numbers.null_count() and (declared or not are_digit_dates(distinct, options.date_format)):
        if doubtful.any():
            refuse(doubtful, _AMBIGUOUS)
        marked = np.isin(numbers, numeric_markers(markers))
        codes = np.where(np.append(marked, True)[codes], -1, codes)
        if not declared and may_be_serial_dates(name, numbers.to_numpy()[~marked], options):
            return "date", _serial_dates(codes, numbers, marked, options, refuse)
        return "number", _in_order(codes, _number_labels(distinct, numbers), numbers, numeric=True)
    if declared:
        return "text", _in_order(codes, distinct, _factor_order(distinct, options))
    counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
    if (days := parse_dates(distinct, options.date_format)) is not None:
        if days.null_count():
            refuse(days.is_null(), _stray(name, "date", "date_format"))
        return "date", _in_order(codes, distinct, days, numeric=True)
    _refuse_spoilt_numbers(name, distinct, counts, numbers.is_null(), refuse)
    return "text", _in_order(codes, distinct, distinct.str.to_lowercase())


def whole_number_labels(cells: pl.Series, markers: Sequence[str]) -> Labels | None:
    """What `type_column` makes of a factor that is stored as whole numbers, or None for any other column."""
    if not cells.dtype.is_numeric():
        return None
    values = cells.cast(pl.Float64).to_numpy() if cells.null_count() else cells.to_numpy()
    is_known = None
    if values.dtype.kind == "f" or numeric_markers(markers):
        is_known = ~np.isnan(values) & ~np.isin(values, numeric_markers(markers))
        values = values[is_known]
    if not len(values) or values.min() <= -_LARGEST_WHOLE or values.max() >= _LARGEST_WHOLE:
        return None
    whole = values.astype(np.int64, copy=False)
    if values.dtype.kind == "f" and np.any(whole != values):
        return None
    distinct, codes = ranked(whole, np.int32)
    if is_known is not None:
        known, codes = codes, np.full(len(cells), -1, np.int32)
        codes[is_known] = known
    return Labels(codes, tuple(map(str, distinct.tolist())), distinct.astype(float))


def trimmed(cells: pl.Series, markers: Sequence[str]) -> pl.Series:
    """Cells without surrounding space, and null where missing."""
    cells = cells.str.strip_chars(INVISIBLE).str.strip_chars()
    return pl.select(pl.when(~cells.is_in(["", *markers])).then(cells)).to_series()


def numeric_markers(markers: Sequence[str]) -> list[float]:
    """A marker such as -99 also matches -99.0."""
    with_digits = [marker for marker in markers if re.search(r"(?i)\d|inf", marker)]
    return parse_numbers(pl.Series(with_digits), ".").drop_nulls().to_list() if with_digits else []


def distinct_cells(cells: pl.Series, markers: Sequence[str]) -> tuple[Integers, pl.Series]:
    """Each row's position among the tidied values, in order of appearance, or -1 if it is missing."""
    cells = cells.cast(pl.Categorical)  # whose cells are numbers, so that only the distinct ones are read as text
    raw = cells.drop_nulls().unique(maintain_order=True)
    tidy = trimmed(raw.cast(pl.String), markers).str.normalize("NFC")
    distinct = tidy.drop_nulls().unique(maintain_order=True)
    numbers = raw.to_physical().to_numpy()
    positions = np.full(int(numbers.max(initial=0)) + 2, -1, np.int32)
    positions[numbers] = _positions(tidy, distinct)
    return positions[cells.to_physical().fill_null(len(positions) - 1).to_numpy()], distinct


def _positions(cells: pl.Series, distinct: pl.Series) -> Integers:
    if cells.equals(distinct):
        return np.arange(len(cells), dtype=np.int32)
    return cells.cast(pl.Enum(distinct), strict=False).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def _serial_dates(codes: Integers, numbers: pl.Series, marked: Mask, options: Reading, refuse: Refuse) -> Labels:
    days = numbers.filter(~marked) - SERIAL_OF_1970
    if not options.serial_dates:
        refuse(
            pl.Series(~marked),
            f"which may be a spreadsheet's number for the date {date_label(days[0])}. "
            "Write `serial_dates: true` if so, or `serial_dates: false` if these are plain numbers.",
        )
    positions = np.append(np.cumsum(~marked) - 1, -1)
    return _in_order(positions[codes], pl.Series([date_label(day) for day in days]), days, numeric=True)


def _number_labels(distinct: pl.Series, numbers: pl.Series) -> pl.Series:
    """As typed, except that 6.0 and 6,0 are the label 6, and 1,5 is 1.5."""
    pointed = distinct.str.replace(",", ".", literal=True)
    same = (pointed.cast(pl.Float64, strict=False) == numbers).fill_null(False)
    return pointed.zip_with(same, distinct).str.replace(r"^(-?[0-9]+)\.0$", "${1}")


def _factor_order(distinct: pl.Series, options: Reading) -> pl.Series:
    """Dates in time order, so that the baseline does not depend on how they are written."""
    with suppress(UnsettledError):
        days = parse_dates(distinct, options.date_format)
        if days is not None and not days.null_count():
            return days
    return distinct.str.to_lowercase()


def _refuse_spoilt_numbers(name: str, distinct: pl.Series, counts: Integers, odd: pl.Series, refuse: Refuse) -> None:
    plain, rows = len(odd) - odd.sum(), counts.sum()
    # One number may be a label among words, as in the doses 0, low and high.
    among_words = plain == 1 and distinct.str.contains(r"^[^0-9]*\p{L}[^0-9]*$|^\p{L}\S*$").any()
    if plain and not (among_words and counts[odd.to_numpy()].sum() * 2 >= rows):
        refuse(odd, _stray(name, "number", "decimal"))
    durations = distinct.str.contains(_DURATION)
    if durations.sum() * 2 >= max(len(distinct), 1):
        advice = f"Convert the column to numbers in a unit of your choice, such as minutes. {_factor_advice(name)}"
        refuse(durations, f"a duration or a time of day. {advice}")
    decorated = distinct.str.contains(_DECORATED) & odd
    if decorated.sum() > max(min(_MOST_DECORATED_LABELS, rows / 2), len(distinct) / 2, 2):
        advice = f"Leave plain numbers in the cells. {_factor_advice(name)}"
        refuse(decorated, f"a number with a unit or a sign attached. {advice}")


def _stray(name: str, kind: Kind, key: str) -> str:
    return (
        f"which is not a {kind} like the column's other cells. Correct it, add it to the `missing` key "
        f"if it marks a missing value, add its line to `skip_rows` if the row is not data, or check the `{key}` key. "
        f"{_factor_advice(name)}"
    )


def _factor_advice(name: str) -> str:
    return f"If the column holds categories, write factor({column_node(name).text})."


def _in_order(codes: Integers, labels: pl.Series, keys: pl.Series, numeric: bool = False) -> Labels:
    """Sorted by `keys`, and never by the locale. With `numeric`, the keys are what the labels stand for."""
    table = pl.DataFrame({"label": labels, "key": keys}).unique("label").sort("key", "label", descending=[False, True])
    recoding = np.append(_positions(labels, table["label"]), np.int32(-1))
    return Labels(recoding[codes], tuple(table["label"].to_list()), table["key"].to_numpy() if numeric else None)


def value_labels(stored: Mapping[object, str]) -> dict[float, str]:
    """The labels of numeric codes. Those of text, and of special missing values such as Stata's .a, are left out."""
    tidy = {float(code): clean_name(label) for code, label in stored.items() if isinstance(code, int | float)}
    return {code: label for code, label in tidy.items() if label and np.isfinite(code)}


def type_labelled(
    cells: pl.Series, labels: Mapping[float, str], markers: Sequence[str], place: Callable[[int], str]
) -> tuple[Kind, Labels]:
    """A factor in the order of its codes if each has a label, and otherwise a number. Both keep codes and labels."""
    rows, distinct = distinct_cells(cells, markers)
    names = _level_names(labels)
    # Rows to predict for may give a label in place of its code.
    spelt = distinct.replace_strict(list(names.values()), list(names), default=None, return_dtype=pl.Float64)
    codes = distinct.cast(pl.Float64, strict=False).fill_null(spelt)
    if codes.null_count():
        stray = int(codes.is_null().arg_true()[0])
        raise InputError(
            f"{place(int(np.argmax(rows == stray)))} has {quoted(distinct[stray])}, which is neither a code nor a "
            f"label. {suggestion(distinct[stray], names.values())}"
        )
    # A marker that is a number means a code, even where some label reads the same.
    absent = numeric_markers(markers)
    absent += [code for code, label in labels.items() if label in markers and not numeric_markers([label])]
    found = np.setdiff1d(codes.to_numpy(), absent)
    # Labels that no row has stay among the levels, so that a comparison can name them.
    numbers = np.union1d(found, list(labels))
    positions = np.where(np.isin(codes.to_numpy(), found), np.searchsorted(numbers, codes.to_numpy()), -1)
    levels = _distinct_levels([names.get(code) or number_label(code) for code in numbers.tolist()], numbers.tolist())
    kind: Kind = "text" if len(numbers) == len(labels) else "number"
    return kind, Labels(np.append(positions, -1).astype(np.int32)[rows], levels, numbers, labelled=True)


def _level_names(labels: Mapping[float, str]) -> dict[float, str]:
    return dict(zip(labels, _distinct_levels(list(labels.values()), list(labels)), strict=True))


def _distinct_levels(names: list[str], codes: list[float]) -> tuple[str, ...]:
    """Codes that share a label stay apart, as "Other (2)" and "Other (4)"."""
    uses = Counter(names)
    return tuple(
        name if uses[name] == 1 else f"{name} ({number_label(code)})" for name, code in zip(names, codes, strict=True)
    )


def as_factor(positions: Integers, levels: pl.Series) -> pl.Series:
    """Cells that carry the order of their `levels`. A position of -1 is missing."""
    ordered = levels.cast(pl.Enum(levels.drop_nulls().unique(maintain_order=True)))
    return ordered.extend_constant(None, 1).gather(positions.astype(np.int64))


def in_stored_order(labels: Labels, stored: pl.Series) -> Labels:
    index = LevelIndex(labels.levels)
    found = map(index.find, trimmed(stored, []).drop_nulls().str.normalize("NFC"))
    order = np.array([code for code in dict.fromkeys([*found, *range(len(labels.levels))]) if code >= 0], dtype=int)
    codes = np.append(np.argsort(order), -1).astype(np.int32)[labels.codes]
    numbers = None if labels.numbers is None else labels.numbers[order]
    return Labels(codes, tuple(labels.levels[code] for code in order), numbers, ranked=True)
