"""How a clustered t or Wald statistic is distributed when few clusters carry the estimate.

Under a working model of the errors, the clustered variance is a quadratic form in them. Its mean gives its bias, and
its variance the effective degrees of freedom (Young 2016; Pustejovsky and Tipton 2018 for joint tests). The working
model is the fit's own variance plus a random effect of each cluster (Imbens and Kolesar 2016).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, fdtri

from bothways.arrays import Floats, row_norms

# The conventional test stands where, at the 5% level, it would reject no more than 6% of true hypotheses.
_NOMINAL_SIZE = 0.05
_TOLERATED_SIZE = 0.06
_NEGLIGIBLE = 1e-10
_AT_ONCE = 64
Moments = tuple[float, float]


class Reference(NamedTuple):
    """A Wald statistic of q functions, times `factor` and over q, is F on q and `df` degrees of freedom."""

    factor: float
    df: float

    @property
    def exists(self) -> bool:
        """Not if the clusters are too few for so many functions."""
        return self.df > 1 - 1e-6

    def critical(self, tested: int) -> float:
        """Of the Wald statistic over q."""
        return float(fdtri(tested, self.df, 1 - _NOMINAL_SIZE) / self.factor)


@dataclass(frozen=True)
class Clustering:
    """One way of clustering, in columns X that are orthonormal. Z is X beside any absorbed effects that cross clusters.

    The clusters with the most leverage are held one by one, and the others taken to be alike.
    """

    to_columns: Floats
    """(working coefficient, column)."""
    products: Floats
    """(held cluster, Z, X): Z'X over its rows."""
    sums: Floats
    """(held cluster, Z): Z's, for s the cluster's random effect as it enters each row."""
    all_sums: Floats
    """A matrix with the cross product that `sums` would have over every cluster."""
    others: int
    unabsorbed: float
    """The share of each residual that is left by absorbed effects too many to be in Z."""

    def moments(self, rows: Floats) -> Moments | None:
        """The unscaled covariance of these functions as a multiple of the true one, and its Wishart degrees of freedom.

        None if the clusters say nothing of one of them.
        """
        if not (along := self._along(rows)).any():
            return None
        directions = np.linalg.qr(along.T)[0].T
        return self._moments(directions, directions @ self.products.mT)

    def moments_of_each(self, rows: Floats) -> Iterator[Moments | None]:
        """Of one function at a time. The products, which are slow to read, are read once for many."""
        for start in range(0, len(rows), _AT_ONCE):
            along = self._along(rows[start : start + _AT_ONCE])
            sizes = row_norms(along)
            directions = along / np.where(sizes > 0, sizes, 1.0)[:, None]
            fitted = directions @ self.products.mT
            for at, size in enumerate(sizes):
                yield self._moments(directions[at : at + 1], fitted[:, at : at + 1]) if size > 0 else None

    def _along(self, rows: Floats) -> Floats:
        size = min(rows.shape[1], len(self.to_columns))
        return rows[:, :size] @ self.to_columns[:size]

    def _moments(self, directions: Floats, fitted: Floats) -> Moments | None:
        count, width = directions.shape
        shared = self.all_sums[:, :width] @ directions.T
        truth = np.eye(count) + shared.T @ shared
        own, left, right = self._covariances(directions, fitted)
        rest = truth - own.sum(axis=0) if self.others else np.zeros_like(truth)
        mean = np.sum(own + left @ right.mT, axis=0) + rest
        values, vectors = np.linalg.eigh(mean)
        if values[0] <= _NEGLIGIBLE:
            return None
        # Standardised, the mean is the identity. A Wishart's entries then have variances that sum to q (q + 1) / df.
        standard = vectors.T / np.sqrt(values)[:, None]
        variance = _summed_variances(standard @ own @ standard.T, standard @ left, standard @ right)
        if self.others:
            variance += _of_blocks(standard @ rest @ standard.T) / self.others
        bias = self.unabsorbed * count / np.trace(standard @ truth @ standard.T)
        return float(bias), count * (count + 1) / variance

    def _covariances(self, directions: Floats, fitted: Floats) -> tuple[Floats, Floats, Floats]:
        """The scores of clusters g and h, from residuals, have covariance left[g] right[h]', plus own[g] if g is h."""
        width = directions.shape[1]
        shared = (self.sums[:, :width] @ directions.T)[:, :, None]
        own = fitted[:, :, :width] @ directions.T + shared @ shared.mT
        carried = shared * self.sums[:, None, :]
        flat = fitted.reshape(-1, fitted.shape[2])
        through_all = (flat @ self.all_sums.T @ self.all_sums).reshape(fitted.shape)
        left = np.concatenate([through_all - fitted - carried, -fitted], axis=2)
        return own, left, np.concatenate([fitted, carried], axis=2)


def _summed_variances(own: Floats, left: Floats, right: Floats) -> float:
    clusters, count, width = left.shape
    if count == 1:
        return 2 * float(np.sum((np.diag(own.ravel()) + left[:, 0] @ right[:, 0].T) ** 2))
    total = 0.0
    for cluster in range(clusters):
        blocks = (right.reshape(-1, width) @ left[cluster].T).reshape(own.shape)
        blocks[cluster] += own[cluster]
        total += _of_blocks(blocks)
    return total


def _of_blocks(blocks: Floats) -> float:
    """Isserlis's theorem: what each covariance Q of two scores adds is tr(Q Q) + tr(Q)^2."""
    return float(np.sum(blocks * blocks.mT) + np.sum(np.linalg.trace(blocks) ** 2))


@dataclass(frozen=True)
class FewClusters:
    ways: tuple[Clustering, ...]
    df: float
    """The conventional degrees of freedom."""
    scale: float
    """The small-sample factor of the printed variance."""

    def reference(self, rows: Floats, given: int = 0) -> Reference:
        """For linear functions of the working coefficients, of which the first `given` are known and not tested.

        A two-way variance has the bias and the noise of both its ways.
        """
        ways = self.ways if np.isfinite(rows).all() else ()
        return self._reference((way.moments(rows) for way in ways), len(rows), given)

    def references(self, rows: Floats) -> list[Reference]:
        """Of each function alone."""
        rows = np.where(np.isfinite(rows).all(axis=1, keepdims=True), rows, 0.0)
        each = zip(rows, *(way.moments_of_each(rows) for way in self.ways), strict=True)
        return [self._reference(by_way, 1, 0) for _, *by_way in each]

    def _reference(self, by_way: Iterable[Moments | None], count: int, given: int) -> Reference:
        tested, conventional = count - given, Reference(1.0, self.df)
        if not (found := [moments for moments in by_way if moments]):
            return conventional
        shares, dfs = np.array(found).T
        df = max(1 / np.sum(1 / dfs), 1.0)
        remaining = float(df - count + 1)  # as in Hotelling's test
        adjusted = Reference(float(self.scale * shares.prod() * remaining / (df + given)), remaining)
        if not adjusted.exists:
            return adjusted
        size = fdtrc(tested, adjusted.df, adjusted.factor * conventional.critical(tested))
        return conventional if size <= _TOLERATED_SIZE else adjusted
