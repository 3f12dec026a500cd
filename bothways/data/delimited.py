"""CSV and TSV files: decode, find the header row and the decimal mark, and leave the rest to Polars."""

import codecs
import csv
import gzip
import io
import re
import shutil
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from typing import IO, cast
from unicodedata import normalize

import charset_normalizer
import polars as pl

from bothways.config.schema import Reading
from bothways.data.numbers import decimal_mark
from bothways.data.source import Source
from bothways.errors import InputError, UnsettledError, quoted

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_HEADER_SEARCH = 100
_SAMPLE_LINES = 2000
_CHUNK = 1 << 20
_NAME_THE_ENCODING = "Save it as UTF-8, or name its encoding with the `encoding` key, as in `encoding: shift_jis`."


def open_delimited(path: Path, options: Reading, wanted: Collection[str], scratch: Path) -> Source:
    encoding = options.encoding or _encoding(path)
    text = _as_utf8(path, encoding, scratch / "decoded.csv")
    with text.open(encoding="utf-8-sig") as file:
        lines = list(islice(file, _SAMPLE_LINES))
    if not "".join(lines).strip():
        raise InputError("the file is empty.")
    separator, start = max(
        ((separator, line) for line in range(min(len(lines), _HEADER_SEARCH)) for separator in _SEPARATORS),
        key=lambda guess: _header_score(_rows(lines[guess[1] : guess[1] + 1], guess[0])[0], wanted),
    )
    names, *rows = _rows(lines[start:], separator)
    names = _with_unnamed_columns(names, [row for row in rows if any(row)])
    header_lines = 1 + sum(name.count("\n") for name in names)
    frame = pl.scan_csv(
        text,
        has_header=False,
        separator=separator,
        skip_lines=start + header_lines,
        schema={str(index): pl.String for index in range(len(names))},
        missing_columns="insert",
        raise_if_empty=False,
        glob=False,
    )
    decimal = options.decimal or decimal_mark(rows)
    return Source(
        names=[re.sub(r"\s*\n\s*", " ", name) for name in names],
        frame=frame,
        header_line=start + header_lines,
        decimal=decimal,
        points_may_group=decimal == "," or (decimal is None and separator == ";"),
        description=f"{codecs.lookup(encoding).name} text separated by {_SEPARATORS[separator]}",
        explain_failure=lambda: _malformed_line(text, separator, start, len(names)),
    )


def clean_name(cell: str) -> str:
    return normalize("NFC", cell.strip())


def _open_bytes(path: Path) -> IO[bytes]:
    return cast("IO[bytes]", gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def _encoding(path: Path) -> str:
    """Judged on the first stretch that is not plain ASCII, so that a large file need not be in memory."""
    with _open_bytes(path) as file:
        sample = file.read(_CHUNK)
        while sample and b"\0" not in sample and (sample := sample + file.readline()).isascii():
            sample = file.read(_CHUNK)
    # The threshold admits any text that decodes: data is not prose, and may look like noise.
    matches = charset_normalizer.from_bytes(
        sample,
        cp_isolation=["utf_16", "utf_16_le", "utf_16_be"] if b"\0" in sample else ["utf_8", "cp1252"],
        threshold=100,
        preemptive_behaviour=False,
    )
    best = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if best is None:
        raise UnsettledError(f"this is not UTF-8, UTF-16 or Windows-1252 text. {_NAME_THE_ENCODING}")
    return best.encoding


def _as_utf8(path: Path, encoding: str, copy: Path) -> Path:
    try:
        with io.TextIOWrapper(_open_bytes(path), encoding) as text, copy.open("w", encoding="utf-8") as out:
            shutil.copyfileobj(text, out, _CHUNK)
    except LookupError:
        raise InputError(f"`encoding`: {quoted(encoding)} is not the name of a text encoding.") from None
    except UnicodeError:
        raise UnsettledError(f"this is not {encoding} text throughout. {_NAME_THE_ENCODING}") from None
    return copy


def _rows(lines: Iterable[str], separator: str) -> list[list[str]]:
    return [[*map(clean_name, row)] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]


def _header_score(cells: list[str], wanted: Collection[str]) -> tuple[int, bool]:
    """The header is the first row with the most of the formula's columns."""
    return len({cell.casefold() for cell in cells} & {name.casefold() for name in wanted}), sum(map(bool, cells)) > 1


def _with_unnamed_columns(names: list[str], rows: list[list[str]]) -> list[str]:
    """Rows may be wider than the header by R's row names in front, or by empty cells behind."""
    one_wider = all(len(row) == len(names) + 1 and row[0] for row in rows) and any(row[-1] for row in rows)
    if one_wider and len({row[0] for row in rows}) == len(rows):
        return ["", *names]
    surplus = [row[len(names) :] for row in rows]
    return names if any(map(any, surplus)) else names + [""] * max(map(len, surplus), default=0)


def _malformed_line(text: Path, separator: str, start: int, width: int) -> str | None:
    """Polars does not say on which line it failed."""
    with text.open(encoding="utf-8-sig", newline="") as file:
        reader, line = csv.reader(islice(file, start, None), delimiter=separator, strict=True), start + 1
        quotes = 'has a stray quotation mark. Remove it, or quote the cell and double the mark: "5 ft 10""".'
        try:
            first_quote = None
            for row in reader:
                if len(row) > width:
                    return (
                        f"line {line} has {len(row)} cells, but the header has {width}. "
                        f"Put quotes around any cell that holds {quoted(separator)}."
                    )
                first_quote = first_quote or (line if any(cell.count('"') % 2 for cell in row) else None)
                line = start + reader.line_num + 1
        except csv.Error:
            return f"line {line} {quotes}"
    return f"line {first_quote} {quotes}" if first_quote else None
