"""The products that a likelihood takes with its columns z, which are far cheaper if z comes from dummy columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array, vstack

from bothways.arrays import WIDE, Floats, Integers, Mask
from bothways.design.design import Design
from bothways.products import gram, product, sparse

_CACHED_CELLS = 1 << 15
_SPARSE_SHARE = 0.1  # higher than for other products, as those with a few points wait on memory
_MOST_CANCELLATION = 1e3  # the sparse information loses its square
# Newton's method takes an information below 1e-6 for none. Rounding is harmless well below that, or below the least.
_HARMLESS, _HARMLESS_SHARE = 1e-7, 1e-4


@dataclass(frozen=True)
class Columns:
    z: Floats

    def tile(self, points: int) -> tuple[int, int]:
        """The linear predictors to compute at a time, and the fewest points to share them among.

        Narrow columns leave them in the processor's cache. Wide ones must rather be read as seldom as possible.
        """
        return (_CACHED_CELLS, 64) if self.z.shape[1] < WIDE else (min(4 * _CACHED_CELLS, 2500 * points), 256)

    @property
    def block_rows(self) -> int:
        """For `gram`."""
        return 4096

    def times(self, runs: Floats, rows: slice) -> Floats:
        """(run, row)."""
        return runs @ self.z[rows].T

    def sums(self, values: Floats, rows: slice) -> Floats:
        """(case, row) -> (case, column)."""
        return values @ self.z[rows]

    def gram(self, weights: Floats, rows: slice) -> Floats:
        return gram(self.z[rows], weights)

    def along(self, directions: Floats, blocks: Iterable[slice]) -> Iterator[Floats]:
        """(row, direction), for each block."""
        return (product(self.z[rows], directions) for rows in blocks)

    def restricted(self, rows: Mask | Integers | slice, directions: Floats) -> "Columns":
        return Columns(self.z[rows] @ directions)

    def in_single_precision(self) -> "Columns":
        return Columns(self.z.astype("f4", order="K"))


@dataclass(frozen=True)
class SparseColumns(Columns):
    """z = x basis."""

    x: csr_array
    basis: Floats
    rounding: float
    """Of a `gram`, as a share of its greatest entry."""
    _parts: dict[tuple[int, int], tuple[csr_array, csr_array]] = field(default_factory=dict)

    def tile(self, points: int) -> tuple[int, int]:
        return 16 * _CACHED_CELLS, 16

    @property
    def block_rows(self) -> int:
        return 1 << 14

    def times(self, runs: Floats, rows: slice) -> Floats:
        return np.asarray(self._part(rows)[0] @ (self.basis @ runs.T)).T

    def sums(self, values: Floats, rows: slice) -> Floats:
        return np.asarray((self._part(rows)[1] @ values.T).T @ self.basis)

    def gram(self, weights: Floats, rows: slice) -> Floats:
        """Under separation the information dwindles, and rounding must not pass for what is left of it."""
        x, transposed = self._part(rows)
        squares = (transposed @ x.multiply(weights[:, None]).tocsr()).toarray()
        found = product(product(squares, self.basis).T, self.basis)
        noise = self.rounding * np.abs(found.diagonal()).max()
        if noise > _HARMLESS and lapack.dpotrf(found - noise / _HARMLESS_SHARE * np.eye(len(found)))[1]:
            return super().gram(weights, rows)
        return found

    def along(self, directions: Floats, blocks: Iterable[slice]) -> Iterator[Floats]:
        working = product(self.basis, directions)
        return (self.x[rows] @ working for rows in blocks)

    def restricted(self, rows: Mask | Integers | slice, directions: Floats) -> "SparseColumns":
        x, basis = self.x[rows], self.basis @ directions
        return SparseColumns(x @ basis, x, basis, self.rounding)

    def in_single_precision(self) -> "SparseColumns":
        return SparseColumns(self.z.astype("f4", order="K"), self.x.astype("f4"), self.basis.astype("f4"), np.inf)

    def _part(self, rows: slice) -> tuple[csr_array, csr_array]:
        """Slicing and transposing would take as long as a product."""
        key = rows.indices(len(self.z))[:2]
        if key not in self._parts:
            x = self.x[rows]
            self._parts[key] = x, x.T
        return self._parts[key]


def columns_of(design: Design, basis: Floats, z: Floats, cancellation: float) -> Columns:
    """Fills z with the working columns times the basis. `cancellation` is the reduction's."""
    parts = []
    for block in design.blocks():
        parts.append(sparse(block.x, _SPARSE_SHARE))
        z[block.rows] = product(block.x, basis) if parts[-1] is None else parts[-1] @ basis
    if any(part is None for part in parts) or not cancellation < _MOST_CANCELLATION:
        return Columns(z)
    return SparseColumns(z, vstack(parts, "csr"), basis, float(np.finfo(float).eps * cancellation**2))
