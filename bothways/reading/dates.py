"""Dates and times, as days since 1970-01-01."""

import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from bothways.arrays import Floats
from bothways.config.schema import Reading
from bothways.errors import InputError, UnsettledError, quoted

_MICROSECONDS_A_DAY = 86_400_000_000
_CLOCKS = ("", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p")
_ISO_CLOCKS = (*_CLOCKS, "T%H:%M", "T%H:%M%#z", "T%H:%M:%S%.f", "T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z", " %H:%M:%S UTC")
_ISO = [f"%Y{s}%m{s}%d{c}" for s in "-/." for c in _ISO_CLOCKS]
_NUMERIC = r"^[0-9]{1,2}[-/.][0-9]{1,2}[-/.]"
# The shape of a cell, and each way to read that shape.
_SHAPES = {
    r"^[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]": [_ISO],
    r"^[0-9]{4}年[0-9]{1,2}月[0-9]": [["%Y年%m月%d日"]],
    _NUMERIC + "[0-9]{4}": [
        [f"{first}{s}{second}{s}%Y{c}" for s in "/-." for c in _CLOCKS]
        for first, second in (("%d", "%m"), ("%m", "%d"))
    ],
    r"^[0-9]{1,2}[- ]?[A-Za-z]{3,9}[- ]?[0-9]{4}": [[f"%d{s}%B{s}%Y{c}" for s in (" ", "-", "") for c in _CLOCKS]],
    r"^[A-Za-z]{3,9} [0-9]{1,2},? [0-9]{4}": [[f"%B %d{s} %Y{c}" for s in (",", "") for c in _CLOCKS]],
    # A two-digit year leaves the century and the order open.
    _NUMERIC + r"[0-9]{2}( |$)|^[0-9]{1,2}-[A-Za-z]{3}-[0-9]{2}$": [],
}
SERIAL_OF_1970 = 25_569
_GREATEST_SERIAL = 60_000  # in 2064
_DATE_WORDS = {"date", "day", "datum", "fecha", "timestamp", "datetime", "dob"}


def parse_dates(cells: pl.Series, date_format: str | None) -> pl.Series | None:
    """None if the cells are not dates; otherwise days, null where a cell is not a date."""
    if date_format is not None:
        days = _days(cells, [date_format])
        if days.count() * 2 >= len(cells):
            # A sheet's true dates arrive as ISO text, among those that were typed.
            return days if date_format.startswith("%Y") else days.fill_null(_days(cells, _ISO))
    for shape, readings in _SHAPES.items():
        shaped = cells.filter(cells.str.contains(shape))
        if len(shaped) * 2 < len(cells):
            continue
        results = sorted((_days(cells, formats) for formats in readings), key=pl.Series.null_count)
        best = [result for result in results if result.null_count() == results[0].null_count()]
        if not best or not best[0].equals(best[-1]):
            raise UnsettledError(
                f"the order of day, month and year in {quoted(shaped[0])} is ambiguous. "
                'Settle it with the `date_format` key, as in `date_format: "%d/%m/%Y"` (%y for a two-digit year).'
            )
        typed = date_format is not None and readings == [_ISO] and not date_format.startswith("%Y")
        return results[0].fill_null(days) if typed else results[0]
    return None


def moments_since(counts: pl.Series, origin: datetime, unit: timedelta) -> pl.Series:
    """A stored count of days or seconds as points in time."""
    microsecond = timedelta(microseconds=1)
    elapsed = (counts.cast(pl.Float64) * (unit / microsecond)).round().cast(pl.Int64, strict=False)
    return (elapsed + (origin - datetime(1970, 1, 1)) // microsecond).cast(pl.Datetime("us"))


def are_digit_dates(cells: pl.Series, date_format: str | None) -> bool:
    """Whether `date_format` says that these cells, such as 20240131, are dates although they look like numbers."""
    if date_format is None:
        return False
    cells = cells.cast(pl.String).drop_nulls().str.strip_chars()
    cells = cells.filter(cells.str.contains("^[0-9]"))
    if not len(cells) or not cells.str.contains("^[0-9]{6,14}$").all():
        return False
    moments = _moments(cells, date_format)
    # Written back, as the parser also takes fields that lack a digit.
    return moments.count() > 0 and (moments.dt.strftime(date_format) == cells).sum() * 2 > len(cells)


def _days(cells: pl.Series, formats: list[str]) -> pl.Series:
    days = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    for pattern in formats:
        moments = _moments(cells, pattern)
        # %Y would take the 24 of 01/02/24 for the year 24.
        plausible = pl.select(pl.when(moments.dt.year() >= 100).then(moments)).to_series()
        # NumPy divides exactly, where Polars multiplies by the reciprocal.
        days = days.fill_null(pl.Series(plausible.dt.epoch("us").to_numpy() / _MICROSECONDS_A_DAY, nan_to_null=True))
        if not days.null_count():
            break
    return days


def _moments(cells: pl.Series, pattern: str) -> pl.Series:
    try:
        return cells.str.to_datetime(pattern, time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        raise InputError(f"`date_format`: {quoted(pattern)} is not a complete date format.") from None


def may_be_serial_dates(name: str, values: Floats, options: Reading) -> bool:
    """A spreadsheet may save a date as a number, such as 45322. Amounts look alike, so the name must say date too."""
    if options.serial_dates is False or not _names_a_date(name):
        return False
    present = values[~np.isnan(values)]
    return bool(len(present) and present.min() >= SERIAL_OF_1970 and present.max() <= _GREATEST_SERIAL)


def _names_a_date(name: str) -> bool:
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)  # also those of visit_date and VisitDate
    return any(word.lower() in _DATE_WORDS for word in words)
