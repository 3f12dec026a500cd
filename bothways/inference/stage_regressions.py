"""Regressions among the stacked columns of both stages, each with the errors that the fit was asked for.

A column or a residual is a combination of the stacked columns, so all but robust errors come from their triangle.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import fdtri

from bothways.arrays import Floats, inverse_triangle, triangle
from bothways.design.stages import Stages
from bothways.inference.few_clusters import Reference
from bothways.inference.request import Request
from bothways.inference.sandwich import ROUNDING, Robust, Scores, sandwich
from bothways.inference.solution import JointTest, Wald
from bothways.model.parameters import Parameters

_ALL = slice(None)


@dataclass(frozen=True)
class Regression:
    """Of one or more responses on orthonormal columns."""

    request: Request
    stages: Stages
    columns: Floats
    """(stacked, column)."""
    responses: Floats
    """(stacked, equation)."""
    regressors: Floats | None = None
    """If the columns are projections on the instruments: what was projected. The residuals are then theirs."""

    @property
    def coefficients(self) -> Floats:
        """(column, equation)."""
        factor = self.stages.factor
        return (factor @ self.columns).T @ (factor @ self.responses)

    @property
    def residuals(self) -> Floats:
        regressors = self.columns if self.regressors is None else self.regressors
        return self.responses - regressors @ self.coefficients

    @property
    def df(self) -> float:
        return self.request.model.residual_df + self.request.reduction.rank - self.columns.shape[1]

    @property
    def spread(self) -> Floats:
        """A factor of the covariance of the equations' errors."""
        return triangle(self.stages.factor @ self.residuals).T / np.sqrt(self.df)

    def with_errors(self, se: str) -> "Regression":
        options = self.request.options.model_copy(update={"se": se})
        return replace(self, request=replace(self.request, options=options))

    def errors(self, to_working: Floats | None = None, tested: slice = _ALL) -> Robust:
        """Of the coefficients of the `tested` columns, one equation after another.

        `to_working` is given for the model's own equation.
        """
        count = self.columns[:, tested].shape[1]
        if self.request.options.se == "classical":
            return Robust(np.kron(self.spread, np.eye(count)), self.df)
        bread = np.eye(count * self.responses.shape[1])
        blocks = partial(self._scores, self.residuals, tested)
        coefficients = self.columns.shape[1] if to_working is None else None
        return sandwich(self.request, bread, blocks, to_working, coefficients)

    def _scores(self, residuals: Floats, tested: slice) -> Iterator[Scores]:
        design = self.request.design
        for stacked, rows in self.stages.blocks():
            columns = self.columns.T @ stacked.T
            regressors = columns if self.regressors is None else self.regressors.T @ stacked.T
            products = (residuals.T @ stacked.T)[:, None] * columns[tested]
            scores = Scores(products.reshape(-1, len(stacked)).T, np.einsum("cr,cr->r", columns, regressors), rows)
            if tested == _ALL:
                weights = design.vector("weights", 1.0, rows.start, rows.stop) if design.weighting else None
                scores = scores._replace(columns=columns.T, weights=weights)
            yield scores

    def last(self, count: int) -> "Tested":
        """The coefficients of so many of the last columns."""
        tested = slice(-count, None)
        errors = self.errors(tested=tested)
        if errors.few_clusters is not None:  # whose allowance depends on every column
            errors = errors._replace(few_clusters=replace(self, responses=self.responses[:, :1]).errors().few_clusters)
        return Tested(self, errors, np.eye(self.columns.shape[1])[tested])


@dataclass(frozen=True)
class Tested:
    """Some of a regression's coefficients, in every equation."""

    regression: Regression
    errors: Robust
    rows: Floats
    """Which they are: (tested, column)."""

    @property
    def coefficients(self) -> Floats:
        return self.rows @ self.regression.coefficients

    @property
    def factors(self) -> Floats:
        """(equation, tested, ...): a factor of their covariance."""
        return self.errors.factor.reshape(self.regression.responses.shape[1], len(self.rows), -1)

    def solution(self, mixture: Floats) -> Wald:
        """For this combination of the responses, in all of the regression's columns."""
        regression, errors = self.regression, self.errors
        return Wald(
            regression.request.model,
            Parameters((regression.coefficients @ mixture)[None], {}),
            self.rows.T @ np.tensordot(mixture, self.factors, 1),
            regression.request.level,
            errors.df,
            least_sd=ROUNDING * np.linalg.norm(mixture @ regression.spread) * np.eye(self.rows.shape[1]),
            robust=errors,
        )

    def test(self, mixture: Floats) -> JointTest | None:
        """Of whether they are all zero."""
        return self.solution(mixture).test(self.rows, self.coefficients @ mixture)

    def critical(self) -> float:
        """The Wald statistic above which that test rejects."""
        reference = Reference(1.0, self.errors.df)
        if self.errors.few_clusters is not None:
            reference = self.errors.few_clusters.reference(self.rows)
        count = len(self.rows)
        return float(count * fdtri(count, reference.df, self.regression.request.level) / reference.factor)


def orthonormal(stages: Stages, columns: Floats) -> Floats:
    """Combinations that span the same, in the same order."""
    return columns @ inverse_triangle(triangle(stages.factor @ columns))


def projected(stages: Stages, columns: Floats) -> Floats:
    """Their fitted values in the regression on the controls and the instruments."""
    count = stages.exogenous
    fitted = np.zeros_like(columns)
    fitted[:count] = inverse_triangle(stages.factor[:count, :count]) @ (stages.factor[:count] @ columns)
    return fitted
