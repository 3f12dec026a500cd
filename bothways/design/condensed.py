"""Few rows with the cross-products of all of them, for a model whose columns are mostly those of one factor.

The cross-products are those of the levels' means, weighted by the levels' totals, plus those of each row's deviation
from its level's mean. The factor's own columns do not deviate, so the pass over the rows leaves them out.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bothways.arrays import Floats, triangle
from bothways.design.coding import Coding
from bothways.design.design import Block, Design
from bothways.design.reduction import Reduction, reduce_rows, reduction_of

_FEWEST_COLUMNS = 64  # below this the plain pass is as quick


def reduce_design(design: Design, centre: float) -> Reduction:
    """`centre` is roughly the mean of response minus offset."""
    coding = design.coding
    factor = _dominant_factor(coding)
    if factor is None:
        return reduce_rows(design.blocks(), coding, centre)
    centre = centre if coding.intercept else 0.0
    log_weights = float(np.log(design.vector("weights", 1.0)).sum())
    return reduction_of(_condensed(design, factor, centre), coding, centre, log_weights)


def _own_columns(coding: Coding, factor: int) -> list[int]:
    """Those that are constant within its levels, the intercept among them."""
    return [j for j, column in enumerate(coding.columns) if all(part[0] == factor for part in column.parts)]


def _dominant_factor(coding: Coding) -> int | None:
    for index, variable in enumerate(coding.variables):
        if len(variable.levels) >= _FEWEST_COLUMNS and 2 * len(_own_columns(coding, index)) > len(coding.columns):
            return index
    return None


def _condensed(design: Design, factor: int, centre: float) -> Floats:
    """The triangular factor of the weighted columns and response, laid out as `reduction_of` takes it."""
    coding = design.coding
    count = len(coding.variables[factor].levels)
    own = _own_columns(coding, factor)
    others = np.setdiff1d(np.arange(len(coding.columns)), own).tolist()
    # A column of its own leads, so that there is one even where the factor is the only term.
    narrow = replace(design, coding=_only(coding, [own[0], *others]))
    codes = design.store.read(f"variable{factor}")
    totals = np.bincount(codes, design.vector("weights", 1.0), count)

    def deviations(means: Floats) -> Iterator[tuple[Floats, Block]]:
        for block in narrow.blocks():
            yield np.c_[block.x[:, 1:], block.y - centre - block.offset] - means[codes[block.rows]], block

    means = np.zeros((count, len(others) + 1))
    for _ in range(2):  # the second pass takes out the first one's rounding
        sums = np.zeros_like(means)
        for values, block in deviations(means):
            np.add.at(sums, codes[block.rows], values * block.weights[:, None])
        means += sums / np.where(totals > 0, totals, 1.0)[:, None]
    within = np.zeros((0, means.shape[1]))
    for values, block in deviations(means):
        within = triangle(within, values * np.sqrt(block.weights)[:, None])

    rows = np.zeros((count + len(within), len(coding.columns) + 1))
    rows[:count, own] = _only(coding, own).matrix([np.arange(count)] * len(coding.variables), count)
    rows[:count, [*others, -1]] = means
    rows[count:, [*others, -1]] = within
    if not coding.intercept:
        rows = np.c_[np.arange(len(rows)) < count, rows]
    rows[:count] *= np.sqrt(totals)[:, None]
    return triangle(rows)


def _only(coding: Coding, columns: list[int]) -> Coding:
    return replace(coding, columns=tuple(coding.columns[j] for j in columns))
