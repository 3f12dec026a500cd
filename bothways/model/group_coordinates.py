"""A posterior with group terms in coordinates that suit a sampler: t for the sds, and the `StandIn`'s z for the rest.

Arrays have a column for each chain.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from bothways import progress
from bothways.arrays import NUMERICAL_ERRORS, Floats, Mask
from bothways.model.group_posterior import GroupPosterior, Tile
from bothways.model.stand_in import Quadratic, StandIn

_MOST_NEWTON_STEPS, _MOST_HALVINGS = 30, 30
_FIRST_SD = 0.5  # times the prior's mean
_STEP = 1e-3
_SETTLED_DISTANCE = 5.0
_GREATEST_FALL = 2.0  # of the log density for each effect moved by an sd: 1/2 if the stand-in is good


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
    def near(cls, posterior: GroupPosterior, states: Floats, apart: bool = False) -> "Standardised":
        spreads, latent = np.split(states, [len(posterior.is_sd)])
        scale = SpreadScale.around(posterior.is_sd, spreads)
        typical = spreads.mean(axis=1, keepdims=True)
        typical[posterior.is_sd] = scale.log_sizes
        return cls(posterior, StandIn(posterior, Quadratic.near(posterior, latent, apart), typical), scale)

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


class RoughMode(NamedTuple):
    standardised: Standardised
    centre: Floats
    sds: Floats
    """Both are in its coordinates."""
    state: Floats
    log_mass: float
    """Of the posterior around it, up to a constant."""

    @property
    def distance(self) -> float:
        """From where its own stand-in would put it, in sds."""
        return float(np.nan_to_num(np.abs(self.centre).max(), nan=np.inf))


def rough_mode(posterior: GroupPosterior, start: Floats) -> RoughMode:
    """At their mode the effects of small groups fit the rows too well, which can drive a family's scale to zero. The
    search is then repeated with each effect moved one sd either way, as the EM algorithm would have it. And far from
    the mode, joint steps in the effects and the family's parameters can go astray, so the last resort parts them.
    """
    if not posterior.likelihood.free:
        return _search(posterior, start)
    found: list[RoughMode] = []
    for scatters, apart in ((False, False), (True, False), (False, True)):
        with suppress(*NUMERICAL_ERRORS):
            found.append(_search(posterior, start, scatters, apart))
        if found and found[-1].distance < _SETTLED_DISTANCE:
            break
    if not found:
        raise FloatingPointError("no mode was found")
    return min(found, key=lambda mode: mode.distance)


def _search(posterior: GroupPosterior, start: Floats, scatters: bool = False, apart: bool = False) -> RoughMode:
    """Newton steps in the effects and in their sds by turns, from a point of the likelihood.

    With z at zero the density in t is nearly the marginal one, which has a mode even where the joint density has none.
    """
    count, layout = len(posterior.is_sd), posterior.layout
    state = np.zeros((count + layout.size, 1))
    state[:count][posterior.is_sd] = math.log(_FIRST_SD)
    state[count:][layout.point, 0] = start
    around = state
    for iteration in range(_MOST_NEWTON_STEPS):
        progress.report("Newton step", iteration + 1)
        found = Standardised.near(posterior, around, apart)
        at = found.coordinates(state)
        scatter = _scatter(found, at) if scatters else 0.0
        step = -at
        step[:count] = 0
        at, gain = _climb(found, at, step, scatter)
        sds = np.ones(len(at))
        slopes = found.gradient(at + _STEP * np.eye(len(at), count + 1, 1), posterior.tiles)[:count]
        curvatures, axes = np.linalg.eigh((slopes[:, :1] - slopes[:, 1:]) / _STEP)
        covariance = axes / np.maximum(np.abs(curvatures), 1) @ axes.T
        sds[:count] = np.sqrt(np.diag(covariance))
        step = np.zeros(at.shape)
        step[:count] = np.clip(covariance @ slopes[:, :1], -1, 1)
        at, further_gain = _climb(found, at, step)
        state, value = found.evaluate(at)
        around = found.evaluate(at + _scatter(found, at))[0] if scatters else state
        if gain + further_gain < 1:
            break
    log_volume = np.log(np.diag(found.stand_in.factor)).sum()
    return RoughMode(found, at[:, 0], sds, state[:, 0], float(value[0] + log_volume))


def _scatter(found: Standardised, at: Floats) -> Floats | float:
    """Shifts of z to average over; none where the stand-in is too poor to bear them."""
    posterior = found.posterior
    signs = np.random.default_rng(0).choice([-1.0, 1.0], posterior.layout.size)
    signs[posterior.layout.point] = 0
    scatter = np.outer(np.r_[np.zeros(len(posterior.is_sd)), signs], [1, -1])
    fall = found.evaluate(at)[1][0] - found.evaluate(at + scatter)[1].mean()
    return scatter if fall < _GREATEST_FALL * len(signs) else 0.0


def _climb(found: Standardised, at: Floats, step: Floats, scatter: Floats | float = 0.0) -> tuple[Floats, float]:
    """Halves the step until it gains. Returns where it ends, and the gain."""
    value = found.evaluate(at + scatter)[1].mean()
    for _ in range(_MOST_HALVINGS):
        gain = found.evaluate(at + step + scatter)[1].mean() - value
        if gain >= 0:
            return at + step, float(gain)
        step = step / 2
    return at, 0.0
