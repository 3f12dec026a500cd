"""The linear mixed model, for many values of its covariances at once.

Each grouping's effects are Lambda v, with v ~ N(0, sigma^2 I), as in lme4. The largest grouping is eliminated level by
level. That leaves one dense block: the other groupings' v, and then the coefficients.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from bothways.arrays import Floats, Integers, triangle
from bothways.design.design import NEW_GROUP, NO_GROUP, NewRows
from bothways.model.integrated import Coordinates
from bothways.numerics.gaussian_block import GaussianBlock

EXACT_FIT = "the groups and the fixed terms fit the data exactly, so nothing is left to estimate sigma from"
Factors = Sequence[Floats]
"""Lambda, (batch, p, p), for each grouping."""


class MixedSystem:
    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, self.groupings = coordinates, coordinates.model.design.groupings
        self.shapes = [(len(grouping.levels), len(grouping.effects)) for grouping in self.groupings]
        ends = np.cumsum([0, *(levels * p for levels, p in self.shapes[1:])])
        self.spans = [slice(start, stop) for start, stop in pairwise(ends)]
        """Where each further grouping lies in the dense block."""
        self.others = int(ends[-1])
        self.own, self.cross, self.dense = self._cross_products()
        self._merge_alike_levels()
        self.cells = 3 * self.dense.size + 2 * self.merged_cross.size + 4 * self.patterns.size

    def _cross_products(self) -> tuple[Floats, Floats, Floats]:
        """Z'Z (levels, p, p) and Z'D (levels, p, m) for the largest grouping, and D'D for all else, residual last."""
        design, (levels, p) = self.coordinates.model.design, self.shapes[0]
        own, cross, dense = np.zeros((levels, p, p)), 0.0, 0.0
        for block in design.blocks():
            root, parts = np.sqrt(block.weights)[:, None], []
            for index, shape in enumerate(self.shapes):
                codes, effects = (
                    design.store.read(f"grouping{index}.{name}", block.rows.start, block.rows.stop)
                    for name in ("codes", "effects")
                )
                parts.append(indicator_matrix(codes, effects * root, shape[0]))
                if not index:
                    np.add.at(own, codes, (effects * root)[:, :, None] * (effects * root)[:, None])
            rest = sparse.hstack([*parts[1:], sparse.csr_array(self.coordinates.columns(block) * root)], format="csr")
            cross, dense = cross + parts[0].T @ rest, dense + rest.T @ rest
        return own, cross.toarray().reshape(levels, p, -1), dense.toarray()  # type: ignore[attr-defined]

    def _merge_alike_levels(self) -> None:
        """Levels with the same Z'Z enter the likelihood only through sums of squares, which few rows can carry."""
        (levels, p), flat = self.shapes[0], self.cross.reshape(len(self.cross), -1)
        rounded = np.round(self.own.reshape(levels, -1) / np.abs(self.own).max(), 13)
        _, first, self.pattern, self.counts = np.unique(
            rounded, axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        self.patterns, crowded = self.own[first], np.flatnonzero(self.counts > flat.shape[1])
        single = ~np.isin(self.pattern, crowded)
        merged = np.concatenate([flat[single], *(triangle(flat[self.pattern == which]) for which in crowded)])
        self.merged_cross = np.ascontiguousarray(merged.reshape(len(merged), p, -1).transpose(1, 2, 0))
        self.merged_pattern = np.r_[self.pattern[single], np.repeat(crowded, flat.shape[1])]

    def given(self, factors: Factors, prior_gram: Floats | float = 0.0) -> "Mixture":
        whitener, log_determinants = _whiteners(factors[0], self.patterns)
        remainder, each_level = self.dense, whitener.take(self.merged_pattern, axis=-1)[:, :, :, None]
        for a in range(len(whitener)):
            explained = sum(each_level[a, b] * self.merged_cross[b] for b in range(len(whitener)))
            remainder = remainder - explained @ explained.mT  # type: ignore[union-attr]
        gram = self.scaled(self.scaled(remainder, factors).mT, factors)
        gram[:, range(self.others), range(self.others)] += 1
        gram[:, self.others :, self.others :] += prior_gram
        return Mixture(self, factors, whitener, GaussianBlock(gram), log_determinants @ self.counts)

    def scaled(self, rows: Floats, factors: Factors) -> Floats:
        """Rows (batch, count, m) times the block diagonal of the further groupings' factors."""
        rows = rows.copy() if self.spans else rows
        for span, factor in zip(self.spans, factors[1:], strict=True):
            part = rows[:, :, span]
            rows[:, :, span] = (
                part * factor if factor.shape[1] == 1 else part.reshape(len(rows), -1, factor.shape[1]) @ factor
            ).reshape(part.shape)
        return rows

    def split(self, rows: NewRows) -> list[tuple[Floats, Integers]]:
        """Each grouping's columns and level codes."""
        effects = np.split(rows.effects, np.cumsum([p for _, p in self.shapes])[:-1], axis=1)
        return list(zip(effects, rows.groups.T, strict=True))

    def effects(self, factors: Factors, dense: Floats, noise: Floats | float = 0.0) -> list[Floats]:
        """Each grouping's effects (batch, levels, p), given the dense block. `noise` is (p, batch, levels)."""
        dense = self.scaled(np.c_[dense, -np.ones(len(dense))][:, None], [factor.mT for factor in factors])[:, 0]
        scores = -(dense @ self.cross.reshape(-1, len(self.dense)).T).reshape(len(dense), *self.shapes[0])
        whitener = _whiteners(factors[0], self.patterns)[0].take(self.pattern, axis=-1)
        standard = np.sum(whitener * scores.transpose(2, 0, 1), axis=1) + noise
        largest = np.sum(whitener * standard[:, None], axis=0).transpose(1, 2, 0)
        others = zip(self.spans, self.shapes[1:], strict=True)
        return [largest, *(dense[:, span].reshape(len(dense), *shape) for span, shape in others)]

    def fits_exactly(self) -> bool:
        """With huge group variances the misfit falls as their inverse, unless something is left over."""
        model = self.coordinates.model
        sizes = np.array([1e3, 1e4]) * np.sqrt(model.design.n / model.reduction.total_weight)
        flat = np.diag(np.r_[np.full(self.coordinates.size, 1e-12), 0.0])  # aliased columns are zero
        large, larger = self.given([np.eye(p) * sizes[:, None, None] for _, p in self.shapes], flat).block.misfit
        return not larger > 0.0101 * large


@dataclass(frozen=True)
class Mixture:
    system: MixedSystem
    factors: Factors
    whitener: Floats
    """H, (p, p, batch, patterns). Given the dense block, a level's effects have covariance sigma^2 H'H."""
    block: GaussianBlock
    log_determinant: Floats

    def mean_effects(self) -> list[Floats]:
        return self.system.effects(self.factors, self.block.mean())

    def variances(self, rows: NewRows) -> tuple[Floats, Floats]:
        """(batch, rows), over sigma^2: the error of each row's predicted mean, and what its omitted groups add."""
        system = self.system
        (effects, codes), *others = system.split(rows)
        direct = np.hstack(
            [
                *(
                    indicator_matrix(c, e, shape[0]).toarray()
                    for (e, c), shape in zip(others, system.shapes[1:], strict=True)
                ),
                rows.x @ system.coordinates.basis,
            ]
        )
        whitener, known = self.whitener[..., system.pattern[np.maximum(codes, 0)]], effects * (codes >= 0)[:, None]
        own = np.einsum("absr,rb->sra", whitener, known)
        through = np.einsum(
            "srb,rbm->srm", np.einsum("absr,sra->srb", whitener, own), system.cross[np.maximum(codes, 0), :, :-1]
        )
        rest = system.scaled(direct - through, self.factors) @ self.block.factor()
        unseen, omitted = unexplained(system, self.factors, rows)
        return np.sum(own**2, axis=2) + np.sum(rest**2, axis=2) + unseen, omitted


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


def indicator_matrix(codes: Integers, effects: Floats, levels: int) -> sparse.csr_array:
    """Z: each row's effects in its level's columns. A row without a known level is zero."""
    rows, p = effects.shape
    columns = np.maximum(codes, 0)[:, None] * p + np.arange(p)
    values = effects * (codes >= 0)[:, None]
    return sparse.csr_array((values.ravel(), columns.ravel(), np.arange(rows + 1) * p), shape=(rows, levels * p))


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
