"""Numbers as people write them, with either decimal mark and optional grouping."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

_SPACERS = " \u00a0\u202f\u2009'’"
_OTHER = {".": ",", ",": "."}
_PATTERNS = {
    mark: rf"^[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([{other}{_SPACERS}][0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
    r"([eE][-+]?[0-9]+)?$"
    for mark, other in _OTHER.items()
}
_MATCHERS = {mark: re.compile(pattern).match for mark, pattern in _PATTERNS.items()}
_POINT_AND_THREE = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_BELOW_A_THOUSAND = r"^[-+]?[0-9]{1,3}$"
_TYPOGRAPHIC = dict(zip("−０１２３４５６７８９．，－＋", "-0123456789.,-+", strict=True))


@dataclass(frozen=True)
class Notation:
    """What a file as a whole says about its numbers."""

    implied: Mapping[str, str]
    """The decimal mark to assume for a cell such as 1.234 or 1,234, by the mark it holds. Absent if unknown."""
    stated: str | None = None
    """The decimal mark that holds whatever the cells show."""
    shows_point: bool = False
    """Whether the point is known to be the decimal mark, and not merely assumed."""

    @classmethod
    def of(cls, mark: str) -> "Notation":
        return cls(dict.fromkeys(".,", mark), mark, shows_point=mark == ".")

    @classmethod
    def beside_numbers(cls, mark: str | None) -> "Notation":
        """For text in a file that stores its numbers as such, which then say nothing about the decimal mark."""
        return cls.of(mark) if mark else cls({".": "."})


def infer_notation(rows: Iterable[Iterable[str]], separator: str) -> Notation:
    """1,5 and 1.234,5 show the decimal mark, and 1,234 does not.

    One odd cell (version 1.2, answers 1,3) must not multiply a column by 1000, so a mark is taken to group
    thousands only if the separator does not speak against it.
    """
    cells = [cell for row in rows for cell in row if "." in cell or "," in cell]
    point, comma = (not all(map(_MATCHERS[_OTHER[mark]], filter(_MATCHERS[mark], cells))) for mark in ".,")
    if point == comma:
        return Notation({} if separator == ";" else {".": "."})
    shown, contrary_separator = (".", ";") if point else (",", ",")
    return Notation(dict.fromkeys(shown if separator == contrary_separator else ".,", shown), shows_point=shown == ".")


def is_number(cell: str) -> bool:
    return any(matches(cell) for matches in _MATCHERS.values())


def parse_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Null where a cell is not a number."""
    cells = cells.str.replace_many(_TYPOGRAPHIC)
    readable = cells.str.contains(_PATTERNS[mark]) | cells.str.contains(r"(?i)^[-+]?inf(inity)?$")
    plain = dict.fromkeys(_OTHER[mark] + _SPACERS, "") | {mark: "."}
    return pl.select(pl.when(readable).then(cells)).to_series().str.replace_many(plain).cast(pl.Float64, strict=False)


def points_may_group(cells: pl.Series) -> bool:
    """Whether a column reads as whole numbers with thousands points, such as 810 and 2.190.

    Decimals seldom look so. What writes 2.190 also writes 810.000, and what writes 810 also writes 2.19.
    """
    cells = cells.str.strip_chars()
    has_point = cells.str.contains(".", literal=True)
    pointed, bare = cells.filter(has_point), cells.filter(~has_point)
    if not len(pointed) or not len(bare):
        return False
    if not pointed.str.contains(_POINT_AND_THREE).all() or not bare.str.contains(_BELOW_A_THOUSAND).all():
        return False
    largest_bare, largest_pointed = (np.abs(part.cast(pl.Float64).to_numpy()).max() for part in (bare, pointed))
    if largest_bare > 0 and pointed.str.ends_with("0").any():
        return True
    return bool(largest_bare >= 100 and largest_bare > largest_pointed)


def read_numbers(cells: pl.Series, notation: Notation) -> tuple[pl.Series, pl.Series]:
    """One column's numbers under the decimal mark that reads most of it, and which cells that leaves in doubt."""
    no_doubt = pl.repeat(False, len(cells), eager=True)
    if notation.stated:
        return parse_numbers(cells, notation.stated), no_doubt
    if not cells.str.contains("[.,．，]").any():  # then either mark gives the same
        return parse_numbers(cells, "."), no_doubt
    readings = {mark: parse_numbers(cells, mark) for mark in ".,"}
    twofold = (readings["."] != readings[","]).fill_null(False)
    mark = min(readings, key=lambda mark: readings[mark].null_count())
    if readings["."].null_count() == readings[","].null_count():
        implied = {notation.implied.get(held) for held in ".," if cells.filter(twofold).str.contains(f"[{held}]").any()}
        agreed = implied.pop() if len(implied) == 1 else None
        if agreed == "." and not notation.shows_point and points_may_group(cells):
            agreed = None
        return (readings[agreed], no_doubt) if agreed else (readings[mark], twofold)
    # Beside 1.234,5 the cell 1.234 is grouped. Beside a mere 3,5 either of the two could be a slip.
    grouped = cells.str.contains(_OTHER[mark], literal=True) & readings[mark].is_not_null()
    return readings[mark], no_doubt if (grouped & ~twofold).any() else grouped
