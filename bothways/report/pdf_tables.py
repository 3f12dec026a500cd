"""A table in the form that Typst sets fastest. Left to size the columns, it lays out every cell several times."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bothways.report.view import Cell, Row, Table

_ZEROS = str.maketrans("123456789", "0" * 9)  # the digits of a table are equally wide
_MOST_ROWS_KEPT_TOGETHER = 20
_MOST_FITS = 3  # in a row. With more, their names wrap sooner.


class _Format(NamedTuple):
    """All of a cell but its text."""

    columns: int
    rows: int
    align: str
    pad: str
    colour: str
    muted: bool
    bold: bool
    indent: bool
    narrow: bool
    opens: bool
    closes: bool
    """Whether it is at the top of its group, and at the bottom."""


def table_data(table: Table) -> dict[str, Any]:
    """Cells are pairs of a format's index and a text. `samples` have the widths that occur in each run of columns."""
    formats: dict[_Format, int] = {}
    samples: dict[tuple[int, int], dict[tuple[int, str], None]] = {}
    groups = []
    for number, rows in enumerate((table.header, *table.groups)):
        cells = []
        for column, cell, own in _formatted(rows, is_header=not number):
            index = formats.setdefault(own, len(formats))
            cells.append((index, cell.text))
            shape = cell.text.translate(_ZEROS) if cell.align == "right" else cell.text
            samples.setdefault((column, column + cell.columns), {})[index, shape] = None
        groups.append(cells)
    heights = [len(rows) for rows in table.groups]
    return {
        "width": table.width,
        "wrapping": table.wrapping,
        "formats": [own._asdict() for own in formats],
        "samples": [(*span, list(samples[span])) for span in sorted(samples, key=lambda span: (span[1], -span[0]))],
        "header": groups[0],
        "groups": groups[1:],
        "headings": len(table.header),
        "heights": heights,
        "breakable": sum(heights) > _MOST_ROWS_KEPT_TOGETHER,
    }


def _formatted(rows: Sequence[Row], is_header: bool) -> Iterator[tuple[int, Cell, _Format]]:
    """Each cell with its first column."""
    covered: set[tuple[int, int]] = set()
    for index, row in enumerate(rows):
        column, longest = 0, 14 if sum(bool(cell.colour) for cell in row) > _MOST_FITS else 32
        for cell in row:
            while (index, column) in covered:
                column += 1
            if cell.rows > 1:
                covered |= {(index + down, column + on) for down in range(cell.rows) for on in range(cell.columns)}
            bold = (is_header or cell.strong) and not cell.muted
            narrow = cell.align == "center" and bool(cell.colour) and len(cell.text.encode()) > longest
            look = cell.columns, cell.rows, cell.align, cell.pad, cell.colour, cell.muted, bold, cell.indent, narrow
            yield column, cell, _Format(*look, opens=not index, closes=index + cell.rows == len(rows))
            column += cell.columns
