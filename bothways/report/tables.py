"""Tables: their decimal points lined up, split where too wide for a page, and their cells by position."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple

from bothways.report.text import text_width
from bothways.report.view import Cell, Line, Row, Table, line

CONTINUED = ", continued."
"""Ends the caption of a table's later parts."""
_PAGE_CHARACTERS = 100  # of numbers, leaving room for the first column
_GAP_CHARACTERS = 1.5
_HEADING_CHARACTERS = 18  # a fit's name wraps at this width
_EMPTY = Cell()
_WHOLE = re.compile(r"\D*\d(,?\d)*")
_STAND_INS = str.maketrans("123456789¹²³⁴⁵⁶⁷⁸⁹],", "0" * 9 + "⁰" * 9 + ").")


def numeric(text: str, muted: bool = False) -> Cell:
    return Cell(text, "right", muted=muted)


def headings(*names: str, text_columns: int = 1) -> tuple[Row, ...]:
    return (tuple(Cell(name, "left" if index < text_columns else "right") for index, name in enumerate(names)),)


def table(
    caption: Line,
    header: tuple[Row, ...],
    groups: Sequence[Sequence[Row]],
    wrapping: tuple[int, ...] = (0,),
    name: str = "",
) -> Table:
    tails: defaultdict[int, dict[str, None]] = defaultdict(dict)
    rows = [[[(column, cell, _tail_shape(cell)) for column, cell in row] for row in _positioned(own)] for own in groups]
    for column, _, shape in (found for group in rows for row in group for found in row):
        tails[column][shape] = None
    pads = {}
    for column, shapes in tails.items():
        widest = reduce(or_, map(Counter, shapes))
        pads[column] = {shape: "".join((widest - Counter(shape)).elements()) for shape in shapes}
    padded = tuple(
        tuple(tuple(_padded(cell, pads[column][shape]) for column, cell, shape in row) for row in group)
        for group in rows
    )
    return Table(caption, header, padded, wrapping, name)


class Columns(NamedTuple):
    """One fit's part of a table."""

    name: Cell
    rows: Sequence[Row]
    """Equally many for each term."""
    subheadings: Row = ()


def by_fit(caption: str, contents: str, terms: Sequence[str], fits: Sequence[Columns]) -> Iterator[Table]:
    """Terms down the side and fits across the top, in as many tables as the page's width calls for."""
    for run in _fitting_runs(fits):
        names = [replace(fit.name, align="center", columns=len(fit.rows[0])) for fit in run]
        rows = [sum(parts, ()) for parts in zip(*(fit.rows for fit in run), strict=True)]
        height = len(rows) // len(terms)
        groups = []
        for index, term in enumerate(terms):
            first, *rest = rows[index * height : (index + 1) * height]
            groups.append([(Cell(term, rows=height), *first), *rest])
        if subheadings := [cell for fit in run for cell in fit.subheadings]:
            yield table(line(caption), ((_EMPTY, *names), (Cell("Term"), *subheadings)), groups)
        else:
            yield table(line(caption), ((Cell("Term"), *names),), [[row for group in groups for row in group]])
        caption = f"The {contents}{CONTINUED}"


def _fitting_runs(fits: Sequence[Columns]) -> list[list[Columns]]:
    runs: list[list[Columns]] = []
    used = float(_PAGE_CHARACTERS)
    for fit in fits:
        width = sum(_column_width(column) + _GAP_CHARACTERS for column in zip(*fit.rows, strict=True))
        width = max(width, _HEADING_CHARACTERS)
        if used + width > _PAGE_CHARACTERS:
            runs.append([])
            used = 0
        runs[-1].append(fit)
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
    whole = _WHOLE.match(cell.text) if cell.align == "right" else None
    return cell.text[whole.end() :] if whole else ""


def _width(text: str) -> float:
    """In digits."""
    return text_width(text) / text_width("0")


def _tail_shape(cell: Cell) -> str:
    """The tail's characters, with one stand-in for all that are equally wide."""
    return _tail(cell).translate(_STAND_INS)


def _padded(cell: Cell, pad: str) -> Cell:
    if pad == cell.pad or cell.align != "right" or not any(map(str.isdigit, cell.text)):
        return cell
    return replace(cell, pad=pad)


def _column_width(cells: Sequence[Cell]) -> float:
    tails = [_width(_tail(cell)) for cell in cells]
    return max(tails) + max(_width(cell.text) - tail for cell, tail in zip(cells, tails, strict=True))


def filled_rows(rows: Sequence[Row], width: int) -> Iterator[list[Cell]]:
    """With an empty cell under each that spans rows."""
    covered = [0] * width
    for row in rows:
        if len(row) == width and all(cell.rows == 1 for cell in row):
            yield list(row)
            continue
        cells, waiting, column = [], list(row), 0
        while column < width:
            if covered[column] or not waiting:
                cell = _EMPTY
            else:
                cell = waiting.pop(0)
                covered[column : column + cell.columns] = [cell.rows] * cell.columns
            cells.append(cell)
            column += cell.columns
        covered = [max(left - 1, 0) for left in covered]
        yield cells


def by_column(cells: Sequence[Cell]) -> list[Cell]:
    """With an empty cell after each that spans columns."""
    return [own for cell in cells for own in (cell,) + (_EMPTY,) * (cell.columns - 1)]


def joined_headings(table: Table) -> list[str]:
    """For a format that has one row of headings and no spans."""
    rows = [[cell.text for cell in row for _ in range(cell.columns)] for row in filled_rows(table.header, table.width)]
    return [", ".join(filter(None, texts)) for texts in zip(*rows, strict=True)]


def numeric_columns(table: Table) -> list[bool]:
    rows = [by_column(row) for group in table.groups for row in filled_rows(group, table.width)]
    return [any(row[column].align == "right" for row in rows) for column in range(table.width)]
