"""Columns whose file stores more than their cells: labels for their codes, or an order for their levels."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from bothways.arrays import Integers
from bothways.errors import InputError, quoted, suggestion
from bothways.formula.values import Labels, LevelIndex, number_label
from bothways.reading.columns import Kind, distinct_cells, numeric_markers, trimmed
from bothways.reading.header import clean_name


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
    return Labels(codes, tuple(labels.levels[code] for code in order), numbers)
