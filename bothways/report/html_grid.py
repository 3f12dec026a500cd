"""A table laid out for a browser, so that it survives being copied and printed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bothways.report.text import text_width
from bothways.report.view import Cell, Row, Table

_LONG_CHARACTERS = 16
# In ems, as in blocks.css.
_WRAPPED, _PADDING, _DOT, _INDENT = 9.0, 0.8, 1.0, 1.0
_BOLD_GROWTH = 1.12


@dataclass(frozen=True)
class Grid:
    header: list[Row]
    groups: list[list[Row]]
    ems: float
    """A width into which it surely fits. On paper the type shrinks until that is the page's."""

    @staticmethod
    def wraps(cell: Cell) -> bool:
        return cell.align != "right" and len(cell.text) > _LONG_CHARACTERS


def grid_of(table: Table) -> Grid:
    header = _with_corner(_unmerged(table.header))
    groups = [_unmerged(group) for group in table.groups]
    bold = [tuple(replace(cell, strong=True) for cell in row) for row in header]
    return Grid(header, groups, _ems([*bold, *(row for group in groups for row in group)], table.width))


def _unmerged(rows: Sequence[Row]) -> list[Row]:
    """Copied as text, a row has nothing for a cell that reaches into it from above. So it gets an empty one."""
    filled: list[Row] = []
    owed: dict[tuple[int, int], Cell] = {}
    for number, row in enumerate(rows):
        cells, waiting, column = [], list(row), 0
        while waiting or (number, column) in owed:
            cell = owed.get((number, column)) or waiting.pop(0)
            for below in range(1, cell.rows):
                owed[number + below, column] = Cell(columns=cell.columns)
            cells.append(replace(cell, rows=1) if cell.rows > 1 else cell)
            column += cell.columns
        filled.append(tuple(cells))
    return filled


def _with_corner(header: list[Row]) -> list[Row]:
    """A reader selects from the first words, so after an empty corner every heading would slip one column."""
    top, bottom = header[0], header[-1]
    if top[0].text or not bottom[0].text or bottom[0].columns != top[0].columns:
        return header
    return [(bottom[0], *top[1:]), *header[1:-1], (top[0], *bottom[1:])]


def _ems(rows: Sequence[Row], columns: int) -> float:
    widths = [0.0] * columns
    for row in rows:
        start = 0
        for cell in row:
            share = _cell_ems(cell) / cell.columns
            for column in range(start, min(start + cell.columns, columns)):
                widths[column] = max(widths[column], share)
            start += cell.columns
    return round(1.02 * sum(widths), 1)


def _cell_ems(cell: Cell) -> float:
    width = _PADDING + (_INDENT if cell.indent else 0.0)
    if Grid.wraps(cell):
        return width + _WRAPPED
    text = text_width(cell.text + cell.pad, "STIXGeneral.ttf")
    return width + (_BOLD_GROWTH * text if cell.strong else text) + (_DOT if cell.colour else 0.0)
