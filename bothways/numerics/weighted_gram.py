"""The sum of C' W C over many units, for many choices of W. Each unit has p rows of C, and one of a few patterns.

W = H'H depends on the pattern alone. Arrays of small matrices are (p, p, batch, patterns).
"""

from itertools import product
from typing import Protocol

import numpy as np
from scipy import sparse

from bothways.arrays import Floats, Integers, triangle

_SPARSE_COST = 30  # of a product of two entries, against one in a product of dense matrices
_LEAST_SPARSE_WORK = 1_000_000
_MOST_STORED = 30_000_000


class WeightedGram(Protocol):
    def less(self, matrix: Floats, roots: Floats) -> Floats:
        """(batch, m, m): the matrix less the sum, given H."""

    def slopes(self, forms: Floats) -> Floats:
        """The gradient in W of tr(Q sum), for symmetric Q (batch, m, m): each pattern's sum of C Q C'."""


def weighted_gram(rows: Floats | sparse.csr_array, pattern: Integers) -> WeightedGram:
    """Whichever way takes less work."""
    if isinstance(rows, sparse.csr_array):
        p, m = rows.shape[0] // len(pattern), rows.shape[1]
        pairs = np.bincount(pattern, np.diff(rows.indptr[::p]).astype(float) ** 2)
        stored = np.minimum(pairs, (p * m) ** 2).sum()
        dense_work = merged_units(np.bincount(pattern), p * m) * p * m**2
        if stored <= _MOST_STORED and max(_SPARSE_COST * stored, _LEAST_SPARSE_WORK) < dense_work:
            return _Tabulated(rows, pattern)
        rows = rows.toarray()
    return _Merged(rows, pattern)


def merged_units(counts: Integers, width: int) -> int:
    """Units of one pattern enter only through sums of squares, which as many units as each has entries can carry."""
    return int(np.minimum(counts, width).sum())


class _Merged:
    def __init__(self, rows: Floats, pattern: Integers) -> None:
        flat, m = rows.reshape(len(pattern), -1), rows.shape[1]
        alike = np.bincount(pattern)
        starts, ordered = np.cumsum(alike) - alike, flat[np.argsort(pattern, kind="stable")]
        kept = np.ones(len(flat), bool)
        for start, count in zip(starts[alike > flat.shape[1]], alike[alike > flat.shape[1]], strict=True):
            ordered[start : start + flat.shape[1]] = triangle(ordered[start : start + count])
            kept[start + flat.shape[1] : start + count] = False
        self.counts = np.minimum(alike, flat.shape[1])
        self.columns = np.ascontiguousarray(ordered[kept].reshape(kept.sum(), -1, m).transpose(1, 2, 0))
        """(p, m, units), in the order of their patterns."""

    def less(self, matrix: Floats, roots: Floats) -> Floats:
        for row in np.repeat(roots, self.counts, axis=-1):
            whitened = np.einsum("bsu,bmu->smu", row, self.columns)
            matrix = matrix - whitened @ whitened.mT
        return matrix

    def slopes(self, forms: Floats) -> Floats:
        each = [np.einsum("smu,bmu->bsu", forms @ own, self.columns) for own in self.columns]
        return np.add.reduceat(each, np.cumsum(self.counts) - self.counts, axis=-1)


class _Tabulated:
    """The sum is linear in W, and its table is as sparse as the pairs of columns that share a unit."""

    def __init__(self, rows: sparse.csr_array, pattern: Integers) -> None:
        p, m, patterns = rows.shape[0] // len(pattern), rows.shape[1], int(pattern.max()) + 1
        tables = []
        for left, right in product([rows[a::p] for a in range(p)], repeat=2):
            apart = left.indices + np.repeat(pattern * m, np.diff(left.indptr))
            grams = sparse.csc_array((left.data, apart, left.indptr), (patterns * m, len(pattern))).tocsr() @ right
            cells = grams.indices + np.repeat(np.tile(np.arange(m) * m, patterns), np.diff(grams.indptr))
            places = cells.astype(np.int32), grams.indptr[::m].astype(np.int32)
            tables.append(sparse.csr_array((grams.data, *places), (patterns, m * m)))
        self.p, self.table = p, sparse.vstack(tables, format="csr") if p > 1 else tables[0]

    def less(self, matrix: Floats, roots: Floats) -> Floats:
        weights = np.einsum("casu,cbsu->abus", roots, roots).reshape(-1, roots.shape[2])
        return np.subtract(matrix, (self.table.T @ weights).T.reshape(-1, *matrix.shape), order="C")

    def slopes(self, forms: Floats) -> Floats:
        return (self.table @ forms.reshape(len(forms), -1).T).reshape(self.p, self.p, -1, len(forms)).mT
