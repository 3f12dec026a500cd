"""Bytes to text, as a stream, so that a large file is neither copied nor held in memory."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

import charset_normalizer

from bothways.errors import InputError, UnsettledError, quoted

_SAMPLE_BYTES = 1 << 20
_NAME_THE_ENCODING = "Save it as UTF-8, or name its encoding with the `encoding` key, as in `encoding: shift_jis`."


def detect_encoding(path: Path) -> str:
    """Judged on the first stretch that is not plain ASCII."""
    with _open_bytes(path) as file:
        sample = file.read(_SAMPLE_BYTES)
        # In UTF-16 every digit and separator has a zero byte.
        wide = sample.count(0) * 50 > len(sample)
        while sample and not wide and sample.isascii():
            sample = file.read(_SAMPLE_BYTES)
        sample += b"" if wide else file.readline()
    # The threshold admits any text that decodes: data is not prose, and may look like noise.
    matches = charset_normalizer.from_bytes(
        sample,
        cp_isolation=["utf_16", "utf_16_le", "utf_16_be", "utf_32"] if wide else ["utf_8", "cp1252"],
        threshold=100,
        preemptive_behaviour=False,
    )
    best = min(matches, key=_implausibility, default=None)
    if best is None:
        raise UnsettledError(f"this is not UTF-8, UTF-16 or Windows-1252 text. {_NAME_THE_ENCODING}")
    return best.encoding


def _implausibility(match: charset_normalizer.CharsetMatch) -> tuple[bool, ...]:
    """UTF-8 seldom decodes by accident. The wrong byte order loses line ends, and the wrong width adds NULs."""
    text = str(match)
    return "utf_8" not in match.could_be_from_charset, "\n" not in text and "\r" not in text, "\0" in text


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Every kind of line end arrives as a line feed."""
    with _open_bytes(path) as file:
        try:
            text = io.TextIOWrapper(file, encoding)
        except (LookupError, ValueError):
            raise InputError(f"`encoding`: {quoted(encoding)} is not the name of a text encoding.") from None
        try:
            yield text
        except UnicodeError:
            raise UnsettledError(f"this is not {encoding} text throughout. {_NAME_THE_ENCODING}") from None


@contextmanager
def _open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast("IO[bytes]", file)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"it cannot be read as a .gz file ({error}). Save it again.") from None
