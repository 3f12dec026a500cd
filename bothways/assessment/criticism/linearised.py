"""Near its estimate, every model is a least-squares problem with errors of unit variance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import qr
from scipy.special import bdtr, ndtri

from bothways.arrays import Floats, row_norms
from bothways.assessment.criticism.observations import Observations
from bothways.assessment.criticism.parameters import Parameters

_TINY = 1e-300


@dataclass(frozen=True)
class Linearised:
    """An observation is one row of that problem, or if multinomial one for each of its c classes."""

    estimate: Parameters
    rows: Observations
    basis: Floats
    """The reduction's, which leaves out aliased columns."""

    @cached_property
    def eta(self) -> Floats:
        """(m, n)."""
        return self.estimate.eta(self.rows)[0]

    @cached_property
    def mean(self) -> Floats:
        """(c, n). With `ar` it is given the past, and with groups it includes their effects."""
        if self.rows.design.family == "gaussian":
            return self.rows.y - self._errors[0]
        return self.estimate.family(axes=0).mean(self.eta)

    @cached_property
    def observed(self) -> Floats:
        """(c, n)."""
        classes, y = len(self.rows.design.response.classes), self.rows.y
        return (y == np.arange(classes)[:, None]).astype(float) if classes else y[None]

    @cached_property
    def _errors(self) -> tuple[Floats, Floats]:
        return self.estimate.errors(self.rows)

    @cached_property
    def pearson(self) -> Floats:
        """(n, c)."""
        design = self.rows.design
        if design.family == "gaussian":
            return np.divide(*self._errors).T
        variance = self.mean if design.response.classes else self.estimate.family(axes=0).variance(self.eta)
        return ((self.observed - self.mean) * np.sqrt(self.rows.weights / np.maximum(variance, _TINY))).T

    @cached_property
    def root(self) -> Floats:
        """(n, c, m): root' root is an observation's information about its linear predictors."""
        if self.rows.design.family == "gaussian":
            return 1 / self._errors[1].T[:, :, None]
        if self.rows.design.response.classes:
            p = self.mean.T
            return np.sqrt(p)[:, :, None] * (np.eye(p.shape[1])[:, 1:] - p[:, None, 1:])
        return np.sqrt(self.estimate.family(axes=0).information(self.eta) * self.rows.weights).T

    def whitened(self, x: Floats) -> Floats:
        """(n, k) -> (n, c, m k): columns as they would enter every linear predictor."""
        return (self.root[:, :, :, None] * x[:, None, None]).reshape(*self.root.shape[:2], -1)

    @cached_property
    def columns(self) -> Floats:
        x, design = self.rows.x, self.rows.design
        if design.ar:
            taps = self.estimate.filter()[0][0, np.minimum(self.rows.index, design.ar)]
            x = x - sum(taps[:, lag, None] * earlier.x for lag, earlier in enumerate(self.rows.lagged))
        return self.whitened(x @ self.basis)

    @cached_property
    def span(self) -> Floats:
        return orthonormal(self.columns.reshape(-1, self.columns.shape[2]))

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
        if design.family == "gaussian":
            return self.pearson[:, 0] / np.sqrt(1 - leverage)
        below, above = self.probabilities()
        residuals = ndtri(np.clip(below + rng.random(len(below)) * (above - below), 1e-15, 1 - 1e-15))
        return residuals if design.discrete else residuals / np.sqrt(1 - leverage)

    def probabilities(self) -> tuple[Floats, Floats]:
        """Of a response below the observed one, and of one not above it."""
        design, y, family = self.rows.design, self.rows.y, self.estimate.family(axes=0)
        if design.response.classes:
            above = np.sum(np.cumsum(self.mean, axis=0) * self.observed, axis=0)
            return above - np.sum(self.mean * self.observed, axis=0), above
        if design.family == "binomial":
            trials, y = np.round(self.rows.weights).astype(np.int64), np.round(y * self.rows.weights)
            below, above = (bdtr(np.maximum(count, 0), trials, self.mean[0]) for count in (y - 1, y))
        else:
            below, above = (family.cdf(np.maximum(count, 0), self.mean[0]) for count in (y - design.discrete, y))
        return np.where(y > 0, below, 0.0), above


def orthonormal(columns: Floats, size: float | None = None) -> Floats:
    """A basis of their span, without directions that are rounding error beside `size`, the length of a column."""
    size = row_norms(columns.T).max() if size is None else size
    q, upper, _ = qr(columns, mode="economic", pivoting=True)
    return q[:, np.abs(np.diag(upper)) > 1e-7 * size]
