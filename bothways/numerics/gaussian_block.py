"""Many multivariate normals at once, each given by a quadratic form."""

from contextlib import suppress

import numpy as np
from scipy.linalg import blas, lapack

from bothways.arrays import Floats

_LARGE = 40  # rows, from which a call of LAPACK for each matrix is faster than NumPy's batches


class GaussianBlock:
    """The density of x is proportional to exp(-q / (2 sigma^2)), with q = (x, -1)' gram (x, -1).

    `gram` is (batch, d + 1, d + 1). One that is not positive definite gives NaN. It may be known to be diagonal
    in its first `diagonal` rows and columns.
    """

    def __init__(self, gram: Floats, diagonal: int = 0) -> None:
        self.diagonal = diagonal if diagonal >= _LARGE else 0
        lower = _arrow_cholesky(gram, diagonal) if self.diagonal else _cholesky(gram)
        self.lower, self.projection = lower[:, :-1, :-1], lower[:, -1, :-1]
        self.misfit = lower[:, -1, -1] ** 2
        """The least value of q."""
        self.log_pivots = 2 * np.log(np.diagonal(self.lower, axis1=1, axis2=2))
        """They add up to the log determinant of the precision."""

    def mean(self) -> Floats:
        return self._unwhitened(self.projection)

    def draw(self, sigma: Floats, rng: np.random.Generator) -> Floats:
        return self._unwhitened(self.projection + sigma[:, None] * rng.standard_normal(self.projection.shape))

    def trailing_gram(self, size: int) -> Floats:
        """The form in the last `size` coordinates, with the others integrated out."""
        first = self.lower.shape[1] - size
        rows = np.concatenate([self.lower[:, first:, first:], self.projection[:, None, first:]], axis=1)
        gram = rows @ rows.mT
        gram[:, -1, -1] += self.misfit
        return gram

    def draw_given(self, last: Floats, sigma: Floats, rng: np.random.Generator) -> Floats:
        """Whole draws that end with these values."""
        first = self.lower.shape[1] - last.shape[1]
        leading = self.projection[:, :first] + sigma[:, None] * rng.standard_normal((len(last), first))
        return self._unwhitened(np.c_[leading, (last[:, None] @ self.lower[:, first:, first:])[:, 0]])

    def at(self, noise: Floats) -> Floats:
        """The points that have this standardised noise, if sigma is 1."""
        return self._unwhitened(self.projection + noise)

    def standardised(self, points: Floats) -> Floats:
        """The inverse of `at`."""
        return (points[:, None] @ self.lower)[:, 0] - self.projection

    def slope_in_noise(self, slopes: Floats) -> Floats:
        """A gradient in the points, as one in their standardised noise."""
        return np.array([blas.dtrsv(lower.T, row, trans=1) for lower, row in zip(self.lower, slopes, strict=True)])

    def take(self, other: "GaussianBlock", which: np.ndarray) -> None:
        """Replaces some of the batch by another's."""
        for name in ("lower", "projection", "misfit", "log_pivots"):
            getattr(self, name)[which] = getattr(other, name)[which]

    def factor(self) -> Floats:
        """The covariance is sigma^2 factor factor'."""
        if self.lower.shape[1] < _LARGE:
            return np.linalg.inv(self.lower).mT
        return np.array([lapack.dtrtri(lower.T)[0] for lower in self.lower])

    def add_inverse(self, total: Floats, size: int) -> None:
        """Adds the inverse of the leading part of `gram` to that part of `total`."""
        leading, part = self.lower[:, :size, :size], total[:, :size, :size]
        if count := self.diagonal:
            reciprocals = 1 / leading[:, range(count), range(count)]
            corner = np.linalg.inv(leading[:, count:, count:])
            last_rows = np.concatenate([-corner @ leading[:, count:, :count] * reciprocals[:, None], corner], axis=2)
            part += last_rows.mT.copy() @ last_rows
            part[:, range(count), range(count)] += reciprocals**2
            return
        if size < _LARGE:
            inverse = np.linalg.inv(leading)
            part += inverse.mT @ inverse
            return
        for lower, target in zip(leading, part, strict=True):
            half = lapack.dpotri(lower.T)[0]
            target += half.T
            np.fill_diagonal(half, 0.0)
            target += half

    def _unwhitened(self, right: Floats) -> Floats:
        """NumPy has no batched triangular solver, so the loop is over the batch or the coordinates: the fewer."""
        if len(right) < 2 * right.shape[1]:
            return np.array([blas.dtrsv(lower.T, row) for lower, row in zip(self.lower, right, strict=True)])
        result = np.empty_like(right)
        for j in reversed(range(right.shape[1])):
            later = np.einsum("si,si->s", self.lower[:, j + 1 :, j], result[:, j + 1 :])
            result[:, j] = (right[:, j] - later) / self.lower[:, j, j]
        return result


def whitener(covariance: Floats) -> Floats:
    """The inverse of each matrix's lower Cholesky factor."""
    return np.linalg.inv(_cholesky(covariance))


def _arrow_cholesky(matrices: Floats, count: int) -> Floats:
    lower, pivots = np.zeros(matrices.shape), np.sqrt(matrices[:, range(count), range(count)])
    lower[:, range(count), range(count)] = pivots
    lower[:, count:, :count] = border = matrices[:, count:, :count] / pivots[:, None]
    lower[:, count:, count:] = _cholesky(matrices[:, count:, count:] - border @ border.mT)
    return lower


def _cholesky(matrices: Floats) -> Floats:
    if matrices.shape[-1] >= _LARGE:
        result = matrices.copy()
        for matrix in result:
            if lapack.dpotrf(matrix.T, overwrite_a=True)[1]:
                matrix[:] = np.nan
        return result
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        result = np.full_like(matrices, np.nan)
        for index, matrix in enumerate(matrices):
            with suppress(np.linalg.LinAlgError):
                result[index] = np.linalg.cholesky(matrix)
        return result
