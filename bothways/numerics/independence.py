"""Independence Metropolis from a multivariate t, or a mixture of them. Where its weights are uneven, HMC takes over."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp, softmax

from bothways import progress
from bothways.arrays import WIDE, Floats, Integers, triangle
from bothways.numerics import hmc
from bothways.numerics.driver import Chains, Kernel
from bothways.numerics.target import Approximation, Ellipsoid, GradientIn, Target, safe_log_density, standard_gradient

_PILOT_DRAWS = 2000
_AT_ONCE = 250
_WIDEST_BOUND = 0.2
_COMPONENTS = 8
_ROUNDS = 15  # of expectation and maximisation
_DEFENSIVE_SHARE, _DEFENSIVE_WIDTH = 0.1, 1.5
# Below this, a nearly normal proposal can pass R-hat and ESS with a wrong tail quantile.
LEAST_EFFICIENCY = 0.95
_HOPELESS_EFFICIENCY = 0.8
GREATEST_SKEWNESS = 0.2
"""That of the log odds of a level with 25 events. With more, a better match in the bulk could hide a missed tail."""
_PILOT_NOISE = 0.03  # in its efficiency
# A heavy-tailed proposal visits the tails, so its weights show any region that it covers too thinly.
_HEAVY_DEGREES = 4
LEAST_HEAVY_EFFICIENCY = 0.25
_WEIGHT_LIMIT = 30.0
_MOST_MIXTURES = 5

Run = Callable[[Kernel], Chains]


@dataclass(frozen=True)
class Proposal:
    shapes: tuple[Ellipsoid, ...]
    """The first spans the whole posterior."""
    degrees: float
    shares: tuple[float, ...] = (1.0,)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Points and their log density, up to a constant."""
        standard = rng.standard_normal((count, len(self.shapes[0].centre)))
        standard *= np.sqrt(self.degrees / rng.chisquare(self.degrees, count))[:, None]
        if len(self.shapes) == 1:
            return self.shapes[0].points(standard), self._log_student(standard)
        chosen = rng.choice(len(self.shapes), count, p=self.shares)
        points = np.array([shape.points(standard) for shape in self.shapes])[chosen, np.arange(count)]
        return points, logsumexp(self.log_parts(points), axis=0)

    def log_parts(self, points: Floats) -> Floats:
        """(component, point): the log of its share times its density."""
        parts = []
        for shape, share in zip(self.shapes, self.shares, strict=True):
            standard = solve_triangular(shape.factor, (points - shape.centre).T).T
            parts.append(np.log(share) - np.log(np.abs(np.diag(shape.factor))).sum() + self._log_student(standard))
        return np.array(parts)

    def _log_student(self, standard: Floats) -> Floats:
        return -(self.degrees + standard.shape[1]) / 2 * np.log1p(np.vecdot(standard, standard) / self.degrees)


def fitted_shape(points: Floats, weights: Floats, old: Ellipsoid, kept: float = 0.2) -> Ellipsoid:
    """The weighted mean and covariance, with a little of the old shape to keep it regular. The weights sum to 1."""
    centre = weights @ points
    spread = (points - centre) * np.sqrt(weights)[:, None]
    root = triangle(spread[:, ::-1], kept * old.factor.T[:, ::-1])
    return Ellipsoid(centre, root.T[::-1, ::-1])


def fitted_mixture(points: Floats, weights: Floats, old: Proposal, rng: np.random.Generator) -> Proposal:
    """For a posterior with ridges or shelves that no one ellipsoid follows. A wide component guards what they miss."""
    whole = fitted_shape(points, weights, old.shapes[0])
    seeds = tuple(Ellipsoid(centre, whole.factor) for centre in rng.choice(points, _COMPONENTS, p=weights))
    mixture = Proposal(seeds, old.degrees, (1 / _COMPONENTS,) * _COMPONENTS)
    for _ in range(_ROUNDS):
        memberships = softmax(mixture.log_parts(points), axis=0) * weights
        shapes = []
        for own in memberships:
            own = own / own.sum()
            # The fewer points a component rests on, the more it keeps of the whole's shape.
            shapes.append(fitted_shape(points, own, whole, float(np.sqrt(len(whole.centre) * own @ own))))
        mixture = Proposal(tuple(shapes), old.degrees, tuple(memberships.sum(axis=1)))
    # A floor under the shares, since a thinly sampled tail is the part most likely to be underrated.
    shares = (1 - _DEFENSIVE_SHARE) * (0.8 * np.array(mixture.shares) + 0.2 / _COMPONENTS)
    wide = Ellipsoid(whole.centre, _DEFENSIVE_WIDTH * whole.factor)
    return Proposal((wide, *mixture.shapes), old.degrees, (_DEFENSIVE_SHARE, *shares))


class UnevenWeightsError(Exception):
    """The run has shown that its proposal does not cover the posterior."""


