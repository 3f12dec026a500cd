"""Finds rows whose numbers are the sums or means of a run of neighbouring rows, too closely to be chance.

Each match gets the chance that an observation would come as close, times the number of places where it might have.
Subtotals follow one another run by run, so the chances along such a chain multiply.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats, Integers, Mask
from bothways.reading.passes import row_blocks

Loader = Callable[[Integers], Floats]
"""One column's numbers at the given entries."""
_Chain = tuple[float, tuple[int, ...], int]
"""Its log chance, its summaries' rows, and the row at which it starts."""

_COLUMNS = 6
_CHANCE = 1e-4
# A run may begin and end at these rows only: the first, the last, the largest, and those beside a gap.
_MARKS_OF_A_KIND = 100
_WINDOW = 300
_WINDOWED_ROWS = 30_000
_LEVELS = 5
_ROWS_AT_ONCE = 100  # so that their pairs fit the processor's cache
_CELLS_AT_ONCE = 1 << 16
# Times the square of a run's length, so that chance matches of all lengths together cannot keep a chain growing.
_LINK_PLACES = 3
# Any outlier is near the sum of some run, so standing further out than this many sds is no more evidence.
_FARTHEST = 15
_MANY_ADDENDS = 4
_ROUNDING = 0.005
_CONSTANT = 1e-4
# Values with many digits may lie on a coarse grid, such as twelfths, so a match closer than this proves no more.
_FINEST = 0.002


