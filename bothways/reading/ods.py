"""The merged cells of an OpenDocument sheet, which Calamine does not report."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

Cell = tuple[int, int]

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def cells_merged_down(path: Path, sheet: str) -> Iterator[tuple[Cell, Cell]]:
    """The top and bottom cell of each, as row and column from 0."""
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
