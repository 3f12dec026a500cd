"""Tables: their decimal points lined up, split where too wide for a page, and their cells by position."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bothways.report.view import Cell, Line, Row, Table

_PAGE_CHARACTERS = 100  # of numbers, leaving room for the first column
_GAP_CHARACTERS = 1.5
_HEADING_CHARACTERS = 18  # a fit's name wraps at this width


def numeric(text: str, muted: bool = False) -> Cell:
    return Cell(text, "right", muted=muted)


def headings(*names: str, text_columns: int = 1) -> tuple[Row, ...]:
    return (tuple(Cell(name, "left" if index < text_columns else "right") for index, name in enumerate(names)),)


def table(
    caption: Line, header: tuple[Row, ...], groups: Sequence[Sequence[Row]], wrapping: tuple[int, ...] = (0,)
) -> Table:
    widest: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for group in groups:
        for row in _positioned(group):
            for column, cell in row:
                widest[column] |= _shapes(cell)
    padded = tuple(
        tuple(tuple(_padded(cell, widest[column]) for column, cell in row) for row in _positioned(group))
        for group in groups
    )
    return Table(caption, header, padded, wrapping)


def fitting_runs(blocks: Sequence[Sequence[Sequence[Cell]]]) -> list[list[int]]:
    """Splits side-by-side blocks, each a list of rows, into runs that fit the page."""
    runs: list[list[int]] = []
    used = float(_PAGE_CHARACTERS)
    for index, block in enumerate(blocks):
        width = sum(_column_width(column) + _GAP_CHARACTERS for column in zip(*block, strict=True))
        width = max(width, _HEADING_CHARACTERS)
        if used + width > _PAGE_CHARACTERS:
            runs.append([])
            used = 0
        runs[-1].append(index)
        used += width
    return runs


def _positioned(group: Sequence[Row]) -> Iterator[list[tuple[int, Cell]]]:
    """Each cell with its column. Only leading cells span rows, so later rows start further right."""
    width = sum(cell.columns for cell in group[0])
    for row in group:
        column, cells = width - sum(cell.columns for cell in row), []
        for cell in row:
            cells.append((column, cell))
            column += cell.columns
        yield cells


def _tail(cell: Cell) -> str:
    """What follows the whole part of a number."""
    whole = re.match(r"\D*\d(,?\d)*", cell.text)
    return cell.text[whole.end() :] if whole and cell.align == "right" else ""


def _width(text: str) -> float:
    return sum(1.0 if character.isdigit() or character in "−×<" else 0.6 for character in text)


def _shapes(cell: Cell) -> Counter[str]:
    """The tail's characters, with one stand-in for all that are equally wide."""
    return Counter(re.sub("[⁰¹²³⁴-⁹]", "⁰", re.sub("[0-9]", "0", _tail(cell))).replace("]", ")").replace(",", "."))


def _padded(cell: Cell, widest: Counter[str]) -> Cell:
    if cell.align != "right" or not any(map(str.isdigit, cell.text)):
        return cell
    return replace(cell, pad="".join((widest - _shapes(cell)).elements()))


def _column_width(cells: Sequence[Cell]) -> float:
    tails = [_width(_tail(cell)) for cell in cells]
    return max(tails) + max(_width(cell.text) - tail for cell, tail in zip(cells, tails, strict=True))


def filled_rows(rows: Sequence[Row], width: int) -> Iterator[list[Cell]]:
    """With an empty cell under each that spans rows."""
    covered = [0] * width
    for row in rows:
        cells, waiting, column = [], list(row), 0
        while column < width:
            if covered[column] or not waiting:
                cell = Cell()
            else:
                cell = waiting.pop(0)
                covered[column : column + cell.columns] = [cell.rows] * cell.columns
            cells.append(cell)
            column += cell.columns
        covered = [max(left - 1, 0) for left in covered]
        yield cells


def by_column(cells: Sequence[Cell]) -> list[Cell]:
    """With an empty cell after each that spans columns."""
    return [own for cell in cells for own in (cell, *[Cell()] * (cell.columns - 1))]


def numeric_columns(table: Table) -> list[bool]:
    rows = [by_column(row) for group in table.groups for row in filled_rows(group, table.width)]
    return [any(row[column].align == "right" for row in rows) for column in range(table.width)]
