"""A linear mixed model cut into nests: runs of groupings in which each lies within the next.

Given the effects outside a nest, its own effects and the coefficients are eliminated level by level, finest grouping
first, so no large matrix is factorised. A state is all the effects, theta and then -1, as in `CrossProducts`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.model.cross_products import CrossProducts
from bothways.model.group_layout import is_nested, parents
from bothways.model.grouped import GroupColumns
from bothways.numerics.gaussian_block import GaussianBlock


class Equations(NamedTuple):
    """The normal equations of what is not yet eliminated. Leading axes, written ..., broadcast."""

    rows: list[Floats]
    """For each grouping left, (..., p, column, level). The columns are a level's own effects, those of the levels that
    it lies within, theta and the residual."""
    gram: Floats
    """(..., size + 1, size + 1), of theta and the residual."""

    def given(self, theta: Floats) -> "Equations":
        """With theta (chain, size) taken out of the residual."""
        weights = np.c_[-theta, np.ones(len(theta))]
        count = weights.shape[1]
        rows = [
            np.concatenate([own[:, :, :-count], weights[:, None, None] @ own[:, :, -count:]], axis=2)
            for own in self.rows
        ]
        return Equations(rows, weights[:, None] @ self.gram @ weights[:, :, None])


class Eliminated(NamedTuple):
    rest: Equations
    upper: Floats
    """(..., p, column, level): the grouping's rows of the upper Cholesky factor, for effects Lambda v."""
    log_determinant: Floats


@dataclass(frozen=True)
class _Member:
    span: slice
    """Of its effects in a state."""
    rows: Floats
    """As in `Equations`, when there are no effects outside."""
    within: list[GroupColumns]
    """For each later member, the level that each of its own lies within."""


class Nest:
    def __init__(self, products: CrossProducts, columns: Sequence[GroupColumns], groupings: Sequence[int]) -> None:
        self.groupings, self.xx = groupings, products.xx
        self.levels = [columns[index].levels for index in groupings]
        self.members = [_member(products, columns, groupings[first:]) for first in range(len(groupings))]
        inside = np.concatenate([np.r_[member.span] for member in self.members])
        self.outside = np.setdiff1d(np.arange(len(products.zx)), inside)
        self.from_outside = products.zz[np.r_[inside, self.outside]][:, self.outside]
        self.outside_zx = products.zx[self.outside]
        self.cells = sum(member.rows.size for member in self.members)

    def equations(self, states: Floats) -> Equations:
        """For the residual that the effects outside leave."""
        outside = states[:, self.outside]
        explained, rows = (self.from_outside @ outside.T).T, []
        for member in self.members:
            own, explained = np.split(explained, [member.span.stop - member.span.start], axis=1)
            rows.append(np.repeat(member.rows[None], len(states), axis=0))
            rows[-1][:, :, -1] -= own.reshape(len(states), -1, len(member.rows)).mT
        gram, crossed = np.repeat(self.xx[None], len(states), axis=0), outside @ self.outside_zx
        gram[:, -1] -= crossed
        gram[:, :, -1] -= crossed
        gram[:, -1, -1] += np.vecdot(outside, explained)
        return Equations(rows, gram)

    def eliminate(self, equations: Equations, factors: Sequence[Floats]) -> Eliminated:
        """The finest grouping that is left. `factors` has Lambda (..., p, p) for all the model's groupings."""
        place = -len(equations.rows)
        upper, log_determinant = _factorised(equations.rows[0], factors[self.groupings[place]])
        rows, start = [], upper.shape[-3]
        for later, within in zip(equations.rows[1:], self.members[place].within, strict=True):
            stop = start + later.shape[-3]
            products = np.einsum("...pal,...pcl->...acl", upper[..., start:stop, :], upper[..., start:, :])
            rows.append(later - within.sums(products))
            start = stop
        last = upper[..., start:, :]
        gram = equations.gram - np.sum(last @ last.mT, axis=-3)
        return Eliminated(Equations(rows, gram), upper, log_determinant)

    def integrate(self, equations: Equations, factors: Sequence[Floats]) -> tuple[Floats, Floats]:
        """The log determinant of all that is left, and the gram that remains."""
        total = np.zeros(1)
        while equations.rows:
            equations, _, log_determinant = self.eliminate(equations, factors)
            total = total + log_determinant
        return total, equations.gram

    def substitute(
        self, states: Floats, uppers: Sequence[Floats], factors: Sequence[Floats], gram: Floats, noise: Floats
    ) -> None:
        """Writes theta and the nest's effects into `states`: their mean, moved by `noise` (chain, `count`)."""
        size = gram.shape[1] - 1
        used, found = size, list[Floats]()
        states[:, -1 - size : -1] = GaussianBlock(gram).at(noise[:, :size])
        for index, member, upper in reversed(list(zip(self.groupings, self.members, uppers, strict=True))):
            chains, p, _, levels = upper.shape
            right = noise[:, used : used + p * levels].reshape(chains, p, levels)
            right = right - (states[:, None, None, -1 - size :] @ upper[:, :, -1 - size :])[:, :, 0]
            start, used = p, used + p * levels
            for effects, within in zip(found, member.within, strict=True):
                stop = start + effects.shape[1]
                right -= np.einsum("spal,sal->spl", upper[:, :, start:stop], effects[:, :, within.codes])
                start = stop
            for j in reversed(range(p)):
                right[:, j] /= upper[:, j, j]
                right[:, :j] -= upper[:, :j, j] * right[:, j, None]
            found.insert(0, _times(factors[index], right))
            states[:, member.span] = found[0].mT.reshape(chains, -1)

    @property
    def count(self) -> int:
        """Of its effects and theta."""
        return self.from_outside.shape[0] - len(self.outside) + len(self.xx) - 1


