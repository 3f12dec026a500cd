"""CSV and TSV files, parsed by Polars a block at a time. Its own scan would map the whole file into memory."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from bothways.config.schema import Reading
from bothways.errors import InputError, counted, quoted
from bothways.reading.decoding import detect_encoding, open_text, require_decoded_names
from bothways.reading.header import INVISIBLE, Header, find_header, single_spaced
from bothways.reading.numbers import Notation, infer_notation, is_number
from bothways.reading.source import LINE, Hint, Source, read_ahead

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


class _Block:
    """Whole rows. Marks are sought among its bytes, which NumPy does many times faster than `str`."""

    def __init__(self, text: str, separator: str) -> None:
        self.text = text
        self.content = text.encode()
        self.is_quoting = _has_quoted_cells(text, separator)

    def count(self, mark: str) -> int:
        return int(np.count_nonzero(np.frombuffer(self.content, np.uint8) == ord(mark)))

    def has_space_beside_quote(self) -> bool:
        marks = np.frombuffer(self.content, np.uint8)
        quotes = np.flatnonzero(marks == ord('"'))
        return any(np.any(marks.take(quotes + side, mode="clip") == ord(" ")) for side in (-1, 1))


def _batches(path: Path, encoding: str, header: Header, skipped: set[int], hint: Hint) -> Iterator[pl.DataFrame]:
    with open_text(path, encoding) as file, closing(read_ahead(_blocks(file, header))) as blocks:
        line, failures = header.end + 1, Counter[tuple[int, int]]()
        for block, is_last in blocks:
            if line <= max(skipped, default=0):
                block = _Block(_emptied(block.text, header, line, skipped), header.separator)
            batch, known = None, replace(hint)  # which the caller changes meanwhile
            edition = len(known.numeric), len(known.missing)
            # The last block stays text, for any notes in it.
            if known.numeric and failures[edition] < _FAILED_HINTS and not is_last:
                batch = _parse_numbers(block, header, known)
                failures[edition] += batch is None
            batch, line = _parse(block, header, line, batch)
            yield batch


def _blocks(file: IO[str], header: Header) -> Iterator[tuple[_Block, bool]]:
    """Those below the header, each with whether it is the last."""
    list(islice(file, header.end))
    block = _next_block(file, header.separator)
    while block.text:
        following = _next_block(file, header.separator)
        yield block, not following.text
        block = following


def _next_block(file: IO[str], separator: str) -> _Block:
    """Without the padding around quoted cells that Polars would take for content."""
    text = file.read(BLOCK_CHARACTERS)
    text += file.readline()
    block = _Block(text, separator)
    if _has_quoted_cells(text.replace("\t", " "), separator) if separator == " " else block.is_quoting:
        lines, quotes = [text], block.count('"')
        while quotes % 2 and (line := file.readline()):
            lines.append(line)
            quotes += line.count('"')
        text = "".join(lines)
        if separator != " " and (len(lines) > 1 or block.has_space_beside_quote()):
            inside = re.escape(separator) + r"\n"
            text = re.sub(rf'(?<![^{inside}]) *("(?:[^"]|"")*+") *(?![^{inside}])', r"\1", text)
    if separator == " ":
        text = single_spaced(text)
    if text and not text.endswith("\n"):
        text += "\n"
    return block if text is block.text else _Block(text, separator)


def _emptied(block: str, header: Header, first: int, skipped: set[int]) -> str:
    """A block that starts on line `first`, with empty lines for the rows that start on a skipped line."""
    end = first + block.count("\n")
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


def _read(block: _Block, header: Header, **options: Any) -> pl.DataFrame:
    keys = map(str, range(len(header.names) + header.padding))
    return pl.read_csv(
        f"{header.separator.join(keys)}\n".encode() + block.content,
        separator=header.separator,
        quote_char='"' if block.is_quoting else None,
        infer_schema=False,
        **options,
    )


def _parse_numbers(block: _Block, header: Header, hint: Hint) -> pl.DataFrame | None:
    """In half the time of text and a cast. None if only the text can tell: for NaN, or a row that may be empty."""
    types = dict.fromkeys(hint.numeric, pl.Float64)
    with suppress(pl.exceptions.PolarsError):
        batch = _read(block, header, schema_overrides=types, null_values=list(hint.missing) or None)
        is_numbered = np.zeros(len(batch), bool)
        for cells in batch:
            if cells.name in types:
                absent = np.isnan(cells.to_numpy())
                if np.count_nonzero(absent) > cells.null_count():
                    return None
                is_numbered |= ~absent
        if is_numbered.all():
            return batch
    return None


def _parse(block: _Block, header: Header, line: int, batch: pl.DataFrame | None) -> tuple[pl.DataFrame, int]:
    """The rows of a block that starts on `line`, and the line after it. `batch` has them if they are read already."""
    if batch is None:
        with suppress(pl.exceptions.PolarsError):
            batch = _read(block, header)
    height = block.count("\n") if block.is_quoting or batch is None else len(batch)
    one_row_a_line = batch is not None and height == len(batch) and not header.padding
    if batch is not None and one_row_a_line and _has_every_cell(batch, block, header.separator):
        lines = pl.Series(LINE, np.arange(line, line + height, dtype=np.uint32))
    else:
        lines = pl.Series(LINE, _checked_starts(block.text, header, line), pl.UInt32)
    if batch is None or len(batch) != len(lines):
        batch = _read(_Block(_requoted(block.text, header.separator), header.separator), header)
    return pl.DataFrame([*batch.get_columns()[: len(header.names)], lines]), line + height


def _requoted(block: str, separator: str) -> str:
    """Beside quoted cells, Polars takes the mark in 5'10" to open another. Spreadsheets and the csv module do not."""
    text = io.StringIO()
    rows = csv.reader(io.StringIO(block), delimiter=separator)
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _has_every_cell(batch: pl.DataFrame, block: _Block, separator: str) -> bool:
    """Polars fills up a short row without a word."""
    if not batch.to_series(-1).null_count():
        return True
    texts = (cells for cells in batch if block.is_quoting and cells.dtype == pl.String)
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
