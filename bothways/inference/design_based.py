"""Errors from a survey's design, by linearisation, as in R's survey. Clusters count as drawn with replacement."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from bothways.arrays import Floats, Integers, triangle
from bothways.design.survey import Clusters
from bothways.errors import counted
from bothways.model.model import Model

if TYPE_CHECKING:
    from bothways.inference.sandwich import Scores


def design_based(model: Model, bread: Floats, blocks: Iterable["Scores"]) -> tuple[Floats, float, tuple[str, ...]]:
    """A factor of the covariance, the degrees of freedom and any note."""
    clusters = Clusters.read(model.design.store)
    totals = np.zeros((len(bread), len(clusters.strata)))
    for block in blocks:
        _add(totals, clusters.of_rows[block.rows], block.scores)
    factor = bread @ triangle(clusters.deviations(totals).T).T
    coefficients = model.reduction.rank
    if model.outline.has("baseline hazard"):
        coefficients -= 1
    df = clusters.df + 1 - coefficients
    if df > 0:
        return factor, df, ()
    note = (
        f"There are no standard errors, intervals or tests: the design has {counted(clusters.df, 'degree')} of "
        f"freedom (clusters less strata), which is too few for {counted(coefficients, 'coefficient')}. Remove terms."
    )
    return factor * np.nan, np.inf, (note,)


def _add(totals: Floats, codes: Integers, scores: Floats) -> None:
    for total, column in zip(totals, scores.T, strict=True):
        np.add.at(total, codes, column)
