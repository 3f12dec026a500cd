"""One pass of blockwise QR reduces the rows to a few small matrices, and settles the rank."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from bothways.arrays import Floats, Integers, Mask, inverse_triangle, row_norms, triangle
from bothways.design.coding import Coding
from bothways.reading.store import Store

# A column is aliased if the others explain it to within the rounding of the input (15 digits in a CSV)
# or of the arithmetic. NIST's Filip, which is not aliased, leaves 6e-8.
_INPUT_ROUNDING = 8 * np.finfo(float).eps
_COLUMN_ROUNDING = 1e-11
_RESPONSE_ROUNDING = 1e-14
_NEGLIGIBLE = 1e-8


@dataclass(frozen=True)
class Reduction:
    """For working coefficients gamma, the weighted sum of squares is rss + |z - r (gamma - origin)|^2."""

    r: Floats
    """(rank, k); upper triangular on the kept columns."""
    z: Floats
    rss: float
    origin: Floats
    """A rough intercept, taken out first so that a response near 1e12 keeps its digits."""
    kept: Integers
    to_printed: Floats
    means: Floats
    """Weighted means of the working columns, then of the response."""
    spread: Floats
    """spread' spread is the weighted covariance of the same, with the sum of weights as divisor."""
    total_weight: float
    log_weights: float

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def residual_sd(self) -> float:
        """The root mean square of the least-squares residuals."""
        return float(np.sqrt(self.rss / self.total_weight))

    @property
    def noise(self) -> float:
        """What rounding may leave in `z` where there should be zero."""
        return 10 * _RESPONSE_ROUNDING * float(row_norms(np.r_[self.z, np.sqrt(self.rss)][None])[0])

    @cached_property
    def aliased(self) -> Integers:
        return np.setdiff1d(np.arange(len(self.origin)), self.kept)

    @cached_property
    def basis(self) -> Floats:
        """B, (k, rank), such that the weighted columns of W B are orthonormal."""
        result = np.zeros(self.r.shape[::-1])
        result[self.kept] = inverse_triangle(self.r[:, self.kept])
        return result

    @property
    def cancellation(self) -> float:
        """By how much the terms of a row of W B can exceed their sum."""
        return float(np.max(row_norms(self.r.T) * row_norms(self.basis)))

    @cached_property
    def null_space(self) -> Floats:
        """One direction for each aliased column, along which the fitted values do not change."""
        directions = -self.basis @ self.r[:, self.aliased]
        sizes = row_norms(self.r.T)
        directions[np.abs(directions) * sizes[:, None] <= _NEGLIGIBLE * sizes[self.aliased]] = 0
        directions[self.aliased, np.arange(len(self.aliased))] = 1
        return directions

    def entangled(self) -> Mask:
        """(k, aliased): the printed coefficients that each aliased column is a combination of, and itself."""
        size = np.abs(self.to_printed) @ np.abs(self.null_space)
        return np.abs(self.to_printed @ self.null_space) > _NEGLIGIBLE * size

    @property
    def is_arbitrary(self) -> Mask:
        """The printed coefficients whose values would depend on which aliased column is dropped."""
        return np.any(self.entangled(), axis=1)

    def estimable(self, x: Floats) -> Mask:
        """Whether each row's linear predictor is the same whichever aliased column is dropped."""
        if not len(self.aliased):
            return np.ones(len(x), bool)
        if x.shape[1] > len(self.origin):  # one run of columns for each class
            return self.estimable(x.reshape(-1, len(self.origin))).reshape(len(x), -1).min(axis=1)
        typical = row_norms(self.r.T) / np.sqrt(self.total_weight)
        # A row of data may be off by the rounding of a typical value, and a small change by that much less.
        reach = np.minimum(np.max(np.abs(x) / np.where(typical > 0, typical, np.inf), axis=1, keepdims=True), 1.0)
        size = (np.abs(x) + reach * typical) @ np.abs(self.null_space)
        return np.all(np.abs(x @ self.null_space) <= 10 * _NEGLIGIBLE * size, axis=1)

    def write(self, store: Store) -> None:
        for item in fields(self):
            store.write(f"reduction.{item.name}", np.asarray(getattr(self, item.name))[None])

    @classmethod
    def read(cls, store: Store) -> "Reduction":
        return cls(**{item.name: store.read(f"reduction.{item.name}")[0] for item in fields(cls)})


