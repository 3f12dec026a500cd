"""Bytes to text, as a stream, so that a large file is neither copied nor held in memory."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from bothways.errors import InputError, UnsettledError, quoted

UNDECODED = "\uffff"
"""Stands for bytes that are not text in the file's encoding. They matter only in a column that is used."""
_MARK_UNDECODED = "bothways.undecoded"
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WINDOWS = (*(f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949, 950)), "gbk")
# Another encoding is nearly as likely as the best if its confidence, so raised, is greater.
_LEAD_FACTOR = 1.5
_LEAD_MARGIN = 0.003
_CHUNK_BYTES = 1 << 18
_SAMPLE_BYTES = 1 << 16
_ASCII = bytes(range(128))

codecs.register_error(_MARK_UNDECODED, lambda error: (UNDECODED, cast("UnicodeDecodeError", error).end))


def detect_encoding(path: Path) -> str:
    """ASCII where the library cannot tell: where it has no answer, or another that is nearly as likely."""
    sample = _telling_bytes(path)
    if not sample:
        return "utf-8"
    import chardet  # a plain ASCII file has no need of it

    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_UNICODE + _WINDOWS, no_match_encoding=None, compat_names=False
    )
    least = (guesses[0]["confidence"] - _LEAD_MARGIN) / _LEAD_FACTOR
    likely = [guess["encoding"] for guess in guesses if guess["confidence"] > least]
    readings = {sample.decode(encoding, "replace") for encoding in likely if encoding}
    if len(readings) != 1:
        return "ascii"
    # Rows pasted from a UTF-8 file would come out as 'ZÃ¼rich'. Words in these code pages are never valid UTF-8.
    if str(likely[0]).startswith("cp125") and any(map(_is_utf8_word, sample.split())):
        return "ascii"
    return str(likely[0])


def _is_utf8_word(word: bytes) -> bool:
    return len(word) > 3 and not word.isascii() and UNDECODED not in word.decode("utf-8", _MARK_UNDECODED)


def _telling_bytes(path: Path) -> bytes:
    """The distinct cells that are not ASCII, which digits and repeats would drown. Of UTF-16, the start."""
    cells: dict[bytes, None] = {}
    seen = _ASCII
    with _open_bytes(path) as file:
        chunk = file.read(_CHUNK_BYTES)
        if chunk.count(0) * 50 > len(chunk):  # in UTF-16 every digit and separator has a zero byte
            return chunk
        while chunk and sum(map(len, cells)) < _SAMPLE_BYTES:
            rest = file.readline()
            if not (chunk.isascii() and rest.isascii()) and (unseen := (chunk := chunk + rest).translate(None, seen)):
                seen += bytes(set(unseen))
                cells |= {cell: None for cell in re.split(rb'[,;"\t\r\n]', chunk) if not cell.isascii()}
            chunk = file.read(_CHUNK_BYTES)
    return b" ".join(cell for cell in cells if len(cell.strip()) > 1)  # one byte is a letter in any alphabet


def require_decoded_names(header: Collection[str], wanted: Collection[str]) -> None:
    """Refuses a header whose undecoded name is, or may be, one of the `wanted`."""
    absent = [name for name in wanted if name not in header and not name.isascii()]
    if UNDECODED in "".join(header) and (absent or UNDECODED in "".join(wanted)):
        raise undecoded("the header")


def undecoded(place: str) -> UnsettledError:
    return UnsettledError(
        f"{place} has characters whose encoding is unclear, or differs from the rest. Save the file as UTF-8, or "
        "name its encoding with the `encoding` key: cp1252 for Western European text, cp1250 for Central European, "
        "cp1251 for Cyrillic, shift_jis for Japanese."
    )


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Every kind of line end arrives as a line feed."""
    with _open_bytes(path) as file:
        try:
            text = io.TextIOWrapper(file, encoding, _MARK_UNDECODED)
        except (LookupError, ValueError):
            raise InputError(f"`encoding`: {quoted(encoding)} is not the name of a text encoding.") from None
        try:
            yield text
        except UnicodeError:  # UTF-16 without the byte-order mark that its codec requires
            raise undecoded("it") from None


@contextmanager
def _open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast("IO[bytes]", file)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"it cannot be read as a .gz file ({error}). Save it again.") from None
