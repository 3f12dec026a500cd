"""The columns an analysis uses, typed. Numbers wait on disk and are loaded one column at a time."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from bothways.arrays import Floats, Integers, Mask
from bothways.config.schema import Reading
from bothways.errors import InputError, UnsettledError, located, quoted
from bothways.formula.dates import date_label
from bothways.formula.values import Labels, Value, as_labels, as_numbers, is_missing
from bothways.reading.columns import Kind, in_stored_order, type_column, type_labelled, whole_number_labels
from bothways.reading.decoding import UNDECODED, require_decoded_names, undecoded
from bothways.reading.numbers import Notation
from bothways.reading.passes import extremes
from bothways.reading.scan import Scan, Spool, as_text
from bothways.reading.source import Source
from bothways.reading.store import Store
from bothways.reading.suspects import Suspects, count_notes, descriptions, summaries

_ROW_WORDING = "row {}"


@dataclass(frozen=True)
class Column:
    kind: Kind
    content: Spool | Value


@dataclass(frozen=True)
class Table:
    columns: dict[str, Column]
    rows: Integers
    """Which of the columns' entries are in the table, counted from the row below the header."""
    lines: Integers | None = None
    """The line of the file on which each entry starts."""
    line_wording: str | None = None
    skipped: int = 0
    """How many rows `skip_rows` left out."""
    skip_rows: tuple[int, ...] = ()
    suspects: tuple[Suspects, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    def values(self, name: str, as_typed: bool = False) -> Value:
        """With `as_typed`, a column of numbers gives its labels, where they were kept."""
        column = self.columns[name]
        if isinstance(column.content, Spool):
            return column.content.first(len(self)) if self._is_whole else column.content.at(self.rows)
        is_everything = self._is_whole and isinstance(column.content, Labels) and len(column.content) == len(self)
        selected = column.content if is_everything else column.content[self.rows]
        return as_numbers(selected) if column.kind in ("number", "date") and not as_typed else selected

    @cached_property
    def _is_whole(self) -> bool:
        """Whether the rows are the entries from the first on, in order and without a gap."""
        return bool(len(self) and self.rows[-1] == len(self) - 1 and np.all(self.rows[1:] > self.rows[:-1]))

    def may_lack(self, name: str) -> bool:
        content = self.columns[name].content
        if isinstance(content, Labels):
            return bool(content.codes.min(initial=0) < 0)
        return not isinstance(content, Spool) or content.has_gaps

    def is_surely_finite(self, name: str) -> bool:
        content = self.columns[name].content
        return isinstance(content, Spool) and not content.has_gaps and bool(np.isfinite(content.extremes).all())

    def extremes(self, name: str, numbers: Floats | None = None) -> Floats:
        """The least and the greatest of a column's `numbers`, which are loaded if they must be."""
        content = self.columns[name].content
        if isinstance(content, Spool) and content.length == len(self) and self._is_whole:
            return content.extremes
        return extremes(self.numbers(name) if numbers is None else numbers)

    def has_labels(self, name: str) -> bool:
        """Whether `values` gives labels."""
        column = self.columns[name]
        return isinstance(column.content, Labels) and column.kind not in ("number", "date")

    def store(self, name: str, values: Floats, store: Store, slot: str) -> None:
        """Puts a column's `values` in the store: the file itself, if it holds just those."""
        spool = self.columns[name].content
        if isinstance(spool, Spool) and not spool.held and spool.length == len(self) and self._is_whole:
            is_taken = spool.path.parent == store.path  # by another formula that has this column
            if not is_taken:
                spool.path = store.adopt(slot, values, spool.path)
                return
        store.write(slot, values)

    def take(self, rows: Integers) -> "Table":
        return replace(self, rows=self.rows[rows])

    def where(self, keep: Mask) -> "Table":
        return self if keep.all() else replace(self, rows=self.rows[keep])

    def refuse_suspects(self) -> None:
        """Refuses rows that do not seem to be data, unless a subset has left them out."""
        for suspects in self.suspects:
            entries = suspects.entries[np.isin(suspects.entries, self.rows)]
            if len(entries):
                numbers = entries + 1 if self.lines is None else self.lines[entries]
                raise suspects.error(numbers.tolist(), self.line_wording or _ROW_WORDING, self.skip_rows)

    def entries_numbered(self, numbers: Sequence[int]) -> Integers:
        """The entries that `skip_rows` or `keep_rows` names."""
        wanted = np.unique(np.array(numbers, int))
        if self.lines is None or not len(wanted):
            return wanted - 1
        return np.flatnonzero(np.isin(self.lines, wanted))

    def labels(self, name: str) -> Labels:
        """Any column as labels, spelt as they were typed."""
        return as_labels(self.values(name, as_typed=True))

    def numbers(self, name: str) -> Floats:
        return as_numbers(self.values(name))

    def cell_text(self, name: str, row: int) -> str:
        value = self.take(np.array([row])).values(name, as_typed=True)
        if is_missing(value)[0]:
            return ""
        if isinstance(value, Labels):
            return value.levels[value.codes[0]]
        return date_label(value[0]) if self.columns[name].kind == "date" else f"{value[0]:.12g}"

    def place(self, row: int) -> str:
        return self.place_of_entry(int(self.rows[row]))

    def place_of_entry(self, entry: int) -> str:
        if self.lines is None or self.line_wording is None:
            return f"row {entry + 1}"
        return f"row {entry + 1} ({self.line_wording.format(self.lines[entry])})"


def read_table(
    source: Source, names: Sequence[str], options: Reading, scratch: Path, factors: Collection[str] = ()
) -> Table:
    """`factors` are the columns that the user declared to be so."""
    require_decoded_names(source.names, names)
    keys = {name: source.key(name) for name in names}
    declared = {key for name, key in keys.items() if name in factors}
    scan = Scan(source, list(keys.values()), declared, options, scratch)
    table, notes = _rows_of(scan, options)
    for name, key in keys.items():
        _require_decoded_cells(scan.texts.get(key, []), name, table)
    opening = scan.as_cells(scan.opening[table.rows[: np.searchsorted(table.rows, len(scan.opening))]])
    table = _suspecting(table, descriptions(opening, table.rows), options)
    entries = int(table.rows[-1]) + 1
    try:
        columns = {name: _read_column(scan, name, name in factors, entries, table.place_of_entry) for name in names}
    except UnsettledError:
        table.refuse_suspects()  # a description spoils the column below it, and is the cause to name
        raise
    table = replace(table, columns=columns)
    numeric = [name for name in names if columns[name].kind == "number" and name not in factors]
    loaders = [partial(_numbers_at, table, name) for name in numeric]
    ending = scan.as_cells(scan.ending.head(len(scan.ending) - notes))
    last = scan.rows[len(scan.rows) - len(scan.ending) :][: len(ending)]
    return _suspecting(table, summaries(ending, last, table.rows, loaders), options)


def _rows_of(scan: Scan, options: Reading) -> tuple[Table, int]:
    """A table without columns yet, and the number of notes below its rows."""
    if not len(scan.rows):
        raise InputError(f"it has a header but no rows of data{' beyond `skip_rows`' if options.skip_rows else ''}.")
    lines, rows = scan.lines, scan.rows
    last = len(rows) if lines is None else int(lines[-1])
    for key, numbers in {"skip_rows": options.skip_rows, "keep_rows": options.keep_rows}.items():
        if numbers and max(numbers) > last:
            end = (scan.source.line_wording or _ROW_WORDING).format(last)
            raise InputError(f"`{key}` has {max(numbers)}, but the last row is {end}. Correct the number.")
    if both := sorted({*options.skip_rows} & {*options.keep_rows}):
        raise InputError(f"{both[0]} is in both `skip_rows` and `keep_rows`. Remove it from one.")
    table = Table({}, rows, lines, scan.source.line_wording, skip_rows=tuple(options.skip_rows))
    if options.skip_rows:
        skipped = table.entries_numbered(options.skip_rows)
        table = replace(table.where(~np.isin(rows, skipped)), skipped=len(skipped))
        if not len(table):
            raise InputError("it has no rows of data beyond `skip_rows`.")
    if lines is None:
        return table, 0
    notes = count_notes(scan.ending, lambda count: rows[-count] > rows[-count - 1] + 1)
    kept = table.entries_numbered(options.keep_rows)
    if len(kept):
        notes = min(notes, int(np.count_nonzero(rows > kept.max())))
    return replace(table, rows=rows[: len(rows) - notes]), notes


def _suspecting(table: Table, suspects: Suspects, options: Reading) -> Table:
    entries = np.setdiff1d(suspects.entries, table.entries_numbered(options.keep_rows))
    if not len(entries):
        return table
    return replace(table, suspects=(*table.suspects, replace(suspects, entries=entries)))


def _numbers_at(table: Table, name: str, entries: Integers) -> Floats:
    return (table if entries is table.rows else replace(table, rows=entries)).numbers(name)


def _require_decoded_cells(batches: list[pl.Series], name: str, table: Table) -> None:
    start = 0
    for cells in batches:
        if not cells.dtype.is_numeric() and cells.unique().cast(pl.String).str.contains(UNDECODED, literal=True).any():
            entry = start + int(cells.cast(pl.String).str.contains(UNDECODED, literal=True).arg_true()[0])
            if entry <= table.rows[-1]:  # and so not in a note
                raise undecoded(f"column {quoted(name)}: {table.place_of_entry(entry)}")
        start += len(cells)


def _read_column(scan: Scan, name: str, declared: bool, entries: int, place: Callable[[int], str]) -> Column:
    key = scan.source.key(name)
    if key in scan.spools:
        return Column("number", scan.spools[key])
    dtype = scan.ending[key].dtype
    stored = dtype.categories if isinstance(dtype, pl.Enum) else scan.source.levels.get(name)
    categorical = stored is not None or dtype == pl.Categorical
    cells = pl.concat(scan.texts.pop(key)).head(entries)
    is_plain = declared and not categorical and name not in scan.source.value_labels
    if is_plain and (whole := whole_number_labels(cells, scan.options.markers(name))) is not None:
        return Column("number", whole)
    cells = as_text(cells, name) if cells.dtype.is_numeric() else cells
    notation = Notation.of(".") if dtype.is_numeric() else scan.source.notation
    with located(f"column {quoted(name)}"):
        if name in scan.source.value_labels:
            return Column(*type_labelled(cells, scan.source.value_labels[name], scan.options.markers(name), place))
        kind, labels = type_column(name, cells, notation, scan.options, declared or categorical, place)
    if stored is not None:
        labels = in_stored_order(labels, stored)
    return Column("text" if categorical else kind, labels)
