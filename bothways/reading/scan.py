"""One pass over a Source: plain numbers go to disk, and other cells are kept as text."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from bothways.arrays import Floats, Integers, Mask
from bothways.config.schema import Reading
from bothways.errors import InputError, quoted
from bothways.reading.columns import numeric_markers, trimmed
from bothways.reading.dates import are_digit_dates, may_be_serial_dates
from bothways.reading.numbers import points_may_group
from bothways.reading.source import LINE, Hint, Source, has_text_form
from bothways.reading.store import read_array
from bothways.reading.suspects import FOOTER_ROWS

_OPENING_ROWS = 100
_COLUMNS = 100
# A map spares clearing and filling fresh memory. But it keeps a file open, and short columns may be held by thousands.
_MAPPED_FROM = 1_000_000


class Spool:
    """One column of numbers, in memory while it is short and otherwise on disk."""

    def __init__(self, path: Path) -> None:
        self.path, self.length = path, 0
        self.only_batch: Floats | None = None
        self.has_gaps = False

    def append(self, numbers: Floats) -> None:
        if self.length:
            with self.path.open("ab") as file:
                for batch in (numbers,) if self.only_batch is None else (self.only_batch, numbers):
                    file.write(np.ascontiguousarray(batch).data)
        self.only_batch = None if self.length else numbers
        self.length += len(numbers)
        self.has_gaps |= bool(np.isnan(numbers).any())

    def first(self, count: int) -> Floats:
        if self.only_batch is not None:
            return self.only_batch[:count].copy()
        if count > _MAPPED_FROM:
            return np.asarray(np.memmap(self.path, float, "c", shape=(count,)))
        return read_array(self.path, 0, (count,), np.dtype(float))

    def at(self, rows: Integers) -> Floats:
        if self.only_batch is not None:
            return self.only_batch[rows]
        return np.asarray(np.memmap(self.path, float, "r")[rows])


class Scan:
    """Reads the columns `keys`. Those in `as_text` are not tried as numbers."""

    def __init__(
        self, source: Source, keys: list[str], as_text: Collection[str], options: Reading, folder: Path
    ) -> None:
        self.source, self.options = source, options
        self.markers = {key: options.markers(source.names[int(key)]) for key in keys}
        self.numeric_markers = {key: numeric_markers(markers) for key, markers in self.markers.items()}
        shared_markers = sorted(set(options.markers("")).intersection(*self.markers.values()))
        described = {*source.value_labels, *source.levels}
        as_text = {*as_text, *(key for key in keys if source.names[int(key)] in described)}
        self._largest, self._fractional = dict.fromkeys(keys, 0.0), set[str]()
        self.spools = {key: Spool(folder / key) for key in keys if key not in as_text}
        self.texts: dict[str, list[pl.Series]] = {key: [] for key in keys if key in as_text}
        filled, lines = [np.zeros(0, bool)], []
        late: list[str] = []
        tails: list[pl.DataFrame] = []
        hint = Hint(shared_markers, used=keys)
        for batch in _read_ahead(source.batches(hint)):
            if LINE in batch:
                lines.append(batch.drop_in_place(LINE).to_numpy())
            not_plain, numbered = self._spool(batch)
            if len(filled) == 1:
                self.texts |= {key: [] for key in not_plain}
            else:
                late += not_plain
            self._keep_text(batch, self.texts)
            hint.numeric = (
                list(self.spools) if source.notation.implied.get(".") == "." and not options.date_format else []
            )
            # A data frame has no blank lines: there, a row without values is an observation that lacks them.
            filled.append(_filled_rows(batch) if lines and not numbered else np.ones(len(batch), bool))
            last = (batch if filled[-1].all() else batch.filter(filled[-1])).tail(FOOTER_ROWS)
            tails = [last] if len(last) == FOOTER_ROWS else [*tails, last]
        tails = [last.cast(pl.String) if lines else last for last in tails]
        self.ending = pl.concat([pl.DataFrame(), *tails], how="diagonal").tail(FOOTER_ROWS)
        """The last rows that are not empty, with all their columns."""
        self.rows: Integers = np.flatnonzero(np.concatenate(filled))
        self.lines: Integers | None = np.concatenate(lines) if lines else None
        # A column that began as plain numbers has not kept its text.
        self.texts |= {key: [] for key in late}
        for batch in source.batches(Hint(used=late)) if late else ():
            self._keep_text(batch, late)

    def _keep_text(self, batch: pl.DataFrame, keys: Collection[str]) -> None:
        for key in keys:
            self.texts[key].append(_as_text(batch[key], self.source.names[int(key)]).cast(pl.Categorical))

    def _spool(self, batch: pl.DataFrame) -> tuple[list[str], bool]:
        """Appends the batch to the spools, and gives up those whose column is not plain numbers.

        Returns those, and whether some column has a number in every row.
        """
        cells, by_type = batch.to_dict(), defaultdict(list)
        for key in self.spools:
            if (dtype := cells[key].dtype) == pl.String or dtype.is_numeric():
                by_type[dtype].append(key)
        quick = {key: cells[key] for key in by_type.pop(pl.Float64(), [])}
        if by_type:  # one query, so that Polars converts the columns in parallel
            quick |= batch.select(self._converted(pl.col(keys), dtype) for dtype, keys in by_type.items()).to_dict()
        not_plain = []
        for key in list(self.spools):
            numbers = self._checked(key, cells[key], quick[key]) if key in quick else None
            if numbers is None:
                not_plain.append(key)
                self.spools.pop(key).path.unlink(missing_ok=True)
            else:
                self.spools[key].append(numbers)
        return not_plain, any(not numbers.null_count() for numbers in quick.values())

    def _converted(self, cells: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        """Null for any cell that takes more thought than a cast."""
        implied = self.source.notation.implied
        if dtype in (pl.Decimal, pl.Float32, pl.Float16):
            cells = cells.cast(pl.String)  # as the same digits in a text file: a single-precision 0.2 is 0.2
        if dtype == pl.String and implied.get(".") != ".":
            marked = cells.is_in(sorted({cell for markers in self.markers.values() for cell in markers if "," in cell}))
            pointless = pl.when(~cells.str.contains(".", literal=True) & ~marked).then(cells)
            cells = pointless.str.replace(",", ".", literal=True) if implied.get(",") == "," else pointless
        return cells.cast(pl.Float64, strict=False)

    def _checked(self, key: str, cells: pl.Series, numbers: pl.Series) -> Floats | None:
        """None unless every cell is missing or, beyond doubt, a number."""
        if self.options.date_format and are_digit_dates(cells.head(FOOTER_ROWS), self.options.date_format):
            return None
        values = self._completed(key, cells, numbers.to_numpy())
        if values is None:
            return None
        if self.numeric_markers[key]:
            values = np.where(np.isin(values, self.numeric_markers[key]), np.nan, values)
        if may_be_serial_dates(self.source.names[int(key)], values, self.options):
            return None
        return None if self._may_be_thousands(key, cells, values) else values

    def _may_be_thousands(self, key: str, cells: pl.Series, values: Floats) -> bool:
        """Whether the column's text must be seen whole, to tell 2.190 beside 810 from a decimal."""
        if self.source.notation.shows_point or self.source.notation.implied.get(".") != ".":
            return False
        if cells.dtype == pl.String:
            if cells.str.contains(".", literal=True).any() and points_may_group(cells.filter(~np.isnan(values))):
                return True
        elif self.source.line_wording is None:  # stored as numbers
            return False
        # The two kinds of cell may lie in different blocks, and a block that was parsed at once has lost its text.
        largest = self._largest[key] = np.fmax.reduce(np.abs(values), initial=self._largest[key])
        if largest < 1000 and np.any(np.floor(values) < values):
            self._fractional.add(key)
        return bool(key in self._fractional and 100 <= largest < 1000 and largest % 1 == 0)

    def _completed(self, key: str, cells: pl.Series, values: Floats) -> Floats | None:
        """With the numbers that had space around them. None if a cell is neither a number nor missing."""
        if cells.dtype != pl.String or not (unread := np.isnan(values)).any():
            return values
        others = trimmed(cells.filter(unread), self.markers[key]).to_frame()
        padded = others.select(self._converted(pl.first(), others.dtypes[0])).to_series().fill_nan(None)
        if padded.count() < others.to_series().count():
            return None
        values = values.copy()
        values[unread] = padded.to_numpy()
        return values


def _read_ahead(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Reads the next batch while the caller converts this one."""
    remaining = iter(batches)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(lambda: next(remaining, None))
        while (batch := coming.result()) is not None:
            coming = reader.submit(lambda: next(remaining, None))
            yield batch


def _as_text(cells: pl.Series, name: str) -> pl.Series:
    if not has_text_form(cells.dtype):
        raise InputError(
            f"the column {quoted(name)} is of the type {cells.dtype.base_type()}. Convert it to numbers or text."
        )
    text = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
    return text.str.replace(r" 00:00:00(\.0+)?$", "") if cells.dtype == pl.Datetime else text


def _filled_rows(batch: pl.DataFrame) -> Mask:
    filled = np.zeros(len(batch), bool)
    for cells in batch:
        filled |= (cells.cast(pl.String).str.strip_chars() != "").fill_null(False).to_numpy()
        if filled.all():
            break
    return filled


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
