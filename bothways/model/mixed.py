"""The linear mixed model, for many values of its covariances at once.

Each grouping's effects are Lambda v, with v ~ N(0, sigma^2 I), as in lme4. The largest grouping is eliminated level by
level. That leaves one dense block: the other groupings' v, and then the coefficients.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bothways.arrays import Floats, Integers
from bothways.design.design import NEW_GROUP, NO_GROUP, NewRows
from bothways.model.cross_products import CrossProducts, indicator_matrix
from bothways.model.integrated import Coordinates
from bothways.numerics.gaussian_block import GaussianBlock
from bothways.numerics.weighted_gram import WeightedGram, merged_units, weighted_gram

EXACT_FIT = "the groups and the fixed terms fit the data exactly, so nothing is left to estimate sigma from"
Factors = Sequence[Floats]
"""Lambda, (batch, p, p), for each grouping."""


class MixedSystem:
    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, self.groupings = coordinates, coordinates.model.design.groupings
        self.shapes = [(len(grouping.levels), len(grouping.effects)) for grouping in self.groupings]
        self.products = CrossProducts.of(coordinates)
        self.largest = first = self.products.spans[0].stop
        self.spans = [slice(span.start - first, span.stop - first) for span in self.products.spans[1:]]
        """Where each further grouping lies in the dense block."""
        self.others = len(self.products.zx) - first
        self.width = self.others + coordinates.size + 1
        own = self.products.own[0]
        rounded = np.round(own.reshape(len(own), -1) / np.abs(own).max(), 13)
        _, examples, self.pattern, self.counts = np.unique(
            rounded, axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        self.patterns = own[examples]
        """The distinct blocks of Z'Z in the largest grouping."""
        entries = self.shapes[0][1] * self.width
        self.cells = 3 * self.width**2 + 2 * merged_units(self.counts, entries) * entries + 4 * self.patterns.size

    @cached_property
    def cross(self) -> Floats | sparse.csr_array:
        """Z'D for the largest grouping, (levels * p, width). D has the dense block's columns, and then the residual."""
        first = self.largest
        if not self.others:
            return self.products.zx
        parts = [self.products.zz[:first, first:], sparse.csr_array(self.products.zx[:first])]
        cross = sparse.hstack(parts, format="csr")
        return cross if cross.nnz < 0.2 * first * self.width else cross.toarray()

    @cached_property
    def dense(self) -> Floats:
        """D'D."""
        first, (zz, zx, xx, *_) = self.largest, self.products
        return np.block([[zz[first:, first:].toarray(), zx[first:]], [zx[first:].T, xx]])

    @cached_property
    def explained(self) -> WeightedGram:
        """What eliminating the largest grouping takes from D'D."""
        return weighted_gram(self.cross, self.pattern)

    @cached_property
    def nesting(self) -> int:
        """The second grouping's levels, if it has one effect and the largest is nested in it: its block is diagonal."""
        if not self.spans or self.shapes[1][1] > 1:
            return 0
        ties = self.products.zz[: self.largest, self.products.spans[1]].tocoo()
        parents = np.zeros(self.shapes[0][0], int)
        parents[ties.row // self.shapes[0][1]] = ties.col
        return self.shapes[1][0] if np.all(parents[ties.row // self.shapes[0][1]] == ties.col) else 0

    def given(self, factors: Factors, prior_gram: Floats | float = 0.0) -> "Mixture":
        whitener, log_determinants = _whiteners(factors[0], self.patterns)
        remainder = self.explained.less(self.dense, whitener)
        gram = remainder.copy()
        self.scale_both_sides(gram, factors)
        gram[:, range(self.others), range(self.others)] += 1
        gram[:, self.others :, self.others :] += prior_gram
        block = GaussianBlock(gram, self.nesting)
        return Mixture(self, factors, whitener, remainder, block, log_determinants @ self.counts)

    def scaled(self, rows: Floats, factors: Factors) -> Floats:
        """Rows (batch, count, m) times the block diagonal of the further groupings' factors."""
        rows = rows.copy()
        self._scale(rows, factors)
        return rows

    def scale_both_sides(self, matrices: Floats, factors: Factors) -> None:
        self._scale(matrices, factors)
        self._scale(matrices.mT, factors)

    def _scale(self, rows: Floats, factors: Factors) -> None:
        for span, factor in zip(self.spans, factors[1:], strict=True):
            part = rows[:, :, span]
            if factor.shape[1] == 1:
                part *= factor
            else:
                part[:] = (part.reshape(len(rows), -1, factor.shape[1]) @ factor).reshape(part.shape)

    def split(self, rows: NewRows) -> list[tuple[Floats, Integers]]:
        """Each grouping's columns and level codes."""
        effects = np.split(rows.effects, np.cumsum([p for _, p in self.shapes])[:-1], axis=1)
        return list(zip(effects, rows.groups.T, strict=True))

    def effects(self, factors: Factors, dense: Floats, noise: Floats | float = 0.0) -> list[Floats]:
        """Each grouping's effects (batch, levels, p), given the dense block. `noise` is (p, batch, levels)."""
        dense = self.scaled(np.c_[dense, -np.ones(len(dense))][:, None], [factor.mT for factor in factors])[:, 0]
        scores = -(dense @ self.cross.T).reshape(len(dense), *self.shapes[0])
        whitener = _whiteners(factors[0], self.patterns)[0].take(self.pattern, axis=-1)
        standard = np.sum(whitener * scores.transpose(2, 0, 1), axis=1) + noise
        largest = np.sum(whitener * standard[:, None], axis=0).transpose(1, 2, 0)
        others = zip(self.spans, self.shapes[1:], strict=True)
        return [largest, *(dense[:, span].reshape(len(dense), *shape) for span, shape in others)]

    def level_variances(self, factor: Floats, rows: NewRows) -> Floats:
        """(batch, rows), over sigma^2: that of the largest grouping's part of each row, given the dense block."""
        effects, codes = self.split(rows)[0]
        whitener = _whiteners(factor, self.patterns)[0].take(self.pattern[codes], axis=-1)
        return np.sum(np.einsum("absr,rb->asr", whitener, effects) ** 2, axis=0)

    def fits_exactly(self) -> bool:
        """With huge group variances the misfit falls as their inverse, unless something is left over."""
        model = self.coordinates.model
        unit = np.sqrt(model.design.n / model.reduction.total_weight)
        flat = np.diag(np.r_[np.full(self.coordinates.size, 1e-12), 0.0])  # aliased columns are zero

        def with_sds(size: float) -> Mixture:
            return self.given([size * unit * np.eye(p)[None] for _, p in self.shapes], flat)

        large = with_sds(1e3)
        penalty = sum(np.sum(effects**2) for effects in large.mean_effects()) / (1e3 * unit) ** 2
        if penalty < 0.5 * large.block.misfit[0]:  # the rest is in the residuals, and could not fall so fast
            return False
        return not with_sds(1e4).block.misfit[0] > 0.0101 * large.block.misfit[0]


@dataclass(frozen=True)
class Mixture:
    system: MixedSystem
    factors: Factors
    whitener: Floats
    """H, (p, p, batch, patterns). Given the dense block, a level's effects have covariance sigma^2 H'H."""
    remainder: Floats
    """D'D, once the largest grouping is eliminated."""
    block: GaussianBlock
    log_determinant: Floats

    def mean_effects(self) -> list[Floats]:
        return self.system.effects(self.factors, self.block.mean())

    def variances(self, rows: NewRows) -> tuple[Floats, Floats]:
        """(batch, rows), over sigma^2: the error of each row's predicted mean, and what its omitted groups add."""
        system = self.system
        (effects, codes), *others = system.split(rows)
        further = zip(others, system.shapes[1:], strict=True)
        indicators = [indicator_matrix(c, z, shape[0]).toarray() for (z, c), shape in further]
        direct = np.hstack([*indicators, rows.x @ system.coordinates.basis])
        levels, p = np.maximum(codes, 0), effects.shape[1]
        whitener, known = self.whitener[..., system.pattern[levels]], effects * (codes >= 0)[:, None]
        own = np.einsum("absr,rb->sra", whitener, known)
        cross = system.cross[(p * levels[:, None] + np.arange(p)).ravel(), :-1]
        cross = (cross if isinstance(cross, np.ndarray) else cross.toarray()).reshape(len(codes), p, -1)
        through = np.einsum("srb,rbm->srm", np.einsum("absr,sra->srb", whitener, own), cross)
        rest = system.scaled(direct - through, self.factors) @ self._factor
        unseen, omitted = unexplained(system, self.factors, rows)
        return np.sum(own**2, axis=2) + np.einsum("srm,srm->sr", rest, rest) + unseen, omitted

    @cached_property
    def _factor(self) -> Floats:
        return self.block.factor()


def known_effects(system: MixedSystem, effects: Sequence[Floats], rows: NewRows) -> Floats:
    """(batch, rows): what the rows' known groups add to the mean."""
    parts = zip(effects, system.split(rows), strict=True)
    added = [np.einsum("srp,rp->sr", found[:, np.maximum(c, 0)], z * (c >= 0)[:, None]) for found, (z, c) in parts]
    return np.sum(added, axis=0)


def unexplained(system: MixedSystem, factors: Factors, rows: NewRows) -> tuple[Floats, Floats]:
    """(batch, rows): the variance that comes from new groups, and from groups not named, in the factors' units."""
    spreads = [
        (np.sum((z @ factor) ** 2, axis=2), codes)
        for factor, (z, codes) in zip(factors, system.split(rows), strict=True)
    ]
    new = [variance * (codes == NEW_GROUP) for variance, codes in spreads]
    return np.sum(new, axis=0), np.sum([variance * (codes == NO_GROUP) for variance, codes in spreads], axis=0)


def _whiteners(factor: Floats, patterns: Floats) -> tuple[Floats, Floats]:
    """H = L^-1 Lambda' and log det(L L'), for L L' = I + Lambda' Z'Z Lambda.

    The matrices are tiny and many, so the elimination loops over their entries and each step covers them all.
    """
    p = factor.shape[1]
    pairs = np.einsum("sia,sjb->absij", factor, factor).reshape(p, p, len(factor), -1)
    matrix = pairs @ patterns.reshape(len(patterns), -1).T + np.eye(p)[:, :, None, None]
    result, log_determinant = np.repeat(factor.transpose(2, 1, 0)[..., None], len(patterns), axis=3), 0.0
    for j in range(p):
        pivot = matrix[j, j]
        for i in range(j + 1, p):
            ratio = matrix[i, j] / pivot
            matrix[i, j + 1 :] -= ratio * matrix[j, j + 1 :]
            result[i] -= ratio * result[j]
        result[j] /= np.sqrt(pivot)
        log_determinant = log_determinant + np.log(pivot)
    return result, np.asarray(log_determinant)