class Proposals(NamedTuple):
    points: Floats
    log_proposal: Floats
    log_weights: Floats
    error: Floats
    """How far each log weight may be from the exact one."""

    def part(self, some: slice | Integers) -> "Proposals":
        return Proposals._make(field[some] for field in self)


class IndependenceKernel:
    name = "Independence Metropolis"
    chains = 8
    warmup = 0  # the chains start from the pilot, resampled by weight
    stride = 1024
    default_cap = 1_000_000
    divergences = None

    def __init__(
        self,
        target: Target,
        proposal: Proposal,
        rng: np.random.Generator,
        approximation: Approximation | None = None,
        hopeless: float = 0.0,
        least_efficiency: float = 0.0,
        weight_limit: float = np.inf,
    ) -> None:
        """The pilot stops early if its first draws have an efficiency below `hopeless`."""
        self.target, self.proposal, self.rng, self.approximation = target, proposal, rng, approximation
        self.least_efficiency, self.weight_limit = least_efficiency, weight_limit
        self.dimension = len(proposal.shapes[0].centre)
        self.log_weights: list[Floats] = []
        self.accepted = self.proposed = 0
        self.pilot = self._propose(_AT_ONCE)
        if self.efficiency >= hopeless:
            self.pilot = _joined(self.pilot, self._propose(_PILOT_DRAWS - _AT_ONCE))
        self.current = self.resample(self.chains)
        self.latest = self.pilot
        self.unused = self.pilot  # proposals do not depend on the chains, so the pilot's serve first
        margin = 1.3 if self.dimension < WIDE else 1.5  # the least of many effective sizes is low by chance
        self.draws_per_ess = margin / max(self.efficiency, 0.1) ** 2

    @property
    def efficiency(self) -> float:
        """(sum w)^2 / (S sum w^2) over all proposals so far."""
        return float(1 / np.mean(_relative(np.concatenate(self.log_weights)) ** 2))

    @property
    def is_safe(self) -> bool:
        """`advance` raises UnevenWeightsError as soon as it is not. The limit is in multiples of the mean weight."""
        weights = _relative(np.concatenate(self.log_weights))
        return bool(self.efficiency >= self.least_efficiency and weights.max() <= self.weight_limit)

    def weighted_points(self) -> tuple[Floats, Floats]:
        """The latest proposals, which hold any that stopped the run, with weights that sum to 1."""
        return self.latest.points, _relative(self.latest.log_weights) / len(self.latest.points)

    @property
    def acceptance(self) -> float:
        return self.accepted / self.proposed

    def resample(self, count: int) -> Proposals:
        """Distinct pilot points, chosen by weight."""
        luck = self.rng.gumbel(size=len(self.pilot.points))
        keys, error = self.pilot.log_weights + luck, self.pilot.error
        near = np.flatnonzero(keys + error >= np.sort(keys - error)[-count])
        with np.errstate(invalid="ignore"):
            overlaps = np.abs(keys[near, None] - keys[near]) < error[near, None] + error[near]
        self._make_exact(self.pilot, near[(overlaps.sum(axis=1) > 1) & (error[near] > 0)])  # their order is in doubt
        return self.pilot.part(np.argsort(-(self.pilot.log_weights + luck), kind="stable")[:count])

    def advance(self, steps: int) -> Floats:
        count = steps * self.chains
        spare, self.unused = self.unused.part(slice(count)), self.unused.part(slice(count, None))
        fresh = self._propose(count - len(spare.points))
        if not self.is_safe:
            self.latest = _joined(self.pilot, fresh)
            raise UnevenWeightsError
        pool = _joined(self.current, spare, fresh)
        held = self._decide(pool, self.rng.standard_exponential((steps, self.chains)))
        self.accepted += int(np.sum(held[1:] != held[:-1]))
        self.proposed += count
        self.current = pool.part(held[-1])
        return pool.points[held[1:]]

    def _decide(self, pool: Proposals, slack: Floats) -> Integers:
        """Which of the pool each chain holds at first and after each step. `slack` is -log of Metropolis's uniforms.

        A weight is computed exactly only where its error could change a decision. So the chain is the exact one.
        """
        _, _, weights, error = pool
        offered = np.arange(len(weights)).reshape(-1, self.chains)
        new = offered[1:]
        held: Integers = offered
        while True:
            held = _metropolis_steps(offered, held, weights, weights[new] + slack)
            old = held[:-1]
            with np.errstate(invalid="ignore"):
                close = np.abs(weights[new] + slack - weights[old]) < error[new] + error[old]
            if not close.any():
                return held
            self._make_exact(pool, np.unique(np.where(error[new] > error[old], new, old)[close]))

    def _propose(self, count: int) -> Proposals:
        points, log_proposal = self.proposal.draw(count, self.rng)
        values, error = self.approximation(points) if self.approximation else (np.zeros(count), np.full(count, np.inf))
        found = Proposals(points, log_proposal, values - log_proposal, error)
        self._make_exact(found, np.flatnonzero(~(error <= _WIDEST_BOUND)))
        self.log_weights.append(found.log_weights)
        return found

    def _make_exact(self, pool: Proposals, which: Integers) -> None:
        for start in range(0, len(which), _AT_ONCE):
            progress.report("proposal", self.proposed + start)
            some = which[start : start + _AT_ONCE]
            pool.log_weights[some] = safe_log_density(self.target, pool.points[some]) - pool.log_proposal[some]
        pool.error[which] = 0.0


