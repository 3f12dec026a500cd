"""Hamiltonian Monte Carlo over coefficients, group effects and their sds together. docs/sampling.md describes it.

Three maps lead from the sampler's coordinates to the model's: the linear `Arrow`, then `SpreadScale` for the sds, and
then the `StandIn` for the rest. Warm-up refits all three. Arrays have a column for each chain, but for the kernel's.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from bothways import progress
from bothways.arrays import Floats, Mask
from bothways.model.group_posterior import GroupPosterior, Tile
from bothways.model.parameters import Parameters
from bothways.model.stand_in import StandIn
from bothways.numerics.arrow import Arrow
from bothways.numerics.hmc import HamiltonianChains
from bothways.numerics.thinning import ThinnedDraws

_WINDOWS = (8, 12, 20, 40, 60, 100, 160)
_FEWEST_WINDOWS = 4
_SETTLED_SHIFT, _SETTLED_RATIO = 0.5, 1.5  # of means in sds, and of sds, between one window and the next
_MOST_NEWTON_STEPS, _MOST_HALVINGS = 30, 30
_FIRST_SD = 0.5  # times the prior's mean
_STEP = 1e-3
_STORED_NUMBERS = 10_000_000
_AVERAGED_CELLS = 1_000_000  # rows times draws
_TOLERANCE = 0.01  # of a gradient, in standard errors
_RHAT_LIMIT = 1.05


@dataclass(frozen=True)
class SpreadScale:
    """Each sd is its typical size times an exponential variable, written as a function of a standard normal t.

    The logarithm of an sd that may be zero has a long tail on the left and a wall on the right, and t has neither.
    """

    is_sd: Mask
    log_sizes: Floats

    @classmethod
    def around(cls, is_sd: Mask, spreads: Floats) -> "SpreadScale":
        return cls(is_sd, np.log(np.exp(spreads[is_sd]).mean(axis=1, keepdims=True)))

    def spreads(self, normal: Floats) -> tuple[Floats, Floats]:
        """And the logarithms of their derivatives."""
        spreads, log_slopes = normal.copy(), np.zeros(normal.shape)
        t = normal[self.is_sd]
        exponential = -log_ndtr(-t)
        logs = np.log(exponential)
        spreads[self.is_sd] = self.log_sizes + logs
        log_slopes[self.is_sd] = exponential - logs - (t**2 + math.log(2 * math.pi)) / 2
        return spreads, log_slopes

    def normal(self, spreads: Floats) -> Floats:
        found = spreads.copy()
        found[self.is_sd] = -ndtri_exp(-np.exp(spreads[self.is_sd] - self.log_sizes))
        return found

    def pull_back(self, normal: Floats, spreads: Floats, log_slopes: Floats, gradient: Floats) -> Floats:
        """With the gradient of the log Jacobian added."""
        found = gradient.copy()
        exponential = np.exp(spreads[self.is_sd] - self.log_sizes)
        found[self.is_sd] = (gradient[self.is_sd] + exponential - 1) * np.exp(log_slopes[self.is_sd]) - normal[
            self.is_sd
        ]
        return found


@dataclass(frozen=True)
class Standardised:
    """The posterior in the coordinates (t, z). A state of the model is (spreads, latent)."""

    posterior: GroupPosterior
    stand_in: StandIn
    scale: SpreadScale

    @classmethod
    def near(cls, posterior: GroupPosterior, states: Floats) -> "Standardised":
        spreads, latent = np.split(states, [len(posterior.is_sd)])
        scale = SpreadScale.around(posterior.is_sd, spreads)
        typical = spreads.mean(axis=1, keepdims=True)
        typical[posterior.is_sd] = scale.log_sizes
        return cls(posterior, StandIn(posterior, latent, typical), scale)

    def coordinates(self, states: Floats) -> Floats:
        spreads, latent = np.split(states, [len(self.posterior.is_sd)])
        return np.r_[self.scale.normal(spreads), self.stand_in.standard(latent, self.posterior.whitener(spreads))]

    def evaluate(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """The states, and the log density."""
        posterior, count = self.posterior, len(self.posterior.is_sd)
        spreads, log_slopes = self.scale.spreads(coordinates[:count])
        whitener = posterior.whitener(spreads)
        mapped = self.stand_in.latent(coordinates[count:], whitener)
        values = posterior.log_density(mapped.latent) + posterior.log_prior(mapped.latent, spreads, whitener)
        values += mapped.log_jacobian() + log_slopes.sum(axis=0)
        return np.concatenate([spreads, mapped.latent]), np.where(np.isfinite(values), values, -np.inf)

    def gradient(self, coordinates: Floats, tiles: list[Tile]) -> Floats:
        posterior, count = self.posterior, len(self.posterior.is_sd)
        normal, standard = coordinates[:count], coordinates[count:]
        spreads, log_slopes = self.scale.spreads(normal)
        whitener = posterior.whitener(spreads)
        mapped = self.stand_in.latent(standard, whitener)
        gradient = posterior.gradient(mapped.latent, tiles)
        in_whitener = posterior.add_prior_gradient(mapped.latent, whitener, gradient)
        self.stand_in.pull_back(standard, whitener, mapped, gradient, in_whitener)
        in_spreads = posterior.spread_gradient(spreads, whitener, in_whitener)
        return np.concatenate([self.scale.pull_back(normal, spreads, log_slopes, in_spreads), gradient])


def rough_mode(posterior: GroupPosterior) -> tuple[Standardised, Floats, Floats]:
    """Newton steps in the effects and in their sds by turns. Returns coordinates, and the mode and sds in them.

    With z at zero the density in t is nearly the marginal one, which has a mode even where the joint density has none.
    """
    count, layout = len(posterior.is_sd), posterior.layout
    state = np.zeros((count + layout.size, 1))
    state[:count][posterior.is_sd] = math.log(_FIRST_SD)
    state[count:][layout.point, 0] = posterior.likelihood.start()
    for iteration in range(_MOST_NEWTON_STEPS):
        progress.report("Newton step", iteration + 1)
        found = Standardised.near(posterior, state)
        at = found.coordinates(state)
        step = -at
        step[:count] = 0
        at, gain = _climb(found, at, step)
        sds = np.ones(len(at))
        slopes = found.gradient(at + _STEP * np.eye(len(at), count + 1, 1), posterior.tiles)[:count]
        curvatures, axes = np.linalg.eigh((slopes[:, :1] - slopes[:, 1:]) / _STEP)
        covariance = axes / np.maximum(np.abs(curvatures), 1) @ axes.T
        sds[:count] = np.sqrt(np.diag(covariance))
        step = np.zeros(at.shape)
        step[:count] = np.clip(covariance @ slopes[:, :1], -1, 1)
        at, further_gain = _climb(found, at, step)
        state = found.evaluate(at)[0]
        if gain + further_gain < 1:
            break
    return found, at[:, 0], sds


def _climb(found: Standardised, at: Floats, step: Floats) -> tuple[Floats, float]:
    """Halves the step until it gains. Returns where it ends, and the gain."""
    value = found.evaluate(at)[1][0]
    for _ in range(_MOST_HALVINGS):
        gain = found.evaluate(at + step)[1][0] - value
        if gain >= 0:
            return at + step, float(gain)
        step = step / 2
    return at, 0.0


class GroupKernel(HamiltonianChains):
    """Its states are the spreads and then the likelihood's point. It keeps some draws of the effects itself."""

    name = "Hamiltonian Monte Carlo over the group effects"
    squared_error = 0.3

    def __init__(self, posterior: GroupPosterior, chains: int, rng: np.random.Generator) -> None:
        self.posterior, self.chains, self.rng = posterior, chains, rng
        count, point = len(posterior.is_sd), posterior.layout.point
        self.head = np.r_[:count, count + point.start : count + point.stop]
        self.dimension = len(self.head)
        self.divergences, self.accepted = 0, []
        with np.errstate(all="ignore"):
            self._warm_up()
        self._start_run()
        self.kept = ThinnedDraws(self.points, _STORED_NUMBERS)

    def advance(self, steps: int) -> Floats:
        states = np.empty((steps, self.chains, self.dimension))
        for state in states:
            self._transition()
            state[:] = self.points[:, self.head]
            self.kept.add(self.points)
        return states

    def with_effects(self) -> Parameters:
        draws = self.kept.draws()
        effects = self.posterior.effects(draws[:, len(self.posterior.is_sd) :])
        return replace(self.posterior.parameters(draws[:, self.head]), chains=self.kept.chains, effects=effects)

    def unmixed_effects(self) -> list[str]:
        """The limit is looser than other terms', since the largest of very many R-hats is high by chance."""
        rhat = np.delete(self.kept.rhat(), self.head).max()
        return [] if rhat < _RHAT_LIMIT else [f"a group effect's R-hat is {rhat:.3f}, not below {_RHAT_LIMIT}"]

    def _evaluate(self, standard: Floats) -> tuple[Floats, Floats]:
        states, values = self.standardised.evaluate(self.shape.points(standard.T))
        return states.T, values

    def _gradient(self, tiles: list[Tile], standard: Floats) -> Floats:
        return self.shape.pull_back(self.standardised.gradient(self.shape.points(standard.T), tiles)).T

    def _take(self, standardised: Standardised, shape: Arrow, standard: Floats) -> None:
        self.standardised, self.shape = standardised, shape
        self.points, self.values = self._evaluate(standard)
        self.gradient = partial(self._gradient, self.posterior.tiles)
        self._stand_at(standard)
        if not self.posterior.likelihood.free:
            quick = partial(self._gradient, self.posterior.single_tiles)
            if np.allclose(quick(standard) + standard, self.kicks, rtol=_TOLERANCE, atol=_TOLERANCE):
                self.gradient = quick

    def _warm_up(self) -> None:
        standardised, mode, sds = rough_mode(self.posterior)
        self._take(
            standardised, Arrow.diagonal(mode, sds, self.head), self.rng.uniform(-1, 1, (self.chains, len(mode)))
        )
        self.step_size = 0.3
        for number, window in enumerate(_WINDOWS, 1):
            settled = self._refit(self._window(window))
            if settled and number >= _FEWEST_WINDOWS:
                break
        self._finish_warm_up()

    def _window(self, steps: int) -> Floats:
        """States (draw, dimension) from its last three quarters, as many as memory allows."""
        stride = math.ceil(steps * self.points.size / _STORED_NUMBERS)
        before, states = self.values, []
        for step, _ in enumerate(self._adapt_step(steps)):
            if step >= steps // 4 and (steps - 1 - step) % stride == 0:
                states.append(self.points)
        # A chain that began on a steep wall may never move. It is given another's place.
        moving = np.flatnonzero(self.values != before)
        if len(moving):
            source = np.where(self.values != before, np.arange(self.chains), np.resize(moving, self.chains))
            self.points = self.points[source]
            states = [state[source] for state in states]
        return np.concatenate(states or [self.points])

    def _refit(self, states: Floats) -> bool:
        """Returns whether the draws lie where the coordinates before them said."""
        earlier = self.shape.standard(self._coordinates(self.standardised, states))[self.head]
        averaged = max(_AVERAGED_CELLS // len(self.posterior.likelihood.z), self.chains)
        some = np.sort(self.rng.permutation(len(states))[:averaged])
        standardised = Standardised.near(self.posterior, np.ascontiguousarray(states[some].T))
        shape = Arrow.fitted(self._coordinates(standardised, states), self.head)
        self._take(standardised, shape, shape.standard(standardised.coordinates(self.points.T)).T)
        shift, ratio = np.abs(earlier.mean(axis=1)).max(), np.exp(np.abs(np.log(earlier.std(axis=1))).max())
        return bool(shift < _SETTLED_SHIFT and ratio < _SETTLED_RATIO)

    def _coordinates(self, standardised: Standardised, states: Floats) -> Floats:
        pieces = np.array_split(states, math.ceil(len(states) / (4 * self.chains)))
        return np.hstack([standardised.coordinates(np.ascontiguousarray(piece.T)) for piece in pieces])
