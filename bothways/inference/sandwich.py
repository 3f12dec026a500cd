"""Robust standard errors: HC1 to HC3 as in R's sandwich, and clustered in one or two ways as in fixest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from bothways.arrays import Floats, Integers, row_norms, triangle
from bothways.config.options import Cluster
from bothways.design.absorbed import is_nested
from bothways.design.design import Design
from bothways.inference.cluster_sums import Blocks, Scores, Totals, clustering, totals
from bothways.inference.design_based import DesignBased
from bothways.inference.few_clusters import FewClusters
from bothways.inference.request import Request
from bothways.model.model import Model

__all__ = ["ROUNDING", "Robust", "Sandwich", "Scores", "cluster_codes", "sandwich"]

ROUNDING = 1e-6
"""A robust error below this share of the classical one is what rounding leaves of scores that cancel."""

_LEVERAGE_POWERS = {"hc0": 0.0, "hc1": 0.0, "hc2": 0.5, "hc3": 1.0}
_NO_ROOM = "{} standard errors do not exist, as a row has leverage 1 (such as a level with one row)."
_REPAIRED = (
    "The two-way clustered covariance had negative eigenvalues, which were set to zero, as fixest does. "
    "That is a sign of too few clusters for so many coefficients."
)


class Robust(NamedTuple):
    factor: Floats
    df: float
    notes: tuple[str, ...] = ()
    few_clusters: FewClusters | None = None
    source: "Sandwich | None" = None
    """From which other kinds of error can be had."""
    survey: DesignBased | None = None


def sandwich(
    request: Request, bread: Floats, blocks: Blocks, to_working: Floats | None = None, coefficients: int | None = None
) -> Robust:
    """`bread` is the inverse of the information, and `to_working` turns its parameters into working coefficients.

    `coefficients` counts the columns, beside any absorbed effects, if the regression is not the model's own.
    """
    model, choice = request.model, request.options.se
    if choice == "survey":
        to_working = np.eye(len(bread)) if to_working is None else to_working
        found = DesignBased.of(model, bread, blocks, to_working, coefficients)
        return Robust(found.factor, found.df, found.notes, survey=found)
    df = model.residual_df
    if coefficients is not None:
        df += model.reduction.rank - coefficients
    source = Sandwich(model, bread, blocks, to_working, df)
    if isinstance(choice, Cluster):
        errors = source.clustered(cluster_codes(model.design, choice), adjusted=choice.intervals == "adjusted")
    else:
        errors = source.by_row(str(choice))
    return errors._replace(source=source)


def cluster_codes(design: Design, choice: Cluster) -> list[Integers]:
    return [design.store.read(f"cluster{design.clusters.index(name)}") for name in choice.columns]


@dataclass(frozen=True)
class Sandwich:
    model: Model
    bread: Floats
    blocks: Blocks
    to_working: Floats | None
    df: float

    def by_row(self, kind: str) -> Robust:
        design, power = self.model.design, _LEVERAGE_POWERS[kind]
        frequency = design.frequency()
        meat = np.zeros((0, len(self.bread)))
        for block in self.blocks():
            # A row that stands for f others shares its score and its leverage among them.
            copies = frequency[block.rows]
            room = 1 - block.leverage / copies
            if power and room.min() < 1e-9:
                return Robust(self.bread * np.nan, self.df, (_NO_ROOM.format(kind.upper()),))
            meat = triangle(meat, block.scores / (room**power * np.sqrt(copies))[:, None])
        factor = self.bread @ meat.T
        if kind == "hc1":
            factor *= np.sqrt(design.n / self.df) if self.df > 0 else np.nan
        return Robust(factor, self.df)

    def clustered(self, ways: Sequence[Integers], adjusted: bool) -> Robust:
        """Of two ways, the one with fewer clusters sets the small-sample factor and the degrees of freedom."""
        both = [_cells(*ways)] if len(ways) == 2 else []
        sums = totals(self.blocks, [*ways, *both], len(self.bread))
        count = min(len(total.scores) for total in sums)
        scale = self.scale(ways, count)
        factors = [np.sqrt(scale) * self.bread @ triangle(total.scores).T for total in sums]
        if not np.isfinite(scale):
            return Robust(factors[0], count - 1)
        factor, notes = self._two_way(*factors) if both else (factors[0], ())
        few_clusters = self._few_clusters(ways, sums, scale, count) if adjusted else None
        return Robust(factor, count - 1, notes, few_clusters)

    def scale(self, ways: Sequence[Integers], count: int) -> float:
        """G / (G - 1) times (n - 1) / (n - K)."""
        design = self.model.design
        if design.outline.has("censored"):  # as in R's survival, where splitting a row in time changes nothing
            return 1.0
        df = self.df
        if design.absorbed:  # effects that lie within clusters cost no degree of freedom
            df += design.absorbed.parameters - design.parameters_not_nested(ways)
        return count / (count - 1) * (design.n - 1) / df if df > 0 else np.nan

    def _few_clusters(
        self, ways: Sequence[Integers], sums: Sequence[Totals], scale: float, count: int
    ) -> FewClusters | None:
        to_working = np.eye(len(self.bread)) if self.to_working is None else self.to_working
        design, found = self.model.design, []
        for codes, total in zip(ways, sums, strict=False):
            if not total.are_many:
                crossing = [effects for effects in design.absorbed_codes() if not is_nested(effects, codes)]
                found.append(clustering(self.blocks, codes, total.leverage, design.frequency(), crossing, to_working))
        return FewClusters(tuple(found), count - 1, scale) if found else None

    def _two_way(self, first: Floats, second: Floats, both: Floats) -> tuple[Floats, tuple[str, ...]]:
        """Cameron, Gelbach and Miller (2011). Their repair depends on the coordinates, so it is made as printed."""
        covariance = first @ first.T + second @ second.T - both @ both.T
        values, vectors = np.linalg.eigh(covariance)
        if values[0] >= -1e-12 * values[-1]:
            return vectors * np.sqrt(np.maximum(values, 0)), ()
        printed = np.eye(len(covariance))
        if self.to_working is not None:
            printed = self.model.to_printed @ self.to_working
            printed = printed[row_norms(printed) > 0]
        shown = len(printed)
        axes = np.vstack([printed, null_space(printed / row_norms(printed)[:, None]).T])
        covariance = axes @ covariance @ axes.T
        if self.model.outline.absorbed:  # the intercept is then no coefficient
            covariance[:shown, shown:] = 0.0
            covariance[shown:, :shown] = 0.0
            if np.linalg.eigvalsh(covariance[:shown, :shown])[0] >= 0:
                return _repaired(axes, covariance), ()
        return _repaired(axes, covariance), (_REPAIRED,)


def _cells(first: Integers, second: Integers) -> Integers:
    return np.unique(first.astype(np.int64) * (second.max() + 1) + second, return_inverse=True)[1]


def _repaired(axes: Floats, covariance: Floats) -> Floats:
    """The root of a covariance along `axes` without its negative eigenvalues, back in the parameters."""
    values, vectors = np.linalg.eigh(covariance)
    lengths = row_norms(axes)[:, None]
    root = np.linalg.lstsq(axes / lengths, vectors * np.sqrt(np.maximum(values, 0)) / lengths)[0]
    return root[:, -axes.shape[1] :]
