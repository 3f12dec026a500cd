"""A source's batches on their way to the scan."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from bothways.config.schema import Reading
from bothways.reading.source import LINE, Hint, Source, has_text_form

_OPENING_ROWS = 100
_COLUMNS = 100


class Intake:
    """Keeps the first rows whole, and empties skipped rows where the file has no lines for its reader to skip."""

    def __init__(self, source: Source, skip_rows: Sequence[int]) -> None:
        self.source = source
        self.skipped = [] if source.line_wording else skip_rows
        self.opening = pl.DataFrame()

    def batches(self, hint: Hint) -> Iterator[pl.DataFrame]:
        count, heads = 0, []
        for batch in self.source.batches(hint):
            if self.skipped:
                kept = ~np.isin(np.arange(len(batch)) + count + 1, self.skipped)
                batch = batch.select(pl.all().gather(pl.when(pl.Series(kept)).then(pl.int_range(pl.len()))))
            if count < _OPENING_ROWS:
                heads.append(_writable(batch.head(_OPENING_ROWS - count).drop(LINE, strict=False)))
                self.opening = pl.concat(heads)
            count += len(batch)
            yield batch


def as_cells(rows: pl.DataFrame, source: Source, options: Reading) -> pl.DataFrame:
    """The first columns as trimmed text, null where missing."""
    rows, columns = _writable(rows), []
    for key in rows.columns:
        cells = pl.col(key).str.strip_chars()
        columns.append(pl.when(~cells.is_in(["", *options.markers(source.names[int(key)])])).then(cells))
    return rows.select(columns)


def _writable(rows: pl.DataFrame) -> pl.DataFrame:
    """As text, without the columns that have no such form."""
    plain = [name for name, dtype in rows.schema.items() if has_text_form(dtype)]
    return rows.select(plain[:_COLUMNS]).cast(pl.String)
