"""The columns an analysis uses, typed. Numbers wait on disk and are loaded one column at a time."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import polars as pl

from bothways.arrays import Integers, Mask
from bothways.config.schema import Reading
from bothways.data.columns import Kind, trimmed, type_column
from bothways.data.numbers import parse_numbers
from bothways.data.source import Source
from bothways.errors import InputError, located, quoted
from bothways.formula.values import Labels, Value, as_numbers

_SUMMARY_LABEL = re.compile(r"(grand )?(totals?|sum|average|mean|summe|gesamt|totale|totaal)\s*:?", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    kind: Kind
    content: Path | Value


@dataclass(frozen=True)
class Table:
    columns: dict[str, Column]
    rows: Integers
    """Which of the columns' entries are in the table, counted from the row below the header."""
    header_line: int | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def values(self, name: str, as_typed: bool = False) -> Value:
        """With `as_typed`, a column of numbers gives its labels, where they were kept."""
        column = self.columns[name]
        if isinstance(column.content, Path):
            return np.asarray(np.memmap(column.content, float, "r")[self.rows])
        selected = column.content[self.rows]
        return as_numbers(selected) if column.kind in ("number", "date") and not as_typed else selected

    def where(self, keep: Mask) -> "Table":
        return replace(self, rows=self.rows[keep])

    def place(self, row: int) -> str:
        return _place(int(self.rows[row]), self.header_line)


def _place(row: int, header_line: int | None) -> str:
    return f"row {row + 1}" + ("" if header_line is None else f" (line {header_line + row + 1} of the file)")


def read_table(
    source: Source,
    names: Sequence[str],
    options: Reading,
    scratch: Path,
    factors: Collection[str] = (),
    filtered: Collection[str] = (),
) -> Table:
    """`factors` are the columns that the user declared to be so, and `filtered` those that `subset` looks at."""
    keys = {name: source.key(name) for name in names}
    folder = Path(mkdtemp(dir=scratch))
    spools = {name: folder / key for name, key in keys.items() if name not in factors}
    try:
        rows = _spool_numbers(source, keys, spools, options, filtered)
        rest = {name: key for name, key in keys.items() if name not in spools}
        cells = source.frame.select(pl.col(key).cast(pl.String).cast(pl.Categorical) for key in rest.values())
        text = cells.collect(engine="streaming")
    except pl.exceptions.PolarsError as error:
        raise InputError(source.explain_failure() or f"it cannot be read: {str(error).splitlines()[0]}") from None
    if not len(rows):
        raise InputError("it has a header but no rows of data.")
    columns = {name: Column("number", spool) for name, spool in spools.items()}
    types = source.frame.collect_schema()
    for name, key in rest.items():
        categorical = isinstance(types[key], pl.Categorical | pl.Enum)
        typed_numbers = types[key].is_numeric()
        with located(f"column {quoted(name)}"):
            kind, labels = type_column(
                name,
                text[key].cast(pl.String),
                replace(source, decimal=".") if typed_numbers else source,
                options,
                name in factors or categorical,
                lambda row: _place(row, source.header_line),
            )
        columns[name] = Column("text" if categorical else kind, _without_markers(labels, kind, options))
    return Table({name: columns[name] for name in names}, rows, source.header_line)


def _numeric_markers(options: Reading) -> list[float]:
    """A marker such as -99 also matches -99.0."""
    return parse_numbers(pl.Series(options.missing, dtype=pl.String), ".").drop_nulls().to_list()


def _without_markers(labels: Labels, kind: Kind, options: Reading) -> Labels:
    if kind != "number":
        return labels
    return replace(labels, codes=np.where(np.isin(as_numbers(labels), _numeric_markers(options)), -1, labels.codes))


def _spool_numbers(
    source: Source, keys: dict[str, str], spools: dict[str, Path], options: Reading, filtered: Collection[str]
) -> Integers:
    """One pass that writes plain numeric columns to their spools, and removes the others from `spools`.

    It parses every column, as only then does Polars notice a row with too many cells.
    Returns the rows that are not empty.
    """
    filled: list[Mask] = [np.zeros(0, bool)]
    ending = pl.DataFrame()
    markers = _numeric_markers(options)
    for batch in source.frame.collect_batches():
        for name in list(spools):
            numbers = _plain_numbers(batch[keys[name]], source, options)
            if numbers is None:
                del spools[name]
                continue
            with spools[name].open("ab") as spool:
                (np.where(np.isin(numbers, markers), np.nan, numbers) if markers else numbers).tofile(spool)
        filled.append(_filled_rows(batch))
        ending = pl.concat([ending, batch.tail(1000).filter(filled[-1][-1000:])], how="diagonal").tail(1000)
    rows = np.flatnonzero(np.concatenate(filled))
    if len(rows):
        _refuse_summary_row(ending, source, filtered, _place(int(rows[-1]), source.header_line))
    return rows


def _plain_numbers(cells: pl.Series, source: Source, options: Reading) -> np.ndarray | None:
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).to_numpy()
    if cells.dtype != pl.String or (source.points_may_group and cells.str.contains(".", literal=True).any()):
        return None
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    if numbers.null_count() > cells.null_count() and trimmed(cells.filter(numbers.is_null()), options).count():
        return None
    return numbers.to_numpy()


def _filled_rows(batch: pl.DataFrame) -> Mask:
    filled = np.zeros(len(batch), bool)
    for cells in batch.iter_columns():
        present = cells.str.strip_chars() != "" if cells.dtype == pl.String else cells.is_not_null()
        filled |= present.fill_null(False).to_numpy()
        if filled.all():
            break
    return filled


def _refuse_summary_row(ending: pl.DataFrame, source: Source, filtered: Collection[str], place: str) -> None:
    """A spreadsheet's last row is often a total, which would pass for an observation."""
    for name, cells in zip(source.names, ending.iter_columns(), strict=True):
        last = cells[-1]
        summary = isinstance(last, str) and _SUMMARY_LABEL.fullmatch(last.strip())
        if summary and name not in filtered and (cells == last).sum() == 1:
            raise InputError(
                f"{place} is labelled {quoted(last)}, so it seems to summarise the others. "
                f"Delete it, or settle it with a `subset` on the column {quoted(name)}."
            )
