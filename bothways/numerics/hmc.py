"""Hamiltonian Monte Carlo on many chains at once, with a dense mass matrix and jittered trajectories.

The motion under a standard normal is solved exactly, and only the posterior's departure from it is integrated
(Shahbaba, Lan, Johnson and Neal, 2014). Steps are accepted by the exact density, so the gradient may be approximate.
"""

import cmath
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from bothways import progress
from bothways.arrays import Floats
from bothways.numerics.target import Ellipsoid, Gradient, GradientIn, Target, safe_log_density, standard_gradient

CHAINS = 16
_SMALL_MODEL = 10_000  # rows times coefficients
_WINDOWS = (20, 30, 50, 80, 120)
_LAST_WINDOW = 20
_SETTLED_RATIO = 1.6  # of variances, between one window's shape and the next
# Normal energy errors of this mean square have 88% accepted. The rare huge errors from a steep wall count
# for far more, which gives the short steps that separation needs.
_SQUARED_ERROR, _GREATEST_ERROR = 0.1, 10.0
_LONGEST_STEP, _MOST_LEAPFROGS = 1.0, 500
_DIVERGENT_ENERGY = 1000.0
_COLLAPSED_STEP = 0.01  # a trajectory then takes some 200 leapfrog steps
_COLLAPSED_RUN = 100  # steps of each chain
_SHORTEST_MOVE = 0.1  # within another kernel, whose sweeps must stay cheap


def chains_for(cells: int) -> int:
    """In a small model most of a step's time goes on calling NumPy, so further chains are nearly free."""
    return 2 * CHAINS if cells <= _SMALL_MODEL else CHAINS


class HamiltonianChains(ABC):
    """The moves, in coordinates in which the posterior is roughly a standard normal. A subclass finds those."""

    name = "Hamiltonian Monte Carlo"
    stride = 16
    draws_per_ess = 1.0
    default_cap = 400_000
    squared_error = _SQUARED_ERROR
    gradients = 0

    rng: np.random.Generator
    chains: int
    step_size: float
    gradient: Gradient
    """In the standard coordinates."""
    points: Floats
    values: Floats
    divergences: int
    accepted: list[float]

    @abstractmethod
    def _evaluate(self, standard: Floats) -> tuple[Floats, Floats]:
        """The points that these stand for, and the exact log density there."""

    @property
    def collapsed(self) -> bool:
        return self.step_size < _COLLAPSED_STEP

    @property
    def gradients_per_step(self) -> float:
        return min(2.1 / self.step_size + 0.5, _MOST_LEAPFROGS) + 2  # the mean duration over the mean step; a density

    @property
    def acceptance(self) -> float:
        return float(np.mean(self.accepted))

    def _stand_at(self, standard: Floats) -> None:
        self.standard = standard
        with np.errstate(all="ignore"):
            self.kicks = self.gradient(standard) + standard

    def _finish_warm_up(self) -> None:
        for _ in self._adapt_step(_LAST_WINDOW):
            pass

    def _start_run(self) -> None:
        if self.collapsed:
            self.default_cap = _COLLAPSED_RUN * self.chains
        self.warmup, self.divergences, self.accepted = len(self.accepted), 0, []

    def _transition(self) -> Floats:
        """Returns each chain's energy error."""
        # A quarter turn of a standard normal's orbit gives an independent draw, and a little more offsets rejections.
        # Jitter breaks resonance, and lets a chain on a steep wall get off it.
        duration = self.rng.uniform(0.8, 1.6) * math.pi / 2
        longest = self.step_size * self.rng.uniform(0.6, 1.2)
        leapfrogs = min(math.ceil(duration / longest), _MOST_LEAPFROGS)
        step = min(duration / leapfrogs, longest)
        self.gradients += leapfrogs + 2
        start = self.rng.standard_normal(self.points.shape)
        # Position and momentum are one complex number, which the exact motion rotates. The rest of the gradient kicks.
        turn = cmath.exp(-1j * step)
        phase = self.standard + 1j * (start + step / 2 * self.kicks)
        standard, momentum = phase.real, phase.imag
        with np.errstate(all="ignore"):
            for leapfrog in range(1, leapfrogs + 1):
                phase *= turn
                kicks = self.gradient(standard) + standard
                momentum += (step if leapfrog < leapfrogs else step / 2) * kicks
            points, values = self._evaluate(np.ascontiguousarray(standard))
            gain = values - self.values + (np.vecdot(start, start) - np.vecdot(momentum, momentum)) / 2
        gain[np.isnan(gain)] = -np.inf
        moved = gain > -self.rng.standard_exponential(self.chains)
        self.values = np.where(moved, values, self.values)
        self.points = np.where(moved[:, None], points, self.points)
        self.standard = np.where(moved[:, None], standard, self.standard)
        self.kicks = np.where(moved[:, None], kicks, self.kicks)
        self.divergences += int(np.count_nonzero(gain < -_DIVERGENT_ENERGY))
        self.accepted.append(np.count_nonzero(moved) / self.chains)
        return gain

    def _adapt_step(self, steps: int) -> Iterator[Floats]:
        """Stochastic approximation, with gains that fall through the window. Yields the standardised draws."""
        for count in range(steps):
            progress.report("warm-up step", len(self.accepted))
            squares = np.minimum(np.abs(self._transition()), _GREATEST_ERROR) ** 2
            excess = min(squares.mean() / self.squared_error - 1, 8.0)
            self.step_size = min(self.step_size * math.exp(-excess / (8 + 2 * count)), _LONGEST_STEP)
            yield self.standard
            if self.collapsed:
                break


