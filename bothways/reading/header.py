"""Finds the header row of a text file, and with it the separator."""

import csv
import re
from collections.abc import Collection, Iterable
from functools import cache
from itertools import product
from statistics import mode
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

from bothways.reading.numbers import is_number

if TYPE_CHECKING:
    from _csv import Reader

HEADER_SEARCH = 100
INVISIBLE = "\0\ufeff\u200b"
_TALLEST_HEADER = 10

# The csv module's default refuses a cell of more than 128 kB.
csv.field_size_limit(2**31 - 1)


class Header(NamedTuple):
    separator: str
    names: list[str]
    end: int
    """The number of lines down to and including the header."""
    padding: int
    """How many empty cells some rows have past the last name."""
    sample: list[list[str]]
    named: int
    """The number of cells up to the last name."""


def clean_name(cell: str) -> str:
    return normalize("NFC", on_one_line(cell.strip(INVISIBLE)))


def on_one_line(cell: str) -> str:
    return " ".join(filter(None, map(str.strip, cell.splitlines())))


def single_spaced(text: str) -> str:
    """One space for each run of spaces and tabs between cells, and none at the ends of lines."""
    if "\t" in text:
        text = re.sub(r'("[^"]*")|\t', lambda found: found[1] or " ", text)
    return re.sub(r'(?m)("[^"]*")|^ +| +$|( ) +', r"\1\2", text) if " " in text else text


def find_header(lines: list[str], separators: Iterable[str], wanted: Collection[str]) -> Header:
    """`lines` are the file's first, and `wanted` the columns that the analysis names."""
    widths = {separator: _usual_width(lines, separator) for separator in separators}
    folded = {name.casefold() for name in wanted}

    @cache
    def likeness(guess: tuple[int, str]) -> tuple[int, ...]:
        start, separator = guess
        cells = [clean_name(cell) for cell in next(_rows(lines[start : start + _TALLEST_HEADER], separator))]
        filled = [cell.casefold() for cell in cells if cell]
        splits_rows_too = widths[separator] > 1 or len(cells) == 1
        named, wordy = len(folded.intersection(filled)), not any(map(is_number, filled))
        as_wide = len(cells) == widths[separator]
        # With every name misspelt, this still finds the row to suggest names from.
        above_digits = not named and any(map(str.isdigit, "".join(lines[start + 1 : start + 2])))
        return named, splits_rows_too, len(filled) > 1, separator != " ", wordy, as_wide, above_digits

    guesses = list(product(range(min(len(lines), HEADER_SEARCH)), widths))
    flawless = len(folded), True, True, True, True, True, not folded
    # Of equals the first wins, so a header repeated further down never hides the rows above it.
    start, separator = next((one for one in guesses if likeness(one) == flawless), None) or max(guesses, key=likeness)
    header = _header_at(lines, start, separator)
    if separator == "\t" and _is_aligned(header, spaced := _header_at(lines, start, " ")):
        return spaced
    return header


def _header_at(lines: list[str], start: int, separator: str) -> Header:
    reader = _rows(lines[start:], separator)
    names = [clean_name(cell) for cell in next(reader)]
    height = reader.line_num
    stripped = ([cell.strip() for cell in row] for row in reader)
    rows = [row for row in stripped if any(row)]
    if _has_row_names(names, rows, separator, all(line.startswith('"') for line in lines[start : start + 2])):
        names = ["", *names]
    padding = max((len(row) - len(names) for row in rows), default=0)
    named = max((index + 1 for index, name in enumerate(names) if name), default=0)
    return Header(separator, names, start + height, max(padding, 0), rows, named)


def _is_aligned(tabbed: Header, spaced: Header) -> bool:
    """Whether tabs only line the columns up: single tabs give no table, but runs of spaces and tabs give a full one."""
    names = tabbed.names[: tabbed.named]
    rows = [row for row in tabbed.sample if not _is_remark(row)]
    if all(names[1:]) and all(len(row) >= len(names) and not any(row[len(names) :]) for row in rows):
        return False
    # Words side by side are one label in a short row, rather than two cells.
    if any(len(cell.split()) > 1 and not any(map(is_number, cell.split())) for row in rows for cell in row):
        return False
    width = len(spaced.names)
    return all(len(row) == width for row in spaced.sample if not _is_remark([" ".join(row)]))


def _is_remark(row: list[str]) -> bool:
    return not any(row[1:]) and not any(map(is_number, row[0].split()))


def _rows(lines: Iterable[str], separator: str) -> "Reader":
    """Splits the lines into cells only as far as they are asked for."""
    if separator == " ":
        lines = (single_spaced(line).strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _usual_width(lines: list[str], separator: str) -> int:
    """Taken from the bottom up, away from any titles."""
    text = "".join(lines)
    if separator not in text and not (separator == " " and "\t" in text):
        return 1
    widths = [len(row) for row in _rows(lines, separator) if "".join(row).strip()]
    return mode(widths[::-1] or [1])


def _has_row_names(names: list[str], rows: list[list[str]], separator: str, in_quotes: bool) -> bool:
    """R's write.table gives them no header cell.

    A wrong guess would shift every column, so bare numbers must count the rows. Between bare commas nothing will
    do, as the extra cell may be half of 1,5.
    """
    firsts = [row[0] for row in rows]
    one_wider = all(len(row) == len(names) + 1 and row[0] for row in rows) and any(row[-1] for row in rows)
    like_names = firsts == [str(n + 1) for n in range(len(rows))] or not any(map(is_number, firsts))
    return one_wider and len(set(firsts)) == len(rows) and (in_quotes or (like_names and separator != ","))
