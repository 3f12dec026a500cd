"""The curvature H = I + A'WA of the group effects, where A holds each row's loadings on the effects of its groups.

The largest grouping is eliminated level by level. What remains of the others falls into blocks that share no level of
it: many small ones where groupings are nested, and one where they are crossed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from bothways.arrays import Floats, Integers
from bothways.model.grouped import GroupColumns

_DENSE_SHARE = 0.06  # of cells filled, above which a dense product is the faster


class EffectSystem:
    """Where every effect lies in one vector: the largest grouping's first, and then the blocks, padded to one width."""

    def __init__(self, groupings: Sequence[GroupColumns]) -> None:
        largest, *others = groupings
        self.codes, self.levels, self.p = largest.codes, largest.levels, largest.size
        self.first = self.levels * self.p
        in_blocks, self.blocks, self.width = _block_places(largest, others)
        self.size = self.first + self.blocks * self.width
        self.places = [np.arange(self.first).reshape(self.levels, self.p), *(self.first + own for own in in_blocks)]
        """For each grouping, (levels, p)."""
        self.positions = np.concatenate([own[g.codes].T for own, g in zip(self.places, groupings, strict=True)])
        """(loading, n): the effect that each of a row's loadings multiplies."""
        self.further = self.positions[self.p :] - self.first
        columns = max(self.blocks * self.width, 1)
        pairs, slots = np.unique(self.codes * columns + self.further, return_inverse=True)
        self.pair_level, self.pair_column = np.divmod(pairs, columns)
        """Each level of the largest grouping with each further effect that shares a row with it."""
        self.slots = slots.reshape(self.further.shape)
        self._starts = np.searchsorted(self.pair_level, np.arange(self.levels + 1))

    def shift(self, loadings: Floats, effects: Floats) -> Floats:
        """A effects."""
        return np.einsum("jn,jn->n", loadings, effects.take(self.positions))

    def gather(self, loadings: Floats, values: Floats) -> Floats:
        """A' values."""
        return np.bincount(self.positions.ravel(), (loadings * values).ravel(), self.size)

    def curvature(self, loadings: Floats, weights: Floats) -> "Curvature":
        """Raises LinAlgError unless it is positive definite."""
        p, weighted = self.p, loadings * weights
        own = np.tile(np.eye(p), (self.levels, 1, 1))
        for a, b in zip(*np.tril_indices(p), strict=True):
            own[:, a, b] += np.bincount(self.codes, weighted[a] * loadings[b], self.levels)
        lower = np.linalg.cholesky(own)
        whitener = np.linalg.inv(lower) if p > 1 else 1 / lower
        log_determinant = 2 * np.log(np.diagonal(lower, axis1=1, axis2=2)).sum()
        if not self.blocks:
            return Curvature(self, whitener, np.zeros((p, 0)), [], np.zeros((0, 0, 0)), log_determinant)

        pairs = len(self.pair_level)
        cross = [np.bincount(self.slots.ravel(), (weighted[a] * loadings[p:]).ravel(), pairs) for a in range(p)]
        ties = np.einsum("kab,bk->ak", whitener[self.pair_level], np.array(cross))
        shape = (self.levels, self.blocks * self.width)
        matrices = [sparse.csr_array((values, self.pair_column, self._starts), shape=shape) for values in ties]
        remainder = np.tile(np.eye(self.width), (self.blocks, 1))
        for one, other in product(range(len(self.further)), repeat=2):
            cells = self.further[one] * self.width + self.further[other] % self.width
            np.add.at(remainder.reshape(-1), cells, weighted[p + one] * loadings[p + other])
        for matrix in matrices:
            remainder -= self._gram(matrix)
        inverse, rest = _inverted(remainder.reshape(self.blocks, self.width, self.width))
        return Curvature(self, whitener, ties, matrices, inverse, log_determinant + rest)

    def _gram(self, matrix: sparse.csr_array) -> Floats:
        """matrix' matrix, with its diagonal blocks stacked."""
        if self.blocks == 1 and matrix.nnz > _DENSE_SHARE * self.levels * self.width:
            dense = matrix.toarray()
            return dense.T @ dense
        gram = (matrix.T @ matrix).tocoo()
        stacked = np.zeros((self.blocks * self.width, self.width))
        stacked[gram.row, gram.col % self.width] = gram.data
        return stacked