class HamiltonianKernel(HamiltonianChains):
    """With a dense mass matrix."""

    def __init__(
        self, target: Target, gradient_in: GradientIn, shape: Ellipsoid, starts: Floats, rng: np.random.Generator
    ) -> None:
        self.target, self.gradient_in, self.rng = target, gradient_in, rng
        self.chains, self.dimension = starts.shape
        self.points, self.values = starts, target.log_density(starts)
        self.divergences, self.accepted = 0, []
        self._warm_up(shape)
        if self.collapsed:  # the quick gradient may be at fault
            self.gradient_in = partial(standard_gradient, target)
            self._warm_up(self.shape)
        self._start_run()

    def advance(self, steps: int) -> Floats:
        states = np.empty((steps, self.chains, self.dimension))
        for state in states:
            self._transition()
            state[:] = self.points
        return states

    def _warm_up(self, shape: Ellipsoid) -> None:
        self.step_size = 0.5
        self._take_shape(shape)
        for window in _WINDOWS:
            draws = np.array(list(self._adapt_step(window)))
            if self.collapsed:
                return
            if self._adapt_shape(draws[window // 4 :].reshape(-1, self.dimension)):
                break
        self._finish_warm_up()

    def _take_shape(self, shape: Ellipsoid) -> None:
        self.shape, self.gradient = shape, self.gradient_in(shape)
        self._stand_at(solve_triangular(shape.factor, (self.points - shape.centre).T).T)

    def _evaluate(self, standard: Floats) -> tuple[Floats, Floats]:
        points = self.shape.points(standard)
        return points, safe_log_density(self.target, points)

    def _adapt_shape(self, draws: Floats) -> bool:
        """The pooled covariance, shrunk to a sphere as far as noise explains it. Returns whether it has settled."""
        centre, identity = draws.mean(axis=0), np.eye(self.dimension)
        covariance = np.atleast_2d(np.cov(draws.T)) + 1e-6 * identity
        size = np.trace(covariance) / self.dimension
        noise = 2 * (self.dimension * size) ** 2 / len(draws)  # squares of draws are worth half as many
        shrinkage = noise / max(np.sum((covariance - size * identity) ** 2), noise)
        covariance += shrinkage * (size * identity - covariance)
        # Reversing both axes turns the lower Cholesky factor into an upper one.
        change = np.linalg.cholesky(covariance[::-1, ::-1])[::-1, ::-1]
        self._take_shape(Ellipsoid(self.shape.points(centre), self.shape.factor @ change))
        return bool(np.abs(np.log(np.linalg.eigvalsh(covariance))).max() < math.log(_SETTLED_RATIO))


class HamiltonianMove(HamiltonianChains):
    """Single steps within another kernel, whose other moves change the density in between."""

    def __init__(self, chains: int, rng: np.random.Generator) -> None:
        self.chains, self.rng, self.step_size = chains, rng, 0.5
        self.divergences, self.accepted = 0, []

    def moved(
        self, points: Floats, shape: Ellipsoid, density: Callable[[Floats], Floats], gradient: Gradient, adapts: bool
    ) -> Floats:
        self.shape, self.density, self.points, self.values = shape, density, points, density(points)
        self.gradient = lambda standard: gradient(shape.points(standard)) @ shape.factor
        self._stand_at(solve_triangular(shape.factor, (points - shape.centre).T).T)
        if adapts:
            next(self._adapt_step(1))
            self.step_size = max(self.step_size, _SHORTEST_MOVE)
        else:
            self._transition()
        return self.points

    def _evaluate(self, standard: Floats) -> tuple[Floats, Floats]:
        points = self.shape.points(standard)
        return points, self.density(points)