def nested_runs(columns: Sequence[GroupColumns]) -> list[list[int]]:
    """Every grouping is in at least one. A school is in two, if both its pupils and its teachers have effects."""
    order = sorted(range(len(columns)), key=lambda index: -columns[index].levels)
    pairs = {frozenset(pair) for pair in combinations(order, 2) if is_nested(columns[pair[0]], columns[pair[1]])}
    runs: list[list[int]] = []
    for index in order:
        if any(index in run for run in runs):
            continue
        run = [index]
        for other in order:
            if all(frozenset((other, member)) in pairs for member in run):
                run.append(other)
        runs.append(sorted(run, key=order.index))
    return runs


def _member(products: CrossProducts, columns: Sequence[GroupColumns], run: Sequence[int]) -> _Member:
    """The first of the run."""
    own, span = columns[run[0]], products.spans[run[0]]
    places = np.r_[span].reshape(own.levels, own.size).T
    parts, within = [], []
    for index in run:
        codes: Integers = parents(own, columns[index])
        theirs = np.r_[products.spans[index]].reshape(-1, columns[index].size)[codes].T
        rows, others = np.broadcast_arrays(places[:, None], theirs)
        parts.append(products.zz[rows.flatten(), others.flatten()].reshape(rows.shape))
        within.append(GroupColumns(codes, np.ones((1, own.levels)), columns[index].levels))
    return _Member(span, np.concatenate([*parts, products.zx[places].mT], axis=1), within[1:])


def _factorised(rows: Floats, factor: Floats) -> tuple[Floats, Floats]:
    """Each level's matrix is tiny, so the elimination loops over its entries and each step covers all levels."""
    p = rows.shape[-3]
    upper = _times(factor.mT, rows.reshape(*rows.shape[:-2], -1))
    upper = upper.reshape(*upper.shape[:-1], *rows.shape[-2:])
    upper[..., :p, :] = _times(factor.mT[..., None, :, :], upper[..., :p, :])
    log_determinant = np.zeros(1)
    for j in range(p):
        pivot = upper[..., j, j, :] + 1
        log_determinant = log_determinant + np.log(pivot).sum(axis=-1)
        upper[..., j, j, :] = root = np.sqrt(pivot, out=pivot)
        upper[..., j, j + 1 :, :] /= root[..., None, :]
        for i in range(j + 1, p):
            upper[..., i, i:, :] -= upper[..., j, i, None, :] * upper[..., j, i:, :]
    return upper, log_determinant


def _times(small: Floats, wide: Floats) -> Floats:
    """A matrix product, at which NumPy is slow if the inner size is one."""
    return small * wide if small.shape[-1] == 1 else small @ wide
