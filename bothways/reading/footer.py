"""The notes that spreadsheets have below their data, which are skipped."""

import re
from collections.abc import Callable

import polars as pl

from bothways.reading.numbers import is_number

FOOTER_ROWS = 1000
# A footnote sign, a lead-in such as "Source:", a sentence, or a row count in brackets.
_NOTE = re.compile(r"[*†‡`©\x1a]|# |[^\W\d]+\s?:|\D\S*\s+\S+\s+\S|\(\d+ \w+\)")


def count_notes(ending: pl.DataFrame, set_apart: Callable[[int], bool]) -> int:
    """How many of the last rows are notes. `set_apart(n)` says whether an empty row precedes the last n."""
    if ending.width < 2:
        return 0
    notes = 0
    for count in range(1, len(ending)):
        first, *others = ((cell or "").strip() for cell in ending.row(-count))
        if any(others) or is_number(first):
            break
        if set_apart(count) or _NOTE.match(first):
            notes = count
    return notes
