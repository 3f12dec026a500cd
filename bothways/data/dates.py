"""Dates and times, as days since 1970-01-01."""

import polars as pl

from bothways.errors import InputError, UnsettledError, quoted

_CLOCKS = ("", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p")
_ISO_CLOCKS = (*_CLOCKS, "T%H:%M", "T%H:%M:%S%.f", "T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z")
_NUMERIC = r"^[0-9]{1,2}[-/.][0-9]{1,2}[-/.]"
# The shape of a cell, and each way to read that shape.
_SHAPES = {
    r"^[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]": [[f"%Y{s}%m{s}%d{c}" for s in "-/." for c in _ISO_CLOCKS]],
    _NUMERIC + "[0-9]{4}": [
        [f"{first}{s}{second}{s}%Y{c}" for s in "/-." for c in _CLOCKS]
        for first, second in (("%d", "%m"), ("%m", "%d"))
    ],
    r"^[0-9]{1,2}[- ][A-Za-z]{3,9}[- ][0-9]{4}": [[f"%d{s}%B{s}%Y" for s in " -"]],
    r"^[A-Za-z]{3,9} [0-9]{1,2},? [0-9]{4}": [["%B %d, %Y", "%B %d %Y"]],
    # A two-digit year leaves the century and the order open.
    _NUMERIC + r"[0-9]{2}( |$)|^[0-9]{1,2}-[A-Za-z]{3}-[0-9]{2}$": [],
}


def parse_dates(cells: pl.Series, date_format: str | None) -> pl.Series | None:
    """None if the cells are not dates; otherwise days, null where a cell is not a date."""
    if date_format is not None and (days := _days(cells, [date_format])).count() * 2 >= len(cells):
        return days
    for shape, readings in _SHAPES.items():
        shaped = cells.filter(cells.str.contains(shape))
        if len(shaped) * 2 < len(cells):
            continue
        results = sorted((_days(cells, formats) for formats in readings), key=pl.Series.null_count)
        rival = results[1:] and results[1].null_count() == results[0].null_count() and not results[1].equals(results[0])
        if not results or rival:
            raise UnsettledError(
                f"the order of day, month and year in {quoted(shaped[0])} is ambiguous. "
                'Settle it with the `date_format` key, as in `date_format: "%d/%m/%Y"` (%y for a two-digit year).'
            )
        return results[0]
    return None


def _days(cells: pl.Series, formats: list[str]) -> pl.Series:
    days = pl.Series([None] * len(cells), dtype=pl.Float64)
    for pattern in formats:
        try:
            moments = cells.str.to_datetime(pattern, time_unit="us", strict=False)
        except pl.exceptions.PolarsError:
            raise InputError(f"`date_format`: {quoted(pattern)} is not a complete date format.") from None
        days = days.fill_null(moments.dt.epoch("us") / 86_400_000_000)
        if not days.null_count():
            break
    return days
