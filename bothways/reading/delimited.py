"""CSV and TSV files, parsed by Polars a block at a time. Its own scan would map the whole file into memory."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from bothways.config.schema import Reading
from bothways.errors import InputError, counted, quoted
from bothways.reading.decoding import detect_encoding, open_text, require_decoded_names
from bothways.reading.header import INVISIBLE, Header, find_header, single_spaced
from bothways.reading.numbers import Notation, infer_notation, is_number
from bothways.reading.source import LINE, Hint, Source

BLOCK_CHARACTERS = 1 << 23
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_FAILED_HINTS = 3
_SAMPLE_LINES = 2000
_SAMPLE_CHARACTERS = 1 << 20
_OR_SKIP = "If the line is not data, add it to `skip_rows`."
_STRAY_QUOTE = 'has a stray quotation mark. Remove it, or quote the cell and double the mark: "5 ft 10""".'


def open_delimited(
    path: Path, options: Reading, wanted: Collection[str], separators: Iterable[str] = _SEPARATORS
) -> Source:
    encoding = options.encoding or detect_encoding(path)
    with open_text(path, encoding) as file:
        lines = [file.readline().lstrip(INVISIBLE), *file.readlines(_SAMPLE_CHARACTERS)[:_SAMPLE_LINES]]
    if not "".join(lines).strip():
        raise InputError("the file is empty.")
    skipped = set(options.skip_rows)
    # A line with a lone quotation mark may be part of a taller row, whose end only the separator can show.
    lines = ["\n" if at in skipped and line.count('"') % 2 == 0 else line for at, line in enumerate(lines, 1)]
    header = find_header(lines, separators, wanted)
    require_decoded_names(header.names, wanted)
    return Source(
        header.names,
        lambda hint: _batches(path, encoding, header, skipped, hint),
        Notation.of(options.decimal) if options.decimal else infer_notation(header.sample, header.separator),
        f"{codecs.lookup(encoding).name} text separated by {_SEPARATORS[header.separator]}",
        "line {} of the file",
    )


def _batches(path: Path, encoding: str, header: Header, skipped: set[int], hint: Hint) -> Iterator[pl.DataFrame]:
    with open_text(path, encoding) as file:
        line = 1 + len(list(islice(file, header.end)))
        tries = _FAILED_HINTS
        blocks = iter(lambda: _next_block(file, header.separator), "")
        for block, following in pairwise(chain(blocks, [""])):
            block = _emptied(block, header, line, skipped)
            batch = None
            if tries and following and hint.numeric:  # the last block stays text, for any notes in it
                batch = _parse_numbers(block, header, hint)
                if batch is None:
                    tries -= 1
            batch, line = _parse(block, header, line, batch)
            yield batch


def _next_block(file: IO[str], separator: str) -> str:
    """Whole rows, without the padding around quoted cells that Polars would take for content."""
    block = file.read(BLOCK_CHARACTERS) + file.readline()
    if _has_quoted_cells(block.replace("\t", " ") if separator == " " else block, separator):
        lines, quotes = [block], block.count('"')
        while quotes % 2 and (line := file.readline()):
            lines.append(line)
            quotes += line.count('"')
        block = "".join(lines)
        if separator != " " and (' "' in block or '" ' in block):
            inside = re.escape(separator) + r"\n"
            block = re.sub(rf'(?<![^{inside}]) *("(?:[^"]|"")*+") *(?![^{inside}])', r"\1", block)
    if separator == " ":
        block = single_spaced(block)
    return block if block.endswith("\n") or not block else block + "\n"


def _emptied(block: str, header: Header, first: int, skipped: set[int]) -> str:
    """A block that starts on line `first`, with empty lines for the rows that start on a skipped line."""
    end = first + block.count("\n") if skipped else first
    wanted = sorted(line - first for line in skipped if first <= line < end)
    if not wanted:
        return block
    lines = io.StringIO(block).readlines()
    if not _has_quoted_cells(block, header.separator):
        for index in wanted:
            lines[index] = "\n"
        return "".join(lines)
    start = 0
    for index in wanted:
        while start <= index:
            stop = start + _height(lines, start, header)
            if start == index:
                lines[start:stop] = ["\n"] * (stop - start)
            elif index < stop:
                raise InputError(
                    f"`skip_rows` has {first + index}, which is inside the row that starts on line {first + start}. "
                    "Give the line on which a row starts, as a text editor numbers it."
                )
            start = stop
    return "".join(lines)


def _height(lines: list[str], start: int, header: Header) -> int:
    """How many lines the row at `start` takes. A stray quotation mark draws in no others."""
    if '"' not in lines[start]:
        return 1
    reader = csv.reader((lines[at] for at in range(start, len(lines))), delimiter=header.separator, strict=True)
    try:
        row = next(reader)
    except csv.Error:
        return 1
    return 1 if _fault(row, lines[start : start + reader.line_num], header) else reader.line_num