@dataclass(frozen=True)
class Curvature:
    """H, factorised. With L L' its part for the largest grouping, V = L^-1 H_12 and S = H_22 - V'V."""

    system: EffectSystem
    whitener: Floats
    """L^-1, (levels, p, p)."""
    ties: Floats
    """(p, pairs): the entries of V."""
    matrices: list[sparse.csr_array]
    """The rows of V, for each of the largest grouping's effects."""
    inverse: Floats
    """Of S, (blocks, width, width)."""
    log_determinant: float

    def solve(self, values: Floats) -> Floats:
        system = self.system
        whitened = np.matvec(self.whitener, values[: system.first].reshape(system.levels, system.p))
        rest = values[system.first :]
        if system.blocks:
            rest = rest - sum(own @ matrix for own, matrix in zip(whitened.T, self.matrices, strict=True))
            rest = np.matvec(self.inverse, rest.reshape(system.blocks, system.width)).ravel()
            whitened = whitened - np.column_stack([matrix @ rest for matrix in self.matrices])
        return np.concatenate([np.vecmat(whitened, self.whitener).ravel(), rest])

    def covariances(self, loadings: Floats) -> Floats:
        """(loading, n): H^-1 a for each row's loadings a, at that row's own effects alone."""
        system, p = self.system, self.system.p
        whitener = self.whitener.transpose(1, 2, 0).take(system.codes, axis=2)
        whitened = np.einsum("abn,bn->an", whitener, loadings[:p])
        found = np.empty_like(loadings)
        if system.blocks:
            stacked, further = self.inverse.reshape(-1, system.width), system.further
            at_pairs = system.pair_level, system.pair_column % system.width
            spread = np.array([(matrix @ stacked)[at_pairs] for matrix in self.matrices])  # V S^-1
            at_rows = spread[:, system.slots]
            among_further = stacked[further[:, None], further % system.width]
            found[p:] = np.einsum("jln,ln->jn", among_further, loadings[p:])
            found[p:] -= np.einsum("ajn,an->jn", at_rows, whitened)
            passed_on = -np.einsum("ajn,jn->an", at_rows, loadings[p:])
            for a, b in product(range(p), repeat=2):
                by_level = np.bincount(system.pair_level, spread[a] * self.ties[b], system.levels)
                passed_on[a] += by_level[system.codes] * whitened[b]
            whitened += passed_on
        found[:p] = np.einsum("abn,an->bn", whitener, whitened)
        return found

    def variances(self, functions: sparse.csr_array) -> Floats:
        """f' H^-1 f for each row f, which is a linear function of the effects."""
        system = self.system
        shape = (system.first, system.first)
        blocks = sparse.bsr_array((self.whitener.mT, np.arange(system.levels), np.arange(system.levels + 1)), shape)
        whitened = sparse.csr_array(functions[:, : system.first] @ blocks)
        total = (whitened * whitened).sum(axis=1)
        if system.blocks:
            rest = functions[:, system.first :].toarray()
            for a, matrix in enumerate(self.matrices):
                rest -= (whitened[:, a :: system.p] @ matrix).toarray()
            by_block = rest.reshape(len(rest), system.blocks, system.width).transpose(1, 0, 2)
            total += np.sum(by_block @ self.inverse * by_block, axis=(0, 2))
        return total


def _block_places(largest: GroupColumns, others: Sequence[GroupColumns]) -> tuple[list[Integers], int, int]:
    """The places (levels, p) of each further grouping's effects, the number of blocks, and their width."""
    if not others:
        return [], 0, 0
    starts = np.cumsum([largest.levels, *(grouping.levels for grouping in others)])
    linked = np.concatenate([start + grouping.codes for start, grouping in zip(starts, others, strict=False)])
    links = (np.ones(len(linked)), (np.tile(largest.codes, len(others)), linked))
    labels = connected_components(sparse.coo_array(links, shape=(starts[-1], starts[-1])), directed=False)[1]
    of_levels = np.split(labels, starts[:-1])[1:]
    of_effects = np.concatenate([np.repeat(own, g.size) for own, g in zip(of_levels, others, strict=True)])
    _, block, sizes = np.unique(of_effects, return_inverse=True, return_counts=True)
    if len(sizes) * int(sizes.max()) ** 3 > len(block) ** 3:  # padding would cost more than it saves
        block, sizes = np.zeros_like(block), np.array([len(block)])
    width, order = int(sizes.max()), np.argsort(block, kind="stable")
    places = np.empty_like(block)
    places[order] = block[order] * width + np.arange(len(block)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    parts = np.split(places, np.cumsum([grouping.levels * grouping.size for grouping in others])[:-1])
    return [part.reshape(g.levels, g.size) for part, g in zip(parts, others, strict=True)], len(sizes), width


def _inverted(blocks: Floats) -> tuple[Floats, float]:
    """The inverses of positive definite matrices, and the sum of their log determinants."""
    lower = np.linalg.cholesky(blocks)
    log_determinant = float(2 * np.log(np.diagonal(lower, axis1=1, axis2=2)).sum())
    if len(blocks) > 1:
        return np.linalg.inv(blocks), log_determinant
    half = lapack.dpotri(lower[0].T, overwrite_c=True)[0]  # a third of the work of a general inverse
    inverse = np.ascontiguousarray(half + half.T)
    np.fill_diagonal(inverse, np.diag(half))
    return inverse[None], log_determinant
