"""A table as CSV, with the report's rounded numbers."""

import csv
import io
import re
from dataclasses import replace

from bothways.report import formulas
from bothways.report.tables import by_column, filled_rows, joined_headings
from bothways.report.text import one_line
from bothways.report.view import Cell, Table
from bothways.results.tables import cell_text

_NUMBER = re.compile(r"−?\d+(,\d{3})*(\.\d+)?")
_ERROR = re.compile(r"\(\S+\)")


def table(block: Table) -> str:
    """One row of headings, and any notes below an empty row. The byte-order mark tells Excel that it is UTF-8."""
    rows = [joined_headings(block)]
    for group in block.groups:
        cells = [by_column(row) for row in filled_rows(group, block.width)]
        rows += [list(map(_value, row)) for row in _with_errors_joined(cells)]
    notes = ["".join(map(formulas.plain, note)) for note in block.notes]
    if notes:
        rows += [[note, *[""] * (block.width - 1)] for note in ("", *notes)]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([cell_text(one_line(cell)) for cell in row] for row in rows)
    return "\ufeff" + text.getvalue()


def _with_errors_joined(rows: list[list[Cell]]) -> list[list[Cell]]:
    """A row of standard errors joins the one above, since a spreadsheet would read (0.29) alone as -0.29."""
    joined: list[list[Cell]] = []
    for row in rows:
        texts = [cell.text for cell in row if cell.text]
        if joined and texts and all(map(_ERROR.fullmatch, texts)):
            pairs = zip(joined[-1], row, strict=True)
            joined[-1] = [replace(above, text=f"{above.text} {below.text}".rstrip()) for above, below in pairs]
        else:
            joined.append(row)
    return joined


def _value(cell: Cell) -> str:
    """A number that stands alone is written so that a spreadsheet reads it as one."""
    if cell.align != "left" and _NUMBER.fullmatch(cell.text):
        return cell.text.replace("−", "-").replace(",", "")
    return cell.text
