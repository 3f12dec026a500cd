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
    factor = bread @ _root_of_variance(totals, clusters).T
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


def _root_of_variance(totals: Floats, clusters: Clusters) -> Floats:
    """Of the sum over strata of n / (n - 1) times the squares of its n clusters' totals about their mean.

    `totals` are (parameter, cluster). A cluster with no row in use has a total of zero.
    """
    strata, sizes = clusters.strata, clusters.sizes
    means = np.array([np.bincount(strata, total) for total in totals]) / sizes
    scale = np.sqrt(sizes / (sizes - 1))
    empty = sizes - np.bincount(strata)
    totals -= means[:, strata]
    totals *= scale[strata]
    return triangle(totals.T, (means * scale * np.sqrt(empty)).T)
