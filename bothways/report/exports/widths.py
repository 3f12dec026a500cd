"""How wide a table's columns need to be, in ems, for the formats that do not find out by themselves."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from bothways.report.tables import filled_rows
from bothways.report.text import text_width
from bothways.report.view import Cell, Table

# Beside the font that is measured. No word may break even in DejaVu Serif, which stands in where Times is missing.
_TIMES, _WIDEST, _WIDEST_BOLD = 0.8, 1.05, 1.2
_LONGEST_WORD = 12  # a longer one is broken
_ROOMY_LABEL = 11


class Widths(NamedTuple):
    least: list[float]
    """If text wraps wherever it can."""
    tidy: list[float]
    """If only headings and long labels wrap."""
    safe: list[float]
    """The same, even in a wide font."""
    most: list[float]
    """If nothing does."""

    def within(self, room: float) -> list[float]:
        for narrow, wide in reversed(list(pairwise(self))):
            if sum(narrow) <= room:
                share = min((room - sum(narrow)) / (sum(wide) - sum(narrow) or 1), 1)
                return [low + share * (high - low) for low, high in zip(narrow, wide, strict=True)]
        return [room * own / sum(self.least) for own in self.least]


def widths_of(table: Table) -> Widths:
    cells = [(*found, True) for row in filled_rows(table.header, table.width) for found in placed(row)]
    for group in table.groups:
        cells += [(start, cell, cell.strong) for row in filled_rows(group, table.width) for start, cell in placed(row)]
    widths = Widths(*([1.0] * table.width for _ in Widths._fields))
    for start, cell, is_heading in sorted(cells, key=lambda found: found[1].columns):
        end = start + cell.columns
        for columns, needed in zip(widths, _needs(cell, is_heading), strict=True):
            if (lacking := needed - sum(columns[start:end])) > 0:
                columns[start:end] = [own + lacking / cell.columns for own in columns[start:end]]
    return Widths(*accumulate(widths, lambda narrow, wide: list(map(max, narrow, wide))))


def _needs(cell: Cell, is_heading: bool) -> tuple[float, float, float, float]:
    if not cell.text:
        return 0, 0, 0, 0
    extra = 1.3 * pad_ems(cell.pad) + (1.5 if cell.indent or cell.colour else 0)
    scale, measured = _WIDEST_BOLD if is_heading else _WIDEST, text_width(cell.text)
    whole = scale * measured + extra
    if cell.align == "right" and not is_heading:
        return whole, whole, whole, whole + 0.8
    word = min(scale * max(map(text_width, cell.text.split()), default=0) + extra, _LONGEST_WORD)
    if cell.align == "left":
        label = min(_TIMES * measured + extra, _ROOMY_LABEL)
        return word, label, label, whole + 0.8
    if is_heading:
        return word, word, word, whole + 0.8
    return word, _TIMES * measured, whole, whole + 0.8


def placed(cells: Sequence[Cell]) -> Iterator[tuple[int, Cell]]:
    """Each with its first column."""
    start = 0
    for cell in cells:
        yield start, cell
        start += cell.columns


def pad_ems(pad: str) -> float:
    """In Times, a digit is half an em wide, and most punctuation half of that."""
    return sum(0.5 if character.isalnum() or character == "×" else 0.28 for character in pad)
