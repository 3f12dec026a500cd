"""Derivatives of a linear mixed model's profiled deviance, in the notation of mixed.py.

For a level of the largest grouping, O is its block of Z'Z, C its rows of Z'D, W = H'H and N = I - O W. Then
dW = N' d(Lambda Lambda') N, and the dense block sees that grouping only through the remainder R = D'D - sum C' W C.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bothways.arrays import Floats
from bothways.model.mixed import Mixture


class Derivatives:
    def __init__(self, mixture: Mixture, restricted: bool) -> None:
        self.mixture, self.system, self.restricted = mixture, mixture.system, restricted
        coordinates = self.system.coordinates
        self.precision = (coordinates.model.design.n - coordinates.size * restricted) / mixture.block.misfit
        """1 / sigma^2."""
        self.solution = np.c_[mixture.block.mean(), -np.ones(len(self.precision))]
        own = self.system.patterns.transpose(1, 2, 0)[:, :, None]
        weights = _product(mixture.whitener.swapaxes(0, 1), mixture.whitener)
        self.left = np.eye(len(own))[:, :, None, None] - _product(own, weights)
        """N, (p, p, batch, patterns)."""
        self.own_left = _product(self.left, own)

    def gradient(self) -> list[Floats]:
        """In each grouping's Lambda, (batch, p, p). Nothing is divided by Lambda, which may be singular."""
        system, mixture, factors = self.system, self.mixture, self.mixture.factors
        in_gram = self.precision[:, None, None] * self.solution[:, :, None] * self.solution[:, None]
        mixture.block.add_inverse(in_gram, system.width - 1 if self.restricted else system.others)
        further, half = [], system.scaled(mixture.remainder, factors)
        for span, (levels, p) in zip(system.spans, system.shapes[1:], strict=True):
            left, right = (matrix[:, span].reshape(len(half), levels, p, -1) for matrix in (half, in_gram))
            further.append(2 * np.einsum("slam,slbm->sab", left, right))
        system.scale_both_sides(in_gram, [factor.mT for factor in factors])
        through = _product(_product(self.left, system.explained.slopes(in_gram)), self.left.swapaxes(0, 1))
        in_covariance = (self.own_left @ system.counts - through.sum(axis=3)).transpose(2, 0, 1)
        return [2 * in_covariance @ factors[0], *further]

    @cached_property
    def standard_effects(self) -> list[Floats]:
        """The mean of v / sigma at the first of the batch, (levels, p) for each grouping."""
        system, factors = self.system, self.mixture.factors
        dense = system.scaled(self.solution[:, None], [factor.mT for factor in factors])[0, 0]
        scores = -(system.cross @ dense).reshape(system.shapes[0])
        largest = np.einsum("abl,lb->la", self.left[:, :, 0, system.pattern], scores) @ factors[0][0]
        further = zip(system.spans, system.shapes[1:], strict=True)
        found = [largest, *(self.solution[0, span].reshape(shape) for span, shape in further)]
        return [np.sqrt(self.precision[0]) * own for own in found]

    def projected(self, effects: Sequence[Floats]) -> Floats:
        """E' Z' P Z E at the first of the batch, for REML's projection P. Each grouping has (count, levels, p) of E."""
        system, mixture, count = self.system, self.mixture, len(effects[0])
        largest = effects[0]
        dense = np.hstack(
            [*(own.reshape(count, -1) for own in effects[1:]), np.zeros((count, system.width - system.others))]
        )
        left, own_left = (matrices[:, :, 0, system.pattern] for matrices in (self.left, self.own_left))
        crossed = np.einsum("jla,abl->jlb", largest, left).reshape(count, -1) @ system.cross
        own = np.einsum("jla,abl->jlb", largest, own_left).reshape(count, -1) @ largest.reshape(count, -1).T
        scores = crossed + dense @ mixture.remainder[0]
        scaled = system.scaled(scores[None], mixture.factors)[0, :, :-1]
        whitened = np.array([mixture.block.slope_in_noise(row[None])[0] for row in scaled])
        return own + scores @ dense.T + dense @ crossed.T - whitened @ whitened.T


def _product(left: Floats, right: Floats) -> Floats:
    return np.einsum("ab...,bc...->ac...", left, right)
