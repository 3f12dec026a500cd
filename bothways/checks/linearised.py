"""Near its estimate, every model is a least-squares problem with errors of unit variance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from bothways.arrays import Floats, row_products
from bothways.checks.fitted import Fitted
from bothways.design.observations import Observations
from bothways.families import Family
from bothways.families.ordinal import Ordinal
from bothways.model import dependence
from bothways.products import orthonormal, product

_TINY = 1e-300


@dataclass(frozen=True)
class Linearised:
    """An observation is one row of that problem, or if multinomial one for each of its c classes."""

    estimate: Fitted
    rows: Observations
    basis: Floats
    """The reduction's, which leaves out aliased columns."""
    by_class: bool = False
    """Whether an ordinal response, too, has a row for each class."""

    @cached_property
    def eta(self) -> Floats:
        """(m, n), of the fixed terms alone."""
        return self.estimate.model.eta(self.estimate.parameters, self.rows)[0]

    @cached_property
    def _conditional(self) -> tuple[Family, Floats]:
        family, eta = self.estimate.conditional(self.rows)
        return family, eta[0]

    @cached_property
    def mean(self) -> Floats:
        """(c, n). With correlated errors it is given the past, and with groups it includes their effects."""
        family, eta = self._conditional
        return family.mean(eta)

    @cached_property
    def observed(self) -> Floats:
        """(c, n)."""
        return self.estimate.model.family.outcomes(self.rows.y, len(self.mean))

    @cached_property
    def pearson(self) -> Floats:
        """(n, c): the score over its sd. In an exponential family that is the residual over its own."""
        if self.rows.design.baseline or self.by_class:
            return ((self.observed - self.mean) / np.sqrt(np.maximum(self.mean, _TINY))).T
        family, eta = self._conditional
        sd = np.sqrt(np.maximum(family.information(eta)[0], _TINY) / self.rows.weights)
        return (family.score(self.rows.y[None], eta) / sd).T

    @cached_property
    def root(self) -> Floats:
        """(n, c, m): root' root is an observation's information about its linear predictors."""
        if self.rows.design.baseline:
            p = self.mean.T
            return np.sqrt(p)[:, :, None] * (np.eye(p.shape[1])[:, 1:] - p[:, None, 1:])
        family, eta = self._conditional
        if self.by_class and isinstance(family, Ordinal):
            return (np.sqrt(self.mean) * family.category_scores(eta)).T[:, :, None]
        return np.sqrt(family.information(eta) * self.rows.weights).T

    def whitened(self, x: Floats) -> Floats:
        """(n, k) -> (n, c, m k): columns as they would enter every linear predictor."""
        return (self.root[:, :, :, None] * x[:, None, None]).reshape(*self.root.shape[:2], -1)

    @cached_property
    def columns(self) -> Floats:
        return self.along(self.basis)

    def along(self, directions: Floats) -> Floats:
        """(n, c, m j): the columns of these directions of the working coefficients."""
        x = self.rows.x
        if self.rows.design.outline.correlated:
            weights, _, kinds = dependence.conditionals(self.estimate.parameters, self.rows)
            taps = weights[0, kinds]
            x = x - sum(taps[:, lag, None] * earlier.x for lag, earlier in enumerate(self.rows.lagged))
        return self.whitened(product(x, directions))

    @cached_property
    def span(self) -> Floats:
        return orthonormal(self.columns.reshape(-1, self.columns.shape[2]))

    @cached_property
    def leverage(self) -> Floats:
        """(n c,), among these rows alone."""
        return row_products(self.span, self.span)

    def unexplained(self, columns: Floats) -> Floats:
        """(n, c, j) -> (n c, j): what is left of them after regression on the model's own columns."""
        flat = columns.reshape(len(self.span), -1)
        return flat - self.span @ (self.span.T @ flat)

    @cached_property
    def residual(self) -> Floats:
        """(n c,). It differs from `pearson` where the estimate is not the maximum for these very rows."""
        return self.unexplained(self.pearson)[:, 0]

    def normal_residuals(self, leverage: Floats, rng: np.random.Generator) -> Floats:
        """Standard normal under the model. Those of a discrete response are randomised (Dunn and Smyth, 1996)."""
        design = self.rows.design
        if self.estimate.model.normal_errors:
            return self.pearson[:, 0] / np.sqrt(1 - leverage)
        below, above = self.probabilities()
        residuals = ndtri(np.clip(below + rng.random(len(below)) * (above - below), 1e-15, 1 - 1e-15))
        return residuals if design.discrete else residuals / np.sqrt(1 - leverage)

    def probabilities(self) -> tuple[Floats, Floats]:
        """Of a response below the observed one, and of one not above it."""
        (family, eta), rows = self._conditional, self.rows
        above = family.cdf(rows.y, eta, rows.weights)
        if not rows.design.discrete:
            return above, above
        return family.cdf(rows.y - 1 / rows.weights, eta, rows.weights), above  # less one count, class or success
