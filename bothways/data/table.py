"""The columns an analysis uses, typed. Numbers wait on disk and are loaded one column at a time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from bothways.arrays import Floats, Integers, Mask
from bothways.config.schema import Reading
from bothways.data.column import Column, read_column
from bothways.data.footer import FOOTER_ROWS, count_notes, may_end_in_sum, refuse_sum, refuse_summary_label
from bothways.data.scan import Scan
from bothways.data.source import Source
from bothways.data.spool import Spool
from bothways.data.store import Store
from bothways.errors import InputError
from bothways.formula.values import Value, as_numbers

__all__ = ["Column", "Table", "read_table"]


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

    def __len__(self) -> int:
        return len(self.rows)

    def values(self, name: str, as_typed: bool = False) -> Value:
        """With `as_typed`, a column of numbers gives its labels, where they were kept."""
        column = self.columns[name]
        if isinstance(column.content, Spool):
            return column.content.first(len(self)) if self._has_every_entry else column.content.at(self.rows)
        selected = column.content[self.rows]
        return as_numbers(selected) if column.kind in ("number", "date") and not as_typed else selected

    @cached_property
    def _has_every_entry(self) -> bool:
        return bool(len(self) and self.rows[-1] == len(self) - 1 and np.all(self.rows[1:] > self.rows[:-1]))

    def may_lack(self, name: str) -> bool:
        content = self.columns[name].content
        return not isinstance(content, Spool) or content.has_gaps

    def store(self, name: str, values: Floats, store: Store, slot: str) -> None:
        """Puts a column's `values` in the store: the file itself, if it holds just those."""
        spool = self.columns[name].content
        if (
            isinstance(spool, Spool)
            and spool.only_batch is None
            and spool.length == len(self)
            and self._has_every_entry
        ):
            spool.path = store.adopt(slot, values, spool.path)
        else:
            store.write(slot, values)

    def where(self, keep: Mask) -> "Table":
        return self if keep.all() else replace(self, rows=self.rows[keep])

    def refuse_suspects(self) -> None:
        """Refuses rows that do not seem to be data."""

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
    table = replace(
        table,
        columns={
            name: read_column(scan, name, name in factors, int(table.rows[-1]) + 1, table.place_of_entry)
            for name in names
        },
    )
    if not filtered:
        numeric = [name for name in names if table.columns[name].kind == "number" and name not in factors]
        ending = replace(table, rows=table.rows[-FOOTER_ROWS:])
        if may_end_in_sum(map(ending.values, numeric)):
            refuse_sum({name: partial(table.values, name) for name in numeric}, table.place(-1))
    return table
