"""Robust standard errors, as in R's sandwich: HC3, and clustered with HC1 scaling."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats, Integers, triangle
from bothways.config.options import Cluster
from bothways.inference.design_based import design_based
from bothways.inference.request import Request

ROUNDING = 1e-6
"""A robust error below this share of the classical one is what rounding leaves of scores that cancel."""


class Scores(NamedTuple):
    """A block of rows. Both arrays include the weights."""

    scores: Floats
    """(rows, parameter)."""
    leverage: Floats
    rows: Integers | slice


class Robust(NamedTuple):
    factor: Floats
    df: float
    notes: tuple[str, ...] = ()


def sandwich(request: Request, bread: Floats, blocks: Iterable[Scores]) -> Robust:
    """`bread` is the inverse of the information."""
    design, choice, df = request.design, request.options.se, request.model.residual_df
    if choice == "survey":
        return Robust(*design_based(request.model, bread, blocks))
    if isinstance(choice, Cluster):
        codes = design.store.read(f"cluster{design.clusters.index(choice.cluster)}")
        totals = np.zeros((codes.max() + 1, len(bread)))
        for block in blocks:
            np.add.at(totals, codes[block.rows], block.scores)
        count = len(totals)
        scale = np.sqrt(count / (count - 1) * (design.n - 1) / df) if df > 0 else np.nan
        if design.outline.has("censored"):  # as in R's survival, where splitting a row in time changes nothing
            scale = 1.0
        return Robust(scale * bread @ triangle(totals).T, count - 1)
    frequency = design.frequency()
    meat = np.zeros((0, len(bread)))
    for block in blocks:
        # A row that stands for f others shares its score and its leverage among them.
        copies = frequency[block.rows]
        room = 1 - block.leverage / copies
        if room.min() < 1e-9:
            cause = "HC3 standard errors do not exist, as a row has leverage 1 (such as a level with one row)."
            return Robust(bread * np.nan, df, (cause,))
        meat = triangle(meat, block.scores / (room * np.sqrt(copies))[:, None])
    return Robust(bread @ meat.T, df)