def reduce_rows(
    blocks: Iterable[tuple[Floats, Floats, Floats, Floats, slice]],
    coding: Coding,
    centre: float,
    errors: Floats | float = 0.0,
) -> Reduction:
    """`centre` is roughly the mean of response minus offset.

    `errors` bound the weighted norm of what an earlier step may have got wrong in each column, then the response.
    """
    k = len(coding.columns)
    centre = centre if coding.intercept else 0.0
    # A column of ones leads even without an intercept, since it gives the means.
    factor = np.zeros((0, k + 1 if coding.intercept else k + 2))
    log_weights = 0.0
    for x, y, offset, weights, _ in blocks:
        rows = np.empty((len(y), factor.shape[1]), order="F")
        rows[:, 0] = 1.0
        rows[:, -k - 1 : -1] = x
        rows[:, -1] = y - centre - offset
        if np.any(weights != 1):
            rows *= np.sqrt(weights)[:, None]
            log_weights += float(np.log(weights).sum())
        factor = triangle(factor, rows)
    return reduction_of(factor, coding, centre, log_weights, errors)


def reduction_of(
    factor: Floats, coding: Coding, centre: float, log_weights: float, errors: Floats | float = 0.0
) -> Reduction:
    """From the triangular factor of the weighted [W, y - centre], led by a column of ones if W has no intercept."""
    k = len(coding.columns)
    root_weight, data = factor[0, 0], factor[:, -k - 1 :]
    origin = np.r_[centre, np.zeros(k - 1)]
    to_printed = coding.to_printed()

    uncentre = np.eye(k + 1)
    uncentre[:k, :k] = solve_triangular(to_printed, np.eye(k), unit_diagonal=True)
    uncentre[:k, k] = origin
    exact = [all(coding.variables[variable].levels for variable, _ in column.parts) for column in coding.columns]
    noise = np.where([*exact, False], 0.0, _INPUT_ROUNDING * row_norms((data @ uncentre).T))
    r, kept, rss = drop_aliased(data, noise + errors)
    return Reduction(
        r=r[:, :k],
        z=r[:, k],
        rss=rss,
        origin=origin,
        kept=kept,
        to_printed=to_printed,
        means=data[0] / root_weight + np.r_[np.zeros(k), centre],
        spread=data[1:] / root_weight,
        total_weight=root_weight**2,
        log_weights=log_weights,
    )


def drop_aliased(data: Floats, noise: Floats) -> tuple[Floats, Integers, float]:
    """Householder steps from left to right, skipping each column that the kept ones already explain.

    The last column is the response. Returns the factor's rows, the kept columns and the residual sum of squares.
    """
    work, sizes, k = data.copy(), row_norms(data.T), data.shape[1] - 1
    inverse = np.zeros((k, k))  # of the kept columns' triangle
    kept: list[int] = []
    for j in range(k + 1):
        rank = len(kept)
        weights = inverse[:rank, :rank] @ work[:rank, j]
        rest = work[rank : j + 2, j]  # rows further down are still zero
        left = float(np.linalg.norm(rest))
        rounding = (_RESPONSE_ROUNDING if j == k else _COLUMN_ROUNDING) * sizes[j]
        if left <= max(rounding, noise[j] + np.abs(weights) @ noise[kept]):
            rest[:], left = 0.0, 0.0
        elif j < k:
            if rest[1:].any():
                mirror = rest.copy()
                mirror[0] += np.copysign(left, mirror[0])
                rows = work[rank : j + 2, j:]
                rows -= np.outer(mirror, (mirror @ rows) * (2 / (mirror @ mirror)))
                rest[1:] = 0.0
            inverse[:rank, rank], inverse[rank, rank] = -weights / rest[0], 1 / rest[0]
            kept.append(j)
    return work[: len(kept)], np.array(kept, dtype=np.int64), left**2