def find_summaries(columns: Sequence[Loader], entries: Integers, rarity: Callable[[Integers], Floats]) -> Integers:
    """Those of `entries` that summarise others. `rarity` gives the share of rows whose labels are as unusual."""
    columns, found = columns[:_COLUMNS], entries[:0]
    if not columns:
        return found
    # A grand total, or a mean below a total, shows only once the others are set aside.
    for _ in range(_LEVELS):
        level = _one_level(columns, entries, rarity)
        if not len(level):
            break
        if len(entries) > _WINDOW:  # there may be more of them than there are marks
            starts = range(0, min(len(entries), _WINDOWED_ROWS), _WINDOW // 2)
            level = np.concatenate([level, *(_one_level(columns, entries[s : s + _WINDOW], rarity) for s in starts)])
        found = np.union1d(found, level)
        entries = np.delete(entries, np.searchsorted(entries, level))
    return found


class _Marked(NamedTuple):
    """A column's values at the marked rows, and its running moments down to each, that row excluded."""

    values: Floats
    before: Floats
    """Three rows: the count, the sum and the sum of squares."""
    places: Floats
    """The last decimal place of each value."""

    @classmethod
    def of(cls, column: Floats, marks: Integers) -> "_Marked":
        values = np.where(np.isfinite(column[marks]), column[marks], np.nan)
        stretches = np.zeros((3, len(marks)))  # from each mark to the next
        for rows in row_blocks(len(column)):
            own = slice(np.searchsorted(marks, rows.start, "right") - 1, np.searchsorted(marks, rows.stop))
            starts, present = np.maximum(marks[own] - rows.start, 0), np.isfinite(column[rows])
            if present.all():
                cells, counts = column[rows], np.diff(starts, append=len(present))
            else:
                cells, counts = np.where(present, column[rows], 0), np.add.reduceat(present, starts, dtype=np.int32)
            stretches[:, own] += counts, np.add.reduceat(cells, starts), np.add.reduceat(cells * cells, starts)
        before = np.column_stack([np.zeros(3), np.cumsum(stretches[:, :-1], axis=1)])
        return cls(values, before, _last_places(values))

    def upside_down(self) -> "_Marked":
        through = self.before + np.nan_to_num([np.isfinite(self.values), self.values, self.values**2])
        return _Marked(self.values[::-1], (through[:, -1:] - through)[:, ::-1], self.places[::-1])


def _one_level(columns: Sequence[Loader], entries: Integers, rarity: Callable[[Integers], Floats]) -> Integers:
    if len(entries) < 3:
        return entries[:0]
    gaps = entries[:0] if entries[-1] - entries[0] < len(entries) else np.flatnonzero(np.diff(entries) > 1)
    marks = _marks(columns, entries, gaps)
    last, rare = len(entries) - 1, rarity(entries[marks])
    with np.errstate(all="ignore"):
        marked = [_Marked.of(load(entries), marks) for load in columns]
        below = _chains(_matches(marked, marks, rare), marks, np.isin(marks, gaps + 1))
        flipped, upward = [column.upside_down() for column in marked], last - marks[::-1]
        above = _chains(_matches(flipped, upward, rare[::-1]), upward, np.isin(marks[::-1], gaps))
    chains = below + [(chance, last - rows, last - far) for chance, rows, far in above]
    # A row between two runs may fit both, so of chains that overlap only the likeliest counts.
    found, spans = [marks[:0]], list[tuple[int, int]]()
    for _, rows, far in sorted(chains, key=lambda chain: chain[0]):
        low, high = min(rows.min(), far), max(rows.max(), far)
        if all(high < start or low > end for start, end in spans):
            spans.append((low, high))
            found.append(rows)
    return entries[np.concatenate(found)]


def _marks(columns: Sequence[Loader], entries: Integers, gaps: Integers) -> Integers:
    count = len(entries)
    if count <= _WINDOW:
        return np.arange(count)
    inner = [gaps[:_MARKS_OF_A_KIND]]
    for load in columns[:2]:
        # Among the largest of each of some thousand stretches, which spares sorting a long column.
        length = count // 2000 + 1
        stretches = load(entries)[: count // length * length].reshape(-1, length)
        parts = np.array_split(stretches, count // _CELLS_AT_ONCE + 1)
        places = np.concatenate([_sizes(part).argmax(axis=1) for part in parts])
        sizes = _sizes(stretches[np.arange(len(places)), places])
        peaks = places + np.arange(0, stretches.size, length)
        inner.append(peaks[np.argsort(sizes, kind="stable")[-_MARKS_OF_A_KIND // 2 :]])
    ends = np.arange(_MARKS_OF_A_KIND)
    with_neighbours = np.concatenate(inner)[:, None] + [-1, 0, 1]
    return np.unique(np.concatenate([ends, count - 1 - ends, with_neighbours.ravel()]).clip(0, count - 1))


def _sizes(values: Floats) -> Floats:
    sizes = np.abs(values)
    np.copyto(sizes, 0, where=np.isnan(sizes))
    return sizes


def _matches(columns: list[_Marked], marks: Integers, rarity: Floats) -> list[tuple[int, int, float]]:
    """The mark of a summary, the mark at which the run above it starts, and the chance of so good a match."""
    columns = [column for column in columns if np.isfinite(column.values).any()]
    if not columns:
        return []
    rows, starts = _candidates(columns)
    is_sum, is_mean = np.array([_fits(column, rows, starts) for column in columns]).swapaxes(0, 1)
    filled = np.array([np.isfinite(column.values)[rows] for column in columns])
    complete = filled.any(axis=0) & (is_sum | is_mean | ~filled).all(axis=0)
    # A total may stand beside a rate that does not add up. A mean beside other numbers is an imputed value.
    kept = np.flatnonzero(complete | (is_sum.any(axis=0) & (marks[rows] - marks[starts] > 1)))
    if not len(kept):
        return []
    rows, starts, complete = rows[kept], starts[kept], complete[kept]
    chances = [
        _chance(column, rows, starts, summed[kept], averaged[kept] & complete, complete)
        for column, summed, averaged in zip(columns, is_sum, is_mean, strict=True)
    ]
    # Columns move together, so each further one counts for less, unless the run is the whole file.
    whole = (starts == 0) & (rows == len(marks) - 1)
    weights = np.where(whole & complete, 1, 1 / np.arange(1, len(columns) + 1)[:, None])
    chance = np.prod(np.sort(chances, axis=0) ** weights, axis=0) * np.where(complete, 1, len(columns))
    single = marks[rows] - marks[starts] == 1  # the subtotal of one row proves nothing, but continues a chain
    telling = np.where(single, complete, chance < 0.2)
    chance = np.where(single, 1, chance * rarity[rows])
    return list(zip(rows[telling].tolist(), starts[telling].tolist(), chance[telling].tolist(), strict=True))


def _candidates(columns: list[_Marked]) -> tuple[Integers, Integers]:
    """The few pairs of a row and a start that can match: some column is near the sum, or all are near the mean."""
    size = len(columns[0].values)
    near = np.zeros((size, size), bool)
    finest = min(columns, key=lambda column: column.places.min())  # it rules out the most means
    for column in columns:
        counts, totals, _ = column.before
        values = column.values[:, None]
        reach = column.places[:, None] / 2 + 2 * _ROUNDING * np.abs(values)  # more than `_fits` ever allows
        # The total above a start must lie in a window, which is a range of the totals' ranks.
        order = np.argsort(totals)
        wanted, width = totals[:, None] - values, reach + 1e-15 * np.abs(totals[:, None])
        least = np.searchsorted(totals[order], wanted - width).astype(np.uint16)
        beyond = np.searchsorted(totals[order], wanted + width, "right").astype(np.uint16)
        near |= np.argsort(order).astype(np.uint16) - least < beyond - least
        for first in range(0, size if column is finest else 0, _ROWS_AT_ONCE):
            rows, starts = slice(first, first + _ROWS_AT_ONCE), slice(first + _ROWS_AT_ONCE)
            means = (totals[rows, None] - totals[starts]) / (counts[rows, None] - counts[starts])
            means -= values[rows]
            near[rows, starts] |= ~(np.abs(means, out=means) > reach[rows])  # an empty cell rules nothing out
    return np.divmod(np.flatnonzero(near & np.tri(size, k=-1, dtype=bool)), size)


def _fits(column: _Marked, rows: Integers, starts: Integers) -> tuple[Mask, Mask]:
    """Whether each row is the sum, and whether the mean, up to its own rounding and that of the run."""
    count, total = (moment[rows] - moment[starts] for moment in column.before[:2])
    value, size = column.values[rows], np.abs(column.values[rows])
    rounded = column.places[rows] / 2 + 1e-6 * size
    drift = column.places.min() * np.sqrt(count)
    is_sum = np.abs(value - total) <= rounded + np.minimum(drift, _ROUNDING * size)
    is_mean = np.abs(value - total / count) <= rounded + np.minimum(drift / count, _ROUNDING * size)
    return is_sum & (count > 0), is_mean


def _chance(column: _Marked, rows: Integers, starts: Integers, is_sum: Mask, is_mean: Mask, complete: Mask) -> Floats:
    """That an observation comes as near: the width it had to hit, times a heavy-tailed density there."""
    if not (is_sum | is_mean).any():
        return np.ones(len(rows))
    count, total, squares = column.before[:, rows] - column.before[:, starts]
    value = column.values[rows]
    mean = total / count
    present = np.isfinite(column.values)
    known = column.values[present]
    ranked = np.sort(known)
    step = _step(known, column.places[present].min())
    centre = np.median(ranked)
    column_spread = np.abs(known - centre).mean()
    width = np.maximum(2 * np.abs(value - np.where(is_sum, total, mean)), max(step, _FINEST * column_spread))

    def density(middle: Floats, spread: Floats) -> Floats:
        spread = np.maximum(spread, step)
        return np.asarray(0.6 / spread / (1 + np.minimum(np.abs(value - middle) / spread, _FARTHEST) ** 2) ** 2)

    run_sd = np.sqrt(np.maximum(squares / count - mean**2, 0))
    in_run = density(mean, run_sd)
    is_mean = is_mean & (run_sd > _CONSTANT * np.abs(mean))
    in_column = density(centre, column_spread)
    recurrence = (np.searchsorted(ranked, value, "right") - np.searchsorted(ranked, value) - 1) / len(known)
    chance = np.maximum(width * np.maximum(in_run, in_column), recurrence)
    # In a sequence that doubles, each term is the sum of those before it; so is many a count beside a large one.
    few_addends = is_sum & ~(total**2 >= _MANY_ADDENDS * squares)
    is_sorted = np.array_equal(known, ranked) or np.array_equal(known, ranked[::-1])
    least = 1 if is_sorted else np.where(complete, 0, 0.01)
    chance = np.maximum(chance, np.where(few_addends, least, 0))
    return np.where((is_sum | is_mean) & (count > 1) & (chance < 1), chance, 1)


def _last_places(values: Floats) -> Floats:
    """0.01 for 3.25 and 1 for 340, down to twelve significant digits of the largest."""
    largest = np.fmax.reduce(np.abs(values), initial=0)
    finest = min(np.floor(np.log10(largest or 1)) - 11, 0)
    places = 10 ** np.arange(finest, min(finest + 12, 0) + 1)[:, None]
    divides = np.abs(values / places - np.round(values / places)) * places < 10**finest / 100
    return np.where(divides, places, 10**finest).max(axis=0)


def _step(values: Floats, last_place: float) -> float:
    """Of the grid on which the values lie: 50 for the doses 100, 150 and 200."""
    place = max(last_place, np.abs(values).max() * 1e-15)
    return float(place * max(np.gcd.reduce(np.round((values - values[0]) / place).astype(np.int64)), 1))


def _chains(
    matches: list[tuple[int, int, float]], marks: Integers, after_gap: Mask
) -> list[tuple[float, Integers, int]]:
    """The unlikely chains: the chance of each, its summaries' rows, and the row at which its first run starts."""
    positions, gaps = marks.tolist(), int(after_gap.sum())
    best: dict[int, _Chain] = {}  # by the row at which it ends
    for mark, start_mark, chance in matches:
        row, start = positions[mark], positions[start_mark]
        length, evidence = row - start, np.log(chance)
        if start == 0:
            places = 1 if row == positions[-1] else 10 * length
        else:
            places = 10 * length * (gaps + 1 if after_gap[start_mark] else positions[-1])
        options: list[_Chain] = [(evidence + np.log(places), (row,), start)]
        if start - 1 in best:
            so_far, earlier, origin = best[start - 1]
            options.append((so_far + evidence + np.log(_LINK_PLACES * length**2), (*earlier, row), origin))
        if row in best:
            options.append(best[row])
        best[row] = min(options)
    return [(chance, np.array(rows), start) for chance, rows, start in best.values() if chance < np.log(_CHANCE)]
