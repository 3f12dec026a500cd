"""Hamiltonian Monte Carlo over coefficients, group effects and their sds together. docs/sampling.md describes it.

Three maps lead from the sampler's coordinates to the model's: a `Bend`, the linear `Arrow`, and `Standardised`. Warm-up
refits them all. They take a column for each chain, where the kernel has a row.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bothways.arrays import Floats
from bothways.inference.group_draws import unmixed
from bothways.model.group_coordinates import RoughMode, Standardised, rough_mode
from bothways.model.group_posterior import GroupPosterior, Tile
from bothways.model.parameters import Parameters
from bothways.numerics.arrow import Arrow, Bend
from bothways.numerics.hmc import HamiltonianChains
from bothways.numerics.thinning import ThinnedDraws

_WINDOWS = (8, 12, 20, 40, 60, 100, 160)
_FEWEST_WINDOWS = 4
_FIRST_STEP = 0.3
_MOST_HALVINGS = 10
_ALLOWED_FALL = 20  # in log density, at a start; and one more for each dimension, twice a normal draw's fall
_MOST_GRADIENTS = 10_000  # in warm-up, which mostly takes a fifth of that
_SETTLED_SHIFT, _SETTLED_RATIO = 0.5, 1.5  # of means in sds, and of sds, between one window and the next
_STORED_NUMBERS = 10_000_000
_AVERAGED_CELLS = 1_000_000  # rows times draws
_TOLERANCE = 0.01  # of a gradient, in standard errors
_LEAST_SHARE = 1e-3  # of the posterior, for a second mode to matter


class GroupKernel(HamiltonianChains):
    """Its states are the spreads and then the likelihood's point. It keeps some draws of the effects itself."""

    name = "Hamiltonian Monte Carlo over the group effects"
    squared_error = 0.2  # with many effects, the errors add up from many small ones

    def __init__(
        self, posterior: GroupPosterior, starts: Sequence[Floats], chains: int, rng: np.random.Generator
    ) -> None:
        """A mode is sought from each of the `starts`, which are points of the likelihood. Chains begin at the best."""
        self.posterior, self.chains, self.rng = posterior, chains, rng
        count, point = len(posterior.is_sd), posterior.layout.point
        self.head = np.r_[:count, count + point.start : count + point.stop]
        self.dimension = len(self.head)
        self.divergences, self.accepted = 0, []
        with np.errstate(all="ignore"):
            modes = [rough_mode(posterior, start) for start in starts]
            best = max(modes, key=lambda mode: mode.log_mass)
            self._warm_up(best)
        least = best.log_mass + math.log(_LEAST_SHARE)
        self.rivals = [mode.state[self.head] for mode in modes if mode is not best and mode.log_mass > least]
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
        return unmixed(np.delete(self.kept.rhat(), self.head))

    def missed_modes(self, draws: Floats) -> list[str]:
        """`draws` are all its states, (draw, dimension)."""
        count = len(self.posterior.is_sd)
        least, greatest = draws[:, count:].min(axis=0), draws[:, count:].max(axis=0)
        room = greatest - least  # a rough mode can lie somewhat outside the draws that belong to it
        if any(np.any(np.abs(rival[count:] - (least + greatest) / 2) > room) for rival in self.rivals):
            return ["the prior and the data conflict, which gives a second mode that no chain reached"]
        return []

    def _evaluate(self, standard: Floats) -> tuple[Floats, Floats]:
        bent, slopes, _ = self.bend.bent(np.ascontiguousarray(standard.T))
        states, values = self.standardised.evaluate(self.shape.points(bent))
        return states.T, values + np.log(slopes).sum(axis=0)

    def _gradient(self, tiles: list[Tile], standard: Floats) -> Floats:
        bent, slopes, curvatures = self.bend.bent(np.ascontiguousarray(standard.T))
        in_bent = self.shape.pull_back(self.standardised.gradient(self.shape.points(bent), tiles))
        return (in_bent * slopes + curvatures / slopes).T

    def _take(self, standardised: Standardised, shape: Arrow, bend: Bend, standard: Floats) -> None:
        self.standardised, self.shape, self.bend = standardised, shape, bend
        self.points, self.values = self._evaluate(standard)
        self.gradient = partial(self._gradient, self.posterior.tiles)
        self._stand_at(standard)
        quick = partial(self._gradient, self.posterior.single_tiles)
        if np.allclose(quick(standard) + standard, self.kicks, rtol=_TOLERANCE, atol=_TOLERANCE):
            self.gradient = quick

    def _warm_up(self, mode: RoughMode) -> None:
        starts = _off_walls(mode, self.rng.uniform(-1, 1, (self.chains, len(mode.centre))))
        self._take(mode.standardised, Arrow.diagonal(mode.centre, mode.sds, self.head), Bend(np.zeros(1)), starts)
        self.step_size = _FIRST_STEP
        for number, window in enumerate(_WINDOWS, 1):
            if number < _FEWEST_WINDOWS:  # a step falls at once to suit a chain on a wall, and recovers only slowly
                self.step_size = max(self.step_size, _FIRST_STEP)
            elif number > _FEWEST_WINDOWS and self.gradients + window * self.gradients_per_step > _MOST_GRADIENTS:
                break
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
        coordinates = self._coordinates(standardised, states)
        shape = Arrow.fitted(coordinates, self.head)
        bend = Bend.fitted(shape.standard(coordinates))
        self._take(standardised, shape, bend, bend.standard(shape.standard(standardised.coordinates(self.points.T))).T)
        shift, ratio = np.abs(earlier.mean(axis=1)).max(), np.exp(np.abs(np.log(earlier.std(axis=1))).max())
        return bool(shift < _SETTLED_SHIFT and ratio < _SETTLED_RATIO)

    def _coordinates(self, standardised: Standardised, states: Floats) -> Floats:
        pieces = np.array_split(states, math.ceil(len(states) / (4 * self.chains)))
        return np.hstack([standardised.coordinates(np.ascontiguousarray(piece.T)) for piece in pieces])


def _off_walls(mode: RoughMode, starts: Floats) -> Floats:
    """Under separation the density is flat on one side of the mode and plunges on the other, despite its sds."""

    def values(standard: Floats) -> Floats:
        return mode.standardised.evaluate(np.ascontiguousarray((mode.centre + mode.sds * standard).T))[1]

    least = values(0 * starts[:1])[0] - _ALLOWED_FALL - len(mode.centre)
    for _ in range(_MOST_HALVINGS):
        if not (is_low := values(starts) < least).any():
            break
        starts = np.where(is_low[:, None], starts / 2, starts)
    return starts
