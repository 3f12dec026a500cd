"""Errors from a survey's design, by linearisation, as in R's survey. Clusters count as drawn with replacement."""

from dataclasses import dataclass, replace

import numpy as np

from bothways.arrays import Floats, row_norms, triangle
from bothways.design.survey import Clusters
from bothways.errors import counted
from bothways.inference.cluster_sums import Blocks
from bothways.model.model import Model
from bothways.results import Fit, finite

_OF_INDEPENDENT_ROWS = (
    "log_likelihood",
    "aic",
    "deviance",
    "log_partial_likelihood",
    "partial_aic",
    "adjusted_r_squared",
    "pseudo_r_squared",
    "df_residual",
)


@dataclass(frozen=True)
class DesignBased:
    factor: Floats
    """Of the covariance."""
    df: float
    """NaN if none are left."""
    notes: tuple[str, ...]
    design_effects: Floats
    """Of each printed coefficient."""

    @classmethod
    def of(
        cls, model: Model, bread: Floats, blocks: Blocks, to_working: Floats, coefficients: int | None
    ) -> "DesignBased":
        """`coefficients` are given for a regression that is not the model's own, which has no design effects."""
        design = model.design
        clusters, weights = Clusters.read(design.store), design.frequency()
        totals = np.zeros((len(bread), len(clusters.strata)))
        simple = np.zeros_like(bread)  # the scores' variance in a simple random sample of the same population
        for block in blocks():
            for total, column in zip(totals, block.scores.T, strict=True):
                np.add.at(total, clusters.of_rows[block.rows], column)
            simple += (block.scores.T / weights[block.rows]) @ block.scores
        factor = bread @ triangle(clusters.deviations(totals).T).T
        if coefficients is not None:
            return cls(factor, *_degrees_of_freedom(model, clusters, coefficients), np.empty(0))
        printed = model.to_printed @ to_working
        influence = printed @ bread
        with np.errstate(all="ignore"):
            effects = row_norms(printed @ factor) ** 2 / np.vecdot(influence @ simple, influence) * (1 - 1 / design.n)
        return cls(factor, *_degrees_of_freedom(model, clusters, model.reduction.rank), effects)

    def applied(self, fit: Fit) -> Fit:
        """With the design's statistics in place of those that a weighted likelihood does not have."""
        statistics = {name: value for name, value in fit.statistics.items() if name not in _OF_INDEPENDENT_ROWS}
        statistics["df_residual"] = finite(self.df)
        coefficients = (estimate for estimate in fit.estimates if estimate.role == "coefficient")
        for estimate, effect in zip(coefficients, self.design_effects, strict=True):
            if estimate.sd is not None:
                statistics[f"design_effect({estimate.label})"] = finite(effect)
        return replace(fit, statistics=statistics)


def _degrees_of_freedom(model: Model, clusters: Clusters, coefficients: int) -> tuple[float, tuple[str, ...]]:
    """As svyglm and svycoxph count them, with any note. Absorbed effects count unless they lie within clusters."""
    if model.design.absorbed:
        coefficients += model.design.parameters_not_nested([clusters.of_rows]) - 1
    if model.outline.has("baseline hazard"):
        coefficients -= 1
    df = clusters.df + 1 - coefficients
    if df > 0:
        return df, ()
    note = (
        f"There are no intervals or tests: the design has {counted(clusters.df, 'degree')} of freedom (clusters less "
        f"strata), which is too few for {counted(coefficients, 'coefficient')}. Remove terms."
    )
    return np.nan, (note,)
