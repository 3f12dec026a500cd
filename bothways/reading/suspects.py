"""Rows that do not seem to be observations: descriptions below the header, summaries anywhere, and notes at the end."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from bothways.arrays import Floats, Integers
from bothways.errors import UnsettledError, listing
from bothways.reading.numbers import is_number
from bothways.reading.sums import Loader, find_summaries

_DESCRIPTION_ROWS = 4
_SUMMARY_ROWS = 10
_LABEL_COLUMNS = 3
_LISTED = 200
_SUMMARY_LABEL = re.compile(
    r"(grand |overall |sub-?)?(totals?|sum|average|avg|mean|median|summe|gesamt|insgesamt|mittelwert|totale|totaal"
    r"|moyenne|合計|合计|总计)\s*(:|\(.*\))?",
    re.IGNORECASE,
)
# These are also names and codes, so they count only beside one of the above.
_STATISTIC_LABEL = re.compile(
    r"(s\.?[de]\.?m?|st(d|dev|andard)\b.*|var(iance)?|min(imum)?|max(imum)?|range|mode|iqr|cv|n|count)\s*(:|\(.*\))?",
    re.IGNORECASE,
)
FOOTER_ROWS = 1000
# A footnote sign, a lead-in such as "Source:", a sentence, or a row count in brackets.
_NOTE = re.compile(r"[*†‡`©\x1a]|# |[^\W\d]+\s?:|\D\S*\s+\S+\s+\S|\(\d+ \w+\)")


@dataclass(frozen=True)
class Suspects:
    entries: Integers
    reason: str
    """What they seem to be, and why."""

    def error(self, numbers: Sequence[int], wording: str, skipped: Sequence[int]) -> UnsettledError:
        """`numbers` are the rows as the user's keys number them, and `wording` is like 'line {} of the file'."""
        verb = "seems"
        if len(numbers) > 1:
            wording, verb = wording.replace(" {}", "s {}"), "seem"
        where = wording.format(listing(map(str, numbers)))
        if len(numbers) > _LISTED:
            way_out = "Delete all such rows, or leave them out with a `subset` on their label"
        else:
            way_out = f"Leave such rows out with `skip_rows: {sorted({*skipped, *numbers})}`"
        return UnsettledError(
            f"{where} {verb} to {self.reason}. {way_out}. If they are data, list them in `keep_rows`."
        )


def descriptions(opening: pl.DataFrame, entries: Integers) -> Suspects:
    """First rows whose cells are all unlike those further down: words above numbers, or above labels that recur.

    `opening` has the file's first rows as text, null where missing, and `entries` their numbers.
    """
    top = min(_DESCRIPTION_ROWS, len(opening) // 2)
    unlike = [set[str]() for _ in range(top)]
    alike = [False] * top
    for column in opening:
        cells = column.to_list()
        belongs = _membership([cell for cell in cells[top:] if cell])
        if belongs is None:
            continue
        for row, cell in enumerate(cells[:top]):
            if cell and belongs(cell):
                alike[row] = True
            elif cell:
                unlike[row].add(cell)
        if top and alike[0]:  # the first row is data, as it nearly always is
            break
    count = 0
    # One word across a row is rather a marker of missing values.
    while count < top and len(unlike[count]) > 1 and not alike[count]:
        count += 1
    return Suspects(entries[:count], "describe the columns, with words unlike the values below")


def _membership(cells: list[str]) -> Callable[[str], bool] | None:
    """A test of whether a cell is like these, unless they are free text."""
    counts = Counter(cells)
    if cells and sum(count for cell, count in counts.items() if is_number(cell)) >= 0.9 * len(cells):
        return lambda cell: is_number(cell.lstrip("<>≤≥ "))
    if len(cells) >= 10 and min(counts.values()) > 1:
        return lambda cell: cell in counts
    return None


def summaries(ending: pl.DataFrame, last: Integers, entries: Integers, columns: Sequence[Loader]) -> Suspects:
    """`ending` has the entries `last` as text, `entries` are all the table's, and `columns` its numeric ones."""
    labelled = last[_labelled_summaries(ending)]
    rarity = _label_rarity(ending)

    def rarity_at(wanted: Integers) -> Floats:
        if not len(last):
            return np.ones(len(wanted))
        return np.where(wanted >= last[0], rarity[np.searchsorted(last, wanted)], 1)

    others = np.delete(entries, np.searchsorted(entries, labelled)) if len(labelled) else entries
    summed = find_summaries(columns, others, rarity_at)
    signs = []
    if len(summed):
        signs.append("the numbers are the sums or means of neighbouring rows")
    if len(labelled):
        signs.append("a label names a total or another statistic")
    return Suspects(np.union1d(summed, labelled), f"summarise other rows, as {', or '.join(signs)}")


def _labelled_summaries(ending: pl.DataFrame) -> list[int]:
    """A median or a total that is out of date does not add up, but its label gives it away."""
    totals: set[int] = set()
    statistics: set[int] = set()
    unlabelled = np.ones(len(ending), bool)
    for cells in ending[:, :_LABEL_COLUMNS]:
        if cells.str.contains("[^-+0-9.e]").any():  # not plain numbers
            labels = cells.to_list()
            counts = Counter(filter(None, labels))
            subtotals = {label for label in counts if _names_subtotal(label, counts)}
            for row, label in enumerate(labels):
                stands_alone = counts[label] == 1 and unlabelled[row]
                if label in subtotals or (stands_alone and _SUMMARY_LABEL.fullmatch(label)):
                    totals.add(row)
                elif stands_alone and _STATISTIC_LABEL.fullmatch(label):
                    statistics.add(row)
        unlabelled &= cells.is_null().to_numpy()
    beside = {row for row in statistics if any(abs(row - total) < _SUMMARY_ROWS for total in totals)}
    return sorted(totals | beside)


def _names_subtotal(label: str, labels: Collection[str]) -> bool:
    """As a spreadsheet does: 'North Total' in a column that also has 'North'."""
    group, _, word = label.rpartition(" ")
    if word.casefold() in ("subtotal", "sub-total"):
        return True
    return group in labels and _SUMMARY_LABEL.fullmatch(word) is not None


def _label_rarity(ending: pl.DataFrame) -> Floats:
    """For each row, the share of rows whose label is as rare as its own, in the column where that is least."""
    shares: list[Floats] = []
    for cells in ending:
        if len(shares) < _LABEL_COLUMNS and not all(map(is_number, cells.drop_nulls().head(5))):
            labels = cells.to_list()
            counts = Counter(labels)
            uses = np.array([counts[label] for label in labels])
            shares.append(np.searchsorted(np.sort(uses), uses, "right") / len(uses))
    return np.minimum(np.min(shares, axis=0) * len(shares) * 2, 1) if shares else np.ones(len(ending))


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