def _metropolis_steps(offered: Integers, held: Integers, weights: Floats, thresholds: Floats) -> Integers:
    """Takes all steps at once, from a guess. Each round corrects at least the earliest wrong step."""
    while True:
        taken = offered.copy()
        taken[1:] *= thresholds > weights[held[:-1]]
        guess, held = held, np.maximum.accumulate(taken, axis=0)
        if np.array_equal(guess, held):
            return held


def _joined(*parts: Proposals) -> Proposals:
    return Proposals._make(map(np.concatenate, zip(*parts, strict=True)))


def _relative(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.mean()


def sample_near_normal(
    target: Target,
    laplace: Ellipsoid,
    run: Run,
    rng: np.random.Generator,
    hmc_chains: int,
    approximation: Approximation | None = None,
    gradient_in: GradientIn | None = None,
) -> Chains:
    # Tails as heavy as the dimension allows: a normal target then has an efficiency near 0.99.
    proposal = Proposal((laplace,), 12 + 7 * len(laplace.centre))
    kernel = IndependenceKernel(target, proposal, rng, approximation, _HOPELESS_EFFICIENCY, LEAST_EFFICIENCY)
    if _HOPELESS_EFFICIENCY <= kernel.efficiency < LEAST_EFFICIENCY:
        shift = _shift_to_mean(target, laplace)
        # Missing the mean by so many standard errors costs a factor of exp(-shift^2).
        explains = np.log(LEAST_EFFICIENCY / kernel.efficiency) < shift @ shift + _PILOT_NOISE < 1
        if explains and _skewness(target, laplace, shift) <= GREATEST_SKEWNESS:
            proposal = Proposal((Ellipsoid(laplace.points(shift), laplace.factor),), proposal.degrees)
            kernel = IndependenceKernel(target, proposal, rng, approximation, _HOPELESS_EFFICIENCY, LEAST_EFFICIENCY)
    return _if_safe(kernel, run) or run(_hamiltonian(kernel, laplace, hmc_chains, gradient_in))


def _shift_to_mean(target: Target, laplace: Ellipsoid) -> Floats:
    """From the mode, in standard errors. To first order it is the mean gradient under the normal approximation."""
    axes = np.eye(len(laplace.centre))
    with np.errstate(all="ignore"):
        return standard_gradient(target, laplace)(np.r_[axes, -axes]).sum(axis=0) / 2


def _skewness(target: Target, laplace: Ellipsoid, direction: Floats) -> float:
    """To first order it is the third derivative."""
    with np.errstate(all="ignore"):
        unit = direction / np.linalg.norm(direction)
        return float(abs(standard_gradient(target, laplace)(np.array([unit, -unit])).sum(axis=0) @ unit))


def sample_few(target: Target, laplace: Ellipsoid, run: Run, rng: np.random.Generator) -> Chains:
    """For a few variance parameters, whose skewed posterior has exponential tails on the log scale.

    Each proposal is fitted to the weighted draws of the one before: first a single t, and then mixtures.
    """
    kernel = IndependenceKernel(target, Proposal((laplace,), _HEAVY_DEGREES), rng)
    shape = fitted_shape(*kernel.weighted_points(), laplace)
    proposal = Proposal((shape,), _HEAVY_DEGREES)
    for _ in range(1 + _MOST_MIXTURES):
        kernel = IndependenceKernel(
            target, proposal, rng, least_efficiency=LEAST_HEAVY_EFFICIENCY, weight_limit=_WEIGHT_LIMIT
        )
        if chains := _if_safe(kernel, run):
            return chains
        proposal = fitted_mixture(*kernel.weighted_points(), proposal, rng)
    return run(_hamiltonian(kernel, shape, hmc.CHAINS))


def _if_safe(kernel: IndependenceKernel, run: Run) -> Chains | None:
    """The pilot must pass, and so must the run at every stride."""
    if kernel.is_safe:
        with suppress(UnevenWeightsError):
            return run(kernel)
    return None


def _hamiltonian(
    kernel: IndependenceKernel, shape: Ellipsoid, chains: int, gradient_in: GradientIn | None = None
) -> Kernel:
    starts = kernel.resample(chains).points
    gradient_in = gradient_in or partial(standard_gradient, kernel.target)
    return hmc.HamiltonianKernel(kernel.target, gradient_in, shape, starts, kernel.rng)
