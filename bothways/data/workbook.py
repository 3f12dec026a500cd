"""Excel files. The sheet goes through the CSV reader, so both find their header and type their cells alike."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, SheetTypeEnum

from bothways.config.schema import Reading
from bothways.data.delimited import open_delimited
from bothways.data.header import HEADER_SEARCH, clean_name, on_one_line
from bothways.data.numbers import Notation
from bothways.data.source import Source
from bothways.errors import InputError, UnsettledError, listing, quoted, suggestion


def open_workbook(path: Path, options: Reading, wanted: Collection[str], scratch: Path) -> Source:
    with CalamineWorkbook.from_path(str(path)) as workbook:
        sheet = _chosen_sheet(workbook, options.sheet, wanted)
        rows = workbook.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
    if not rows:
        raise InputError(f"the sheet {quoted(sheet)} is empty.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        for row, column, error in _error_cells(path, sheet):
            rows[row][column] = error
    mark = options.decimal or "."
    with (copy := scratch / "sheet.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([_cell_text(cell, mark) for cell in row] for row in rows)
    source = open_delimited(copy, options.model_copy(update={"encoding": "utf-8"}), wanted, separators=",")
    return replace(
        source,
        # The points in the sheet's own numbers say nothing about a text cell such as 1,234.
        notation=source.notation if options.decimal else Notation({".": "."}),
        description=f"the Excel sheet {quoted(sheet)}",
        line_wording="row {} of the sheet",
    )


def _cell_text(cell: object, decimal_mark: str = ".") -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal_mark)
    return on_one_line(str(cell))


def _chosen_sheet(workbook: CalamineWorkbook, sheet: str | None, wanted: Collection[str]) -> str:
    names = [found.name for found in workbook.sheets_metadata if found.typ == SheetTypeEnum.WorkSheet]
    if sheet is not None:
        if sheet not in names:
            raise InputError(f"`sheet`: there is no sheet {quoted(sheet)}. {suggestion(sheet, names)}")
        return sheet
    if len(names) == 1:
        return names[0]
    tops = {
        name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEADER_SEARCH) for name in names
    }
    filled = [name for name in names if tops[name]]
    if not filled:
        raise InputError("every sheet is empty.")
    fitting = [n for n in filled if {clean_name(_cell_text(c)) for row in tops[n] for c in row} >= set(wanted)]
    if len(fitting or filled) > 1:
        raise UnsettledError(f"it has the sheets {listing(map(quoted, filled))}. Choose one with the `sheet` key.")
    return (fitting or filled)[0]


def _error_cells(path: Path, sheet: str) -> Iterator[tuple[int, int, str]]:
    """Row, column and text of cells such as #DIV/0!, which Calamine hands over as empty."""
    with ZipFile(path) as archive:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        link = next(v for s in sheets if s.get("name") == sheet for k, v in s.items() if k.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(found.attrib["Target"] for found in links if found.get("Id") == link)
        content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    if b't="e"' not in content:
        return
    for cell in ElementTree.fromstring(content).iterfind(".//{*}c[@t='e']"):
        if (address := re.fullmatch(r"([A-Z]+)([0-9]+)", cell.get("r", ""))) and (error := cell.findtext("{*}v")):
            column = sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(address[1][::-1]))
            yield int(address[2]) - 1, column - 1, error
