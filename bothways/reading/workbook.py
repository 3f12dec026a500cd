"""Excel files. The sheet goes through the CSV reader, so both find their header and type their cells alike."""

import csv
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from bothways.config.schema import Reading
from bothways.errors import InputError, UnsettledError, listing, quoted, suggestion
from bothways.reading.delimited import open_delimited
from bothways.reading.header import HEADER_SEARCH, clean_name, on_one_line
from bothways.reading.numbers import Notation
from bothways.reading.source import Source

Cell = tuple[int, int]

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def open_workbook(path: Path, options: Reading, wanted: Collection[str], scratch: Path) -> Source:
    with CalamineWorkbook.from_path(str(path)) as workbook:
        sheet = _chosen_sheet(workbook, options.sheet, wanted)
        is_ods = path.suffix.lower() == ".ods"
        content = workbook.get_sheet_by_name(sheet, load_merged_cells=not is_ods)
        rows = content.to_python(skip_empty_area=False, preserve_errors=True)
    if not rows:
        raise InputError(f"the sheet {quoted(sheet)} is empty.")
    _fill_merged(rows, _cells_merged_down(path, sheet) if is_ods else content.merged_cell_ranges, wanted)
    mark = options.decimal or "."
    scratch.mkdir(exist_ok=True)
    with (copy := Path(mkdtemp(dir=scratch)) / "sheet.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([_cell_text(cell, mark) for cell in row] for row in rows)
    source = open_delimited(copy, options.model_copy(update={"encoding": "utf-8"}), wanted, separators=",")
    return replace(
        source,
        # The points in the sheet's own numbers say nothing about a text cell such as 1,234.
        notation=source.notation if options.decimal else Notation({".": "."}),
        description=f"the Excel sheet {quoted(sheet)}",
        line_wording="row {} of the sheet",
    )


def _fill_merged(rows: list[list[Any]], ranges: Iterable[tuple[Cell, Cell]], wanted: Collection[str]) -> None:
    """A cell that is merged down several rows holds for each, unless it is a title or a tall header."""
    named = [len({clean_name(_cell_text(cell)) for cell in row} & set(wanted)) for row in rows[:HEADER_SEARCH]]
    header = named.index(max(named))
    for (top, column), (bottom, _) in ranges:
        if top > header and column < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[column] = rows[top][column]


def _cell_text(cell: object, decimal_mark: str = ".") -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal_mark)
    return on_one_line(str(cell))


def _chosen_sheet(workbook: CalamineWorkbook, sheet: str | None, wanted: Collection[str]) -> str:
    sheets = [found for found in workbook.sheets_metadata if found.typ == SheetTypeEnum.WorkSheet]
    names = [found.name for found in sheets]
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
    hidden = {found.name for found in sheets if found.visible != SheetVisibleEnum.Visible}
    visible = [name for name in fitting or filled if name not in hidden]
    if len(visible) != 1:
        choices = listing(f"{quoted(name)} (hidden)" if name in hidden else quoted(name) for name in filled)
        noun = "sheets" if len(filled) > 1 else "sheet"
        raise UnsettledError(f"it has the {noun} {choices}. Choose one with the `sheet` key.")
    return visible[0]


def _cells_merged_down(path: Path, sheet: str) -> Iterator[tuple[Cell, Cell]]:
    """Of an OpenDocument sheet, where Calamine does not report them: the top and bottom cell, counted from 0."""
    with ZipFile(path) as archive, archive.open("content.xml") as content:
        current, row = None, 0
        for event, element in iterparse(content, ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                current, row = element.get(f"{_TABLE}name"), 0
            if event != "end" or element.tag != f"{_TABLE}table-row":
                continue
            column = 0
            for cell in element:
                height = int(cell.get(f"{_TABLE}number-rows-spanned", 1))
                if current == sheet and height > 1:
                    yield (row, column), (row + height - 1, column)
                column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
            element.clear()
