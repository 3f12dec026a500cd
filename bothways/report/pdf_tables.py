"""A table in the form that Typst sets fastest. Left to size the columns, it lays out every cell several times."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bothways.report.view import Cell, Row, Table

_ZEROS = str.maketrans("123456789", "0" * 9)  # the digits of a table are equally wide
_LONG_WORD = re.compile("[^ ]{17}")
_MOST_ROWS_KEPT_TOGETHER = 20
_MOST_FITS = 3  # in a row. With more, their names wrap sooner.


class _Lettering(NamedTuple):
    colour: str
    muted: bool
    bold: bool
    narrow: bool
    long: bool
    """Whether a word in it may need break points."""


class _Place(NamedTuple):
    columns: int
    rows: int
    align: str
    pad: str
    bold: bool
    indent: bool
    opens: bool
    closes: bool
    """Whether it is at the top of its group, and at the bottom."""


def table_data(table: Table) -> dict[str, Any]:
    """A cell has the indices of its place and lettering, and its text. `samples` have each width that occurs."""
    places: dict[_Place, int] = {}
    letterings: dict[_Lettering, int] = {}
    samples: dict[tuple[int, int], dict[tuple[int, str, bool], None]] = {}
    groups = []
    for number, rows in enumerate((table.header, *table.groups)):
        cells = []
        for column, cell, place, lettering in _formatted(rows, is_header=not number):
            index = letterings.setdefault(lettering, len(letterings))
            cells.append((places.setdefault(place, len(places)), index, cell.text))
            shape = cell.text.translate(_ZEROS) + cell.pad if cell.align == "right" else cell.text
            if shape or cell.colour or cell.indent:
                samples.setdefault((column, column + cell.columns), {})[index, shape, cell.indent] = None
        groups.append(cells)
    heights = [len(rows) for rows in table.groups]
    return {
        "width": table.width,
        "wrapping": table.wrapping,
        "places": list(places),
        "letterings": list(letterings),
        "samples": [(*span, list(samples[span])) for span in sorted(samples, key=lambda span: (span[1], -span[0]))],
        "groups": groups,
        "headings": len(table.header),
        "heights": heights,
        "breakable": sum(heights) > _MOST_ROWS_KEPT_TOGETHER,
    }


def _formatted(rows: Sequence[Row], is_header: bool) -> Iterator[tuple[int, Cell, _Place, _Lettering]]:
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
            long = cell.align != "right" and bool(_LONG_WORD.search(cell.text))
            edges = not index, index + cell.rows == len(rows)
            place = _Place(cell.columns, cell.rows, cell.align, cell.pad, bold, cell.indent, *edges)
            yield column, cell, place, _Lettering(cell.colour, cell.muted, bold, narrow, long)
            column += cell.columns
