"""The columns an analysis uses, typed. Numbers wait on disk and are loaded one column at a time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import polars as pl

from bothways.arrays import Integers, Mask
from bothways.config.schema import Reading
from bothways.data.columns import Kind, type_column
from bothways.data.footer import count_notes, refuse_sum, refuse_summary_label
from bothways.data.numbers import Notation
from bothways.data.scan import Scan
from bothways.data.source import Source
from bothways.errors import InputError, located, quoted
from bothways.formula.values import Value, as_numbers


@dataclass(frozen=True)
class Column:
    kind: Kind
    content: Path | Value


@dataclass(frozen=True)
class Table:
    columns: dict[str, Column]
    rows: Integers
    """Which of the columns' entries are in the table, counted from the row below the header."""
    lines: Integers | None = None
    """The line of the file on which each entry starts."""
    line_wording: str | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def values(self, name: str, as_typed: bool = False) -> Value:
        """With `as_typed`, a column of numbers gives its labels, where they were kept."""
        column = self.columns[name]
        if isinstance(column.content, Path) and self._has_every_entry:
            return np.fromfile(column.content, float, len(self.rows))
        if isinstance(column.content, Path):
            return np.asarray(np.memmap(column.content, float, "r")[self.rows])
        selected = column.content[self.rows]
        return as_numbers(selected) if column.kind in ("number", "date") and not as_typed else selected

    @cached_property
    def _has_every_entry(self) -> bool:
        return bool(np.array_equal(self.rows, np.arange(len(self.rows))))

    def where(self, keep: Mask) -> "Table":
        return replace(self, rows=self.rows[keep])

    def place(self, row: int) -> str:
        return self.place_of_entry(int(self.rows[row]))

    def place_of_entry(self, entry: int) -> str:
        if self.lines is None or self.line_wording is None:
            return f"row {entry + 1}"
        return f"row {entry + 1} ({self.line_wording.format(self.lines[entry])})"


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
    as_text = {key for name, key in keys.items() if name in factors}
    scan = Scan(source, list(keys.values()), as_text, options, Path(mkdtemp(dir=scratch)))
    if not len(scan.rows):
        raise InputError("it has a header but no rows of data.")
    notes = 0 if scan.lines is None else count_notes(scan.ending, lambda n: scan.rows[-n] > scan.rows[-n - 1] + 1)
    table = Table({}, scan.rows[: len(scan.rows) - notes], scan.lines, source.line_wording)
    refuse_summary_label(scan.ending.head(len(scan.ending) - notes), source.names, {*factors, *filtered}, table.place)
    table = replace(table, columns={name: _column(scan, name, name in factors, table) for name in names})
    if not filtered:
        numeric = [name for name in names if table.columns[name].kind == "number" and name not in factors]
        refuse_sum({name: partial(table.values, name) for name in numeric}, table.place(-1))
    return table


def _column(scan: Scan, name: str, declared: bool, table: Table) -> Column:
    key = scan.source.key(name)
    if key in scan.spools:
        return Column("number", scan.spools[key])
    dtype = scan.ending[key].dtype
    categorical = isinstance(dtype, pl.Categorical | pl.Enum)
    cells = pl.concat(scan.texts.pop(key)).head(int(table.rows[-1]) + 1).cast(pl.String)
    notation = Notation.of(".") if dtype.is_numeric() else scan.source.notation
    with located(f"column {quoted(name)}"):
        kind, labels = type_column(name, cells, notation, scan.options, declared or categorical, table.place_of_entry)
    return Column("text" if categorical else kind, labels)
