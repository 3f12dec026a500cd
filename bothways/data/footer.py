"""What spreadsheets have below their data: notes, which are skipped, and totals, which are refused."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping

import numpy as np
import polars as pl

from bothways.data.numbers import is_number
from bothways.errors import InputError, listing, quoted
from bothways.formula.values import Value, as_numbers

FOOTER_ROWS = 1000
_SUMMARY_ROWS = 5
_FEWEST_ADDENDS = 10
_SUMMARY_LABEL = re.compile(
    r"(grand |overall )?(totals?|sum|average|avg|mean|median|summe|gesamt|insgesamt|mittelwert|totale|totaal|moyenne"
    r"|合計|合计|总计)\s*(:|\(.*\))?",
    re.IGNORECASE,
)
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


def refuse_summary_label(
    ending: pl.DataFrame, names: list[str], settled: Collection[str], place: Callable[[int], str]
) -> None:
    """A total would pass for an observation. `place` counts rows from the end, as negative indices."""
    texts = [(name, cells) for name, cells in zip(names, ending, strict=True) if cells.dtype == pl.String]
    for row in range(-min(len(ending), _SUMMARY_ROWS), 0):
        for name, cells in [(name, cells) for name, cells in texts if (cells[row] or "").strip()][:1]:
            label = cells[row]
            if _SUMMARY_LABEL.fullmatch(label.strip()) and name not in settled and (cells == label).sum() == 1:
                way_out = f", or keep or drop it with a `subset` on the column {quoted(name)}" if name else ""
                raise InputError(
                    f"{place(row)} is labelled {quoted(label)}, so it seems to summarise the others. "
                    f"Delete it{way_out}."
                )


def may_end_in_sum(endings: Iterable[Value]) -> bool:
    """From each column's last rows alone: a total is greater than all above it."""
    sizes = (np.abs(as_numbers(ending)) for ending in endings)
    return not any(np.any(np.isfinite(size[:-1]) & (size[:-1] >= size[-1])) for size in sizes)


def refuse_sum(columns: Mapping[str, Callable[[], Value]], place: str) -> None:
    """A total without a label gives itself away by adding up, in every numeric column where it has a value."""
    summed, addends = list[str](), 0
    for name, load in columns.items():
        above, last = np.split(as_numbers(load()), [-1])
        if np.isnan(last[0]):
            continue
        above = above[np.isfinite(above) & (above != 0)]
        with np.errstate(over="ignore", invalid="ignore"):
            # Centred columns add up to zero in any row.
            if len(above) < 3 or abs(last[0]) <= np.abs(above).max() or not np.isclose(above.sum(), last[0], atol=0):
                return
        summed, addends = [*summed, name], addends + len(above)
    if addends >= _FEWEST_ADDENDS:
        raise InputError(
            f"{place} holds the sum of the rows above in {listing(map(quoted, summed))}, so it seems to be a total. "
            "Delete it, or keep or drop it with a `subset`."
        )
