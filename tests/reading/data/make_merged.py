"""Writes merged.ods in the working folder. Needs odfpy."""

from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import CoveredTableCell, Table, TableCell, TableRow
from odf.text import P


def cell(value, height=1):
    if isinstance(value, str):
        made = TableCell(valuetype="string", numberrowsspanned=height)
    else:
        made = TableCell(valuetype="float", value=value)
    made.addElement(P(text=str(value)))
    return made


def sheet(name, rows):
    """The rows start at C3, after repeated empty rows and cells."""
    table = Table(name=name)
    empty = TableRow(numberrowsrepeated=2)
    empty.addElement(TableCell())
    table.addElement(empty)
    for cells in rows:
        row = TableRow()
        for made in [TableCell(numbercolumnsrepeated=2), *cells]:
            row.addElement(made)
        table.addElement(row)
    return table


notes = [[cell("note")], [cell("short")], [cell("long", 4)], *([CoveredTableCell()] for _ in range(3))]
data = [
    [cell("g"), cell("y")],
    [cell("a", 2), cell(1)],
    [CoveredTableCell(), cell(5)],
    [cell("b", 2), cell(2)],
    [CoveredTableCell(), cell(4)],
    [TableCell(), cell(9)],
]
document = OpenDocumentSpreadsheet()
document.spreadsheet.addElement(sheet("notes", notes))
document.spreadsheet.addElement(sheet("data", data))
document.save("merged.ods")
