"""Numbers as people write them, with either decimal mark and optional grouping."""

import re
from collections.abc import Iterable

import polars as pl

_SPACERS = " \u00a0\u202f\u2009'’"
_GROUPING = {".": "," + _SPACERS, ",": "." + _SPACERS}
_PATTERNS = {
    mark: rf"^[-+−]?(([0-9]+|[1-9][0-9]{{0,2}}([{grouping}][0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
    r"([eE][-+]?[0-9]+)?$"
    for mark, grouping in _GROUPING.items()
}


def decimal_mark(rows: Iterable[Iterable[str]]) -> str | None:
    """The mark that the cells show, if they show just one: 1,5 and 1.234,5 do, and 1,234 does not."""
    cells = {cell for row in rows for cell in row if "." in cell or "," in cell}
    point, comma = (set(filter(re.compile(_PATTERNS[mark]).match, cells)) for mark in ".,")
    return None if bool(point - comma) == bool(comma - point) else "." if point - comma else ","


def parse_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Null where a cell is not a number."""
    plain = cells.str.replace_all(f"[{_GROUPING[mark]}]", "").str.replace(",", ".", literal=True)
    numbers = plain.str.replace("−", "-").cast(pl.Float64, strict=False)
    readable = cells.str.contains(_PATTERNS[mark]) | cells.str.contains(r"(?i)^[-+−]?inf(inity)?$")
    return pl.select(pl.when(readable).then(numbers)).to_series()