def _has_quoted_cells(block: str, separator: str) -> bool:
    """Otherwise a quotation mark is just a character, as in 5'10"."""
    return '"' in block and re.search(rf'(?<![^{re.escape(separator)}\n]) *"', block) is not None


def _read(block: str, header: Header, **options: Any) -> pl.DataFrame:
    keys = map(str, range(len(header.names) + header.padding))
    return pl.read_csv(
        f"{header.separator.join(keys)}\n{block}".encode(),
        separator=header.separator,
        quote_char='"' if _has_quoted_cells(block, header.separator) else None,
        infer_schema=False,
        **options,
    )


def _parse_numbers(block: str, header: Header, hint: Hint) -> pl.DataFrame | None:
    """In half the time of text and a cast. None if only the text can tell: for NaN, or a row that may be empty."""
    types = dict.fromkeys(hint.numeric, pl.Float64)
    with suppress(pl.exceptions.PolarsError):
        batch = _read(block, header, schema_overrides=types, null_values=list(hint.missing))
        numbers = batch[list(types)]
        if 0 in numbers.null_count().row(0) and not any(numbers.select(pl.all().is_nan().any()).row(0)):
            return batch
    return None


def _parse(block: str, header: Header, line: int, batch: pl.DataFrame | None) -> tuple[pl.DataFrame, int]:
    """The rows of a block that starts on `line`, and the line after it. `batch` has them if they are read already."""
    quoting = _has_quoted_cells(block, header.separator)
    if batch is None:
        with suppress(pl.exceptions.PolarsError):
            batch = _read(block, header)
    height = block.count("\n") if quoting or batch is None else len(batch)
    one_row_a_line = batch is not None and height == len(batch) and not header.padding
    if batch is not None and one_row_a_line and _has_every_cell(batch, block, header.separator, quoting):
        lines = pl.Series(LINE, np.arange(line, line + height), pl.UInt32)
    else:
        lines = pl.Series(LINE, _checked_starts(block, header, line), pl.UInt32)
    if batch is None or len(batch) != len(lines):
        batch = _read(_requoted(block, header.separator), header)
    return batch[:, : len(header.names)].with_columns(lines), line + height


def _requoted(block: str, separator: str) -> str:
    """Beside quoted cells, Polars takes the mark in 5'10" to open another. Spreadsheets and the csv module do not."""
    text = io.StringIO()
    rows = csv.reader(io.StringIO(block), delimiter=separator)
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _has_every_cell(batch: pl.DataFrame, block: str, separator: str, quoting: bool) -> bool:
    """Polars fills up a short row without a word."""
    if not batch[:, -1].null_count():
        return True
    texts = (cells for cells in batch if quoting and cells.dtype == pl.String)
    inside = sum(cells.str.count_matches(separator, literal=True).sum() for cells in texts)
    return block.count(separator) - inside == len(batch) * (batch.width - 1)


def _checked_starts(block: str, header: Header, line: int) -> list[int]:
    """The line on which each row starts. Refuses a row whose cells may have slipped into other columns."""
    lines, starts = io.StringIO(block).readlines(), [line]
    reader = csv.reader(lines, delimiter=header.separator, strict=True)
    try:
        for row in reader:
            spanned = lines[starts[-1] - line : reader.line_num]
            if fault := _fault(row, spanned, header):
                raise InputError(f"line {starts[-1]} {fault}")
            starts.append(line + reader.line_num)
    except csv.Error:
        raise InputError(f"line {starts[-1]} {_STRAY_QUOTE}") from None
    return starts[:-1]


def _fault(row: list[str], lines: list[str], header: Header) -> str | None:
    width, named, separator = len(header.names), header.named, header.separator
    # Two stray marks, such as ditto marks, make one valid cell of everything between them.
    if len(lines) > 1 and width > 2 and all(line.count(separator) == width - 1 for line in lines):
        return _STRAY_QUOTE
    if named <= len(row) <= width:
        return None
    mismatch = f"has {counted(len(row), 'cell')}, but the header has {width}."
    if len(row) > width + header.padding or "".join(row[width:]).strip():
        return f"{mismatch} Put quotes around any cell that holds {quoted(separator)}, or name every column. {_OR_SKIP}"
    blank_or_remark = not "".join(row[1:]).strip() and not is_number("".join(row).strip())
    if len(row) < named and not blank_or_remark:
        return f"{mismatch} Leave an empty cell or a marker such as NA for each missing value. {_OR_SKIP}"
    return None
