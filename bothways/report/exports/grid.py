"""A table's cells by position, for formats in which every row must name every column."""

from collections.abc import Iterator, Sequence

from bothways.report.view import Cell, Row, Table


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
