"""One pass over a Source: plain numbers go to disk, and other cells are kept as text."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from bothways.arrays import Floats, Integers, Mask
from bothways.config.schema import Reading
from bothways.errors import InputError, quoted
from bothways.reading.columns import numeric_markers, trimmed
from bothways.reading.dates import are_digit_dates, may_be_serial_dates
from bothways.reading.numbers import points_may_group
from bothways.reading.passes import extremes
from bothways.reading.source import LINE, Hint, Source, has_text_form, read_ahead
from bothways.reading.suspects import FOOTER_ROWS

_OPENING_ROWS = 100
_COLUMNS = 100
_SCANS = itertools.count()
# A wide file has few rows in each batch, and would open every column's file for each.
_HELD_ROWS, _HELD_CELLS = 100_000, 1 << 24
# A map spares clearing and filling fresh memory. But it keeps a file open, and short columns may be held by thousands.
_MAPPED_FROM = 1_000_000


class Spool:
    """One column of numbers, in memory while it is a single batch or has up to `room` rows, and otherwise on disk."""

    def __init__(self, path: Path, room: int) -> None:
        self.path = path
        self.room = room
        self.length = 0
        self.held: list[Floats] = []
        self.has_gaps = False
        self.extremes = np.full(2, np.nan)
        """The least and the greatest, taken while each batch is in the cache."""

    def append(self, numbers: Floats) -> None:
        is_on_disk = self.length and not self.held
        self.held.append(numbers)
        if is_on_disk or (self.length and self.length + len(numbers) > self.room):
            self.path.parent.mkdir(exist_ok=True)
            with self.path.open("ab") as file:
                file.writelines(np.ascontiguousarray(batch).data for batch in self.held)
            self.held = []
        self.length += len(numbers)
        self.has_gaps |= bool(np.isnan(numbers).any())
        self.extremes = extremes(numbers, *self.extremes)

    def first(self, count: int) -> Floats:
        if self.held:
            return self._joined()[:count]
        if count > _MAPPED_FROM:
            return np.asarray(np.memmap(self.path, float, "c", shape=(count,)))
        return np.fromfile(self.path, float, count)

    def at(self, rows: Integers) -> Floats:
        return self._joined()[rows] if self.held else np.asarray(np.memmap(self.path, float, "r")[rows])

    def _joined(self) -> Floats:
        if len(self.held) > 1:
            self.held = [np.concatenate(self.held)]
        self.held[0].flags.writeable = False  # as it is handed out without a copy
        return self.held[0]


class Scan:
    """Reads the columns `keys`. Those in `as_text` are not tried as numbers."""

    def __init__(
        self, source: Source, keys: list[str], as_text: Collection[str], options: Reading, folder: Path
    ) -> None:
        self.source = source
        self.options = options
        self.markers = {key: options.markers(source.names[int(key)]) for key in keys}
        self.numeric_markers = {key: numeric_markers(markers) for key, markers in self.markers.items()}
        described = {*source.value_labels, *source.levels}
        as_text = {*as_text, *(key for key in keys if source.names[int(key)] in described)}
        prefix = next(_SCANS)  # the folder is shared
        room = min(_HELD_ROWS, _HELD_CELLS // max(len(keys), 1))
        self.spools = {key: Spool(folder / f"{prefix}.{key}", room) for key in keys if key not in as_text}
        self.texts: dict[str, list[pl.Series]] = {key: [] for key in keys if key in as_text}
        self.opening = pl.DataFrame()
        """The first rows as text, with all their columns."""
        self._tails: list[pl.DataFrame] = []
        self._shared_markers = set(options.markers("")).intersection(*self.markers.values())
        self._hint = Hint(used=keys)
        self._largest = dict.fromkeys(keys, 0.0)
        self._fractional: set[str] = set()
        filled, lines = self._read(keys)
        # Some blocks of a text file are parsed as numbers, and some are not.
        tails = [tail.cast(pl.String) if source.line_wording else tail for tail in self._tails]
        self.ending = pl.concat(tails, how="diagonal").tail(FOOTER_ROWS) if tails else pl.DataFrame()
        """The last rows that are not empty, with all their columns."""
        self.rows: Integers = np.flatnonzero(np.concatenate([np.zeros(0, bool), *filled]))
        self.lines: Integers | None = np.concatenate(lines) if lines else None
        # A column that began as plain numbers has not kept its text.
        if late := [key for key in keys if key not in self.spools and key not in self.texts]:
            self.texts |= {key: [] for key in late}
            for batch in self._batches(Hint(used=late)):
                self._keep_text(batch, late)

    def _read(self, keys: list[str]) -> tuple[list[Mask], list[Integers]]:
        """For each batch, the rows that are not empty, and the line of each row if the file has lines."""
        filled: list[Mask] = []
        lines: list[Integers] = []
        for batch in read_ahead(self._batches(self._hint)):
            if LINE in batch:
                lines.append(batch.drop_in_place(LINE).to_numpy())
            numbered = self._spool(batch)
            if not filled:
                self.texts |= {key: [] for key in keys if key not in self.spools}
            self._keep_text(batch, self.texts)
            if self.source.notation.implied.get(".") == "." and not self.options.date_format:
                self._hint.numeric = list(self.spools)
            # A data frame has no blank lines: there, a row without values is an observation that lacks them.
            filled.append(_filled_rows(batch) if lines and not numbered else np.ones(len(batch), bool))
            self._keep_ends(batch, filled[-1])
        return filled, lines

    def _batches(self, hint: Hint) -> Iterator[pl.DataFrame]:
        """With the rows of `skip_rows` emptied, where the file has no lines for its reader to skip."""
        count = 0
        for batch in self.source.batches(hint):
            if self.options.skip_rows and not self.source.line_wording:
                kept = ~np.isin(np.arange(len(batch)) + count + 1, self.options.skip_rows)
                batch = batch.select(pl.all().gather(pl.when(pl.Series(kept)).then(pl.int_range(pl.len()))))
            count += len(batch)
            yield batch

    def _keep_ends(self, batch: pl.DataFrame, filled: Mask) -> None:
        if len(self.opening) < _OPENING_ROWS and self._may_have_words(batch):
            first = _writable(batch.head(_OPENING_ROWS - len(self.opening)))
            self.opening = pl.concat([self.opening, first], how="diagonal")
        self._tails.append((batch if filled.all() else batch.filter(filled)).tail(FOOTER_ROWS))
        while sum(map(len, self._tails[1:])) >= FOOTER_ROWS:
            del self._tails[0]

    def _may_have_words(self, rows: pl.DataFrame) -> bool:
        return bool(self.source.line_wording) or not all(dtype.is_numeric() for dtype in rows.dtypes)

    def as_cells(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The first columns of some rows as trimmed text, null where missing. Stored numbers alone give none."""
        if not self._may_have_words(rows):
            return pl.DataFrame()
        rows = _writable(rows)
        by_markers = defaultdict(list)
        for key in rows.columns:
            by_markers["", *self.options.markers(self.source.names[int(key)])].append(key)
        for markers, keys in by_markers.items():
            cells = pl.col(keys).str.strip_chars()
            rows = rows.with_columns(pl.when(~cells.is_in(markers)).then(cells))
        return rows

    def _keep_text(self, batch: pl.DataFrame, keys: Collection[str]) -> None:
        for key in keys:
            cells = batch[key]
            if not self.source.line_wording and (cells.dtype.is_integer() or cells.dtype == pl.Float64):
                self.texts[key].append(cells)  # often identifiers, which need not be spelt out row by row
            else:
                self.texts[key].append(as_text(cells, self.source.names[int(key)]).cast(pl.Categorical))

    def _spool(self, batch: pl.DataFrame) -> bool:
        """Appends the batch to the spools, and gives up those whose column is not plain numbers.

        Returns whether some column has a number in every row.
        """
        cells = batch.to_dict()
        by_type = defaultdict(list)
        for key in self.spools:
            if (dtype := cells[key].dtype) == pl.String or dtype.is_numeric():
                by_type[dtype].append(key)
        quick = {key: cells[key] for key in by_type.pop(pl.Float64(), [])}
        if by_type:  # one query, so that Polars converts the columns in parallel
            quick |= batch.select(self._converted(pl.col(keys), dtype) for dtype, keys in by_type.items()).to_dict()
        for key in list(self.spools):
            numbers = self._checked(key, cells[key], quick[key]) if key in quick else None
            if numbers is None:
                self.spools.pop(key).path.unlink(missing_ok=True)
            else:
                self.spools[key].append(numbers)
        return any(not numbers.null_count() for numbers in quick.values())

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
        if len(cells) > _OPENING_ROWS and self._completed(key, cells[:_OPENING_ROWS], values[:_OPENING_ROWS]) is None:
            return None  # a column of words shows it at once
        others = trimmed(cells.filter(unread), self.markers[key]).to_frame()
        padded = others.select(self._converted(pl.first(), others.dtypes[0])).to_series().fill_nan(None)
        if padded.count() < others.to_series().count():
            return None
        met = self._shared_markers.intersection(cells.filter(unread).unique())
        self._hint.missing = sorted({*self._hint.missing, *met})
        values = values.copy()
        values[unread] = padded.to_numpy()
        return values


def as_text(cells: pl.Series, name: str) -> pl.Series:
    if not has_text_form(cells.dtype):
        raise InputError(
            f"the column {quoted(name)} is of the type {cells.dtype.base_type()}. Convert it to numbers or text."
        )
    text = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
    return text.str.replace(r" 00:00:00(\.0+)?$", "") if cells.dtype == pl.Datetime else text


def _filled_rows(batch: pl.DataFrame) -> Mask:
    filled = np.zeros(len(batch), bool)
    for cells in batch:
        present = cells.is_not_null() if cells.dtype.is_float() else cells.cast(pl.String).str.strip_chars() != ""
        filled |= present.fill_null(False).to_numpy()
        if filled.all():
            break
    return filled


def _writable(rows: pl.DataFrame) -> pl.DataFrame:
    """As text, without the columns that have no such form."""
    plain = [name for name, dtype in rows.schema.items() if has_text_form(dtype)]
    return rows.select(plain[:_COLUMNS]).cast(pl.String)
