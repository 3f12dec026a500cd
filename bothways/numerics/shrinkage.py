"""Samplers for coefficients whose prior is normal given its scales: see scales.py.

They alternate between the coefficients and the scales. That alone would crawl where the two hold each other in place,
so each sweep also moves all scales together while the coefficients follow.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bothways import progress
from bothways.arrays import Floats
from bothways.numerics.gaussian_block import GaussianBlock
from bothways.numerics.scaled_prior import diagonal_form, row_precisions
from bothways.numerics.scales import Scales, accepts
from bothways.numerics.target import Ellipsoid, Gradient, Target, safe_log_density

_WINDOWS = (8, 12, 20, 30)  # of warm-up, in steps
SWEEPS = 2  # to a step, since neighbouring sweeps are too alike to be worth keeping
_ACCEPTANCE, _KICKED_ACCEPTANCE = 0.4, 0.8
_CURVATURE_POINTS = 4
_MOST_LEAPFROGS = 20


def chains_for(ess: int | None) -> int:
    """More chains cost less for each draw, but each needs some 125 effective draws to pass R-hat."""
    return min(max((ess or 0) // 125, 8), 128)


class ScaleKernel(ABC):
    """States end with the logs of the scales' hyperparameters."""

    name = "Metropolis within Gibbs"
    stride = 32
    draws_per_ess = 3.0
    default_cap = 600_000
    acceptance = None
    divergences = None

    def __init__(self, scales: Scales, chains: int, rng: np.random.Generator) -> None:
        self.scales, self.chains, self.rng = scales, chains, rng
        self.state = scales.start(chains, rng)
        self.reach = 1.0
        """Of the move that widens all scales."""
        self.adaptation = 0.0
        self.warmup = 0
        self.dimension = 0

    def advance(self, steps: int) -> Floats:
        with np.errstate(all="ignore"):
            return np.array([np.hstack([self._step(), self.state[:, len(self.scales.rows) :]]) for _ in range(steps)])

    def _warm_up(self) -> None:
        for window in _WINDOWS:
            progress.report("warm-up step", self.warmup, sum(_WINDOWS))
            self.adaptation = 8 / window
            states = self.advance(window)
            self._learn(states[window // 2 :].reshape(-1, states.shape[2]))
            self.warmup += window
        self.adaptation, self.dimension = 0.0, states.shape[2]

    def _tuned(self, size: float, accepted: np.ndarray, wanted: float = _ACCEPTANCE) -> float:
        if not self.adaptation:
            return size
        return float(size * np.exp(self.adaptation * (accepted.mean() - wanted)))

    def _widened(self) -> Floats:
        return self.scales.widened(self.state, self.reach * self.rng.standard_normal(self.chains))

    @abstractmethod
    def _step(self) -> Floats: ...

    @abstractmethod
    def _learn(self, states: Floats) -> None: ...


class Curved(Target, Protocol):
    def information(self, point: Floats) -> Floats:
        """The negative Hessian."""


@dataclass
class _Guide:
    """A quadratic form in (standardised coordinates, -1) that follows -2 log likelihood, and how far to trust it."""

    gram: Floats
    kicks: bool
    """Whether the likelihood's gradient corrects it on the way. Far out, a wall is too steep for that."""
    angle: float = 0.5


class GuidedKernel(ScaleKernel):
    """For any likelihood. A normal that follows it guides the proposals, and the exact density decides on them.

    States are the likelihood's points, and then the hyperparameters.
    """

    gradients = 0

    def __init__(
        self,
        likelihood: Curved,
        gradient: Gradient,
        standard: Ellipsoid,
        scales: Scales,
        starts: Floats,
        rng: np.random.Generator,
        unbounded: Floats | None = None,
    ) -> None:
        """`gradient` is the likelihood's, and may be rough. `standard` maps the prior's standardised rows to points,
        and its factor need not be triangular.

        `unbounded` has any orthonormal directions along which the likelihood levels off.
        """
        super().__init__(scales, len(starts), rng)
        self.likelihood, self.gradient, self.standard = likelihood, gradient, standard
        self.values = np.linalg.solve(standard.factor, (starts - standard.centre).T).T
        self.fit = safe_log_density(likelihood, starts)
        # A second guide is level in those directions, and so follows the prior's tails.
        self.projections = [np.eye(starts.shape[1])]
        if unbounded is not None:
            self.projections.append(self.projections[0] - unbounded @ unbounded.T)
        self.guides = [_Guide(np.zeros(0), kicks=not index) for index in range(len(self.projections))]
        self._learn(starts)
        self.state = scales.updated(self.state, self.values[:, scales.rows], 0.0, rng)
        self._warm_up()

    @property
    def gradients_per_step(self) -> float:
        return self.gradients / self.warmup

    def _learn(self, states: Floats) -> None:
        """The likelihood's curvature and slope, averaged over the draws."""
        points, (centre, factor) = states[:, : self.values.shape[1]], (self.standard.centre, self.standard.factor)
        average = np.mean([self.likelihood.information(point) for point in points[-_CURVATURE_POINTS:]], axis=0)
        sizes, axes = np.linalg.eigh(average)
        slope = self.likelihood.gradient(points[-4 * self.chains :]).mean(axis=0)
        middle = points[-4 * self.chains :].mean(axis=0)
        for guide, projection in zip(self.guides, self.projections, strict=True):
            root = np.sqrt(np.maximum(sizes, 0))[:, None] * axes.T @ projection
            pull = (slope @ projection + root @ (middle - centre) @ root) @ factor
            curvature = (root @ factor).T @ (root @ factor)
            curvature += 1e-13 * np.diag(np.diag(curvature))  # keeps it positive definite through rounding
            guide.gram = np.block([[curvature, pull[:, None]], [pull, 1e200]])  # the corner is never used

    def _step(self) -> Floats:
        for sweep in range(SWEEPS):
            guide = self.guides[sweep % len(self.guides)]
            block, rest = self._given(guide, self.state)
            noise = block.standardised(self.values)
            self.value = self._density(self.fit, self.values, self.state) + rest
            noise = self._turn(guide, block, rest, noise)
            state = self._widened()
            moved = self._try(state, *self._given(guide, state), noise, 0.0)
            self.reach = self._tuned(self.reach, moved)
            self.state = self.scales.updated(self.state, self.values[:, self.scales.rows], 0.0, self.rng)
        return self.standard.points(self.values)

    def _given(self, guide: _Guide, state: Floats) -> tuple[GaussianBlock, Floats]:
        """The guide times the prior; and the terms of the log density of its standardised noise that the scales fix."""
        precisions = row_precisions(self.scales, state, self.values.shape[1])
        block = GaussianBlock(guide.gram + diagonal_form(precisions))
        return block, (np.log(precisions) - block.log_pivots).sum(axis=1) / 2 + self.scales.log_density(state, 0.0)

    def _density(self, fit: Floats, values: Floats, state: Floats) -> Floats:
        return fit - np.vecdot(row_precisions(self.scales, state, values.shape[1]), values**2) / 2

    def _turn(self, guide: _Guide, block: GaussianBlock, rest: Floats, noise: Floats) -> Floats:
        """Hamiltonian motion, in which the guide turns noise and momentum, and what it misses kicks the momentum.

        A quarter turn under a perfect guide gives an independent draw.
        """
        longest = guide.angle * self.rng.uniform(0.5, 1.3)
        leapfrogs = min(math.ceil(np.pi / 2 / longest), _MOST_LEAPFROGS if guide.kicks else 1)
        angle = min(np.pi / 2 / leapfrogs, longest)
        self.gradients += leapfrogs + 4  # with the sweep's two densities
        momentum, half_turn = self.rng.standard_normal(noise.shape), np.exp(-0.5j * angle)
        phase = noise + 1j * momentum
        for _ in range(leapfrogs):
            phase *= half_turn
            if guide.kicks:
                values = block.at(phase.real)
                slope = self.gradient(self.standard.points(values)) @ self.standard.factor
                phase += 1j * angle * block.slope_in_noise(slope + values @ guide.gram[:-1, :-1] - guide.gram[-1, :-1])
            phase *= half_turn
        kinetic = (np.vecdot(momentum, momentum) - np.vecdot(phase.imag, phase.imag)) / 2
        moved = self._try(self.state, block, rest, phase.real, kinetic)
        guide.angle = min(self._tuned(guide.angle, moved, _KICKED_ACCEPTANCE if guide.kicks else _ACCEPTANCE), np.pi)
        return np.where(moved[:, None], phase.real, noise)

    def _try(
        self, state: Floats, block: GaussianBlock, rest: Floats, noise: Floats, hastings: Floats | float
    ) -> np.ndarray:
        values = block.at(noise)
        fit = safe_log_density(self.likelihood, self.standard.points(values))
        value = self._density(fit, values, state) + rest
        moved = accepts(value - self.value + hastings, self.rng)
        self.fit, self.value = np.where(moved, fit, self.fit), np.where(moved, value, self.value)
        self.values = np.where(moved[:, None], values, self.values)
        self.state = np.where(moved[:, None], state, self.state)
        return moved
