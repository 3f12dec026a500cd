"""The joint density of the rows and the group effects, and its mode in the effects.

A level's effects are F u, with u standard normal. A point holds the likelihood's coordinates, and then one for each
free entry of the lower triangular F. The entry is a multiple of its sinh, which needs no bound at zero and is free of
scale when large.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bothways.arrays import NUMERICAL_ERRORS, Floats
from bothways.design.design import Design
from bothways.families import Family
from bothways.model import groups
from bothways.model.grouped import GroupColumns
from bothways.model.likelihood import Likelihood
from bothways.model.marginal.system import Curvature, EffectSystem
from bothways.model.parameters import Parameters

STEP = 1e-4
"""In a parameter's linear predictor, for differences."""
_UNIT = 0.2
_FIRST_SD = 0.7
_DECREMENT = 1e-13
_QUADRATIC = 1e-7  # a decrement below which rounding could hide a step's gain
_MOST_STEPS = 200
_MOST_HALVINGS = 60


class Entry(NamedTuple):
    """A free entry of one grouping's F."""

    grouping: int
    row: int
    column: int


def free_entries(design: Design) -> tuple[Entry, ...]:
    found = []
    for block in groups.blocks(design):
        for row, column in (block.effects.start + np.transpose(np.tril_indices(block.size))).tolist():
            found.append(Entry(block.grouping, row, column))
    return tuple(found)


class Modes(NamedTuple):
    """The most probable u at one point."""

    effects: Floats
    """In the order of the EffectSystem."""
    loadings: Floats
    """(loading, n): each row's columns times F."""
    eta: Floats
    """(1, n), with the effects."""
    log_density: float
    curvature: Curvature
    weights: Floats
    """(n,): the W in `curvature`."""


@dataclass(frozen=True)
class Integrand:
    likelihood: Likelihood
    groupings: tuple[GroupColumns, ...]
    entries: tuple[Entry, ...]

    @cached_property
    def system(self) -> EffectSystem:
        return EffectSystem(self.groupings)

    # Coordinates

    @property
    def dimension(self) -> int:
        return self.likelihood.dimension + len(self.entries)

    @property
    def variances(self) -> slice:
        """Where the entries of F lie in a point."""
        return slice(self.likelihood.dimension, self.dimension)

    def start(self, without_groups: Floats) -> Floats:
        diagonal = np.array([entry.row == entry.column for entry in self.entries])
        return np.r_[without_groups, np.arcsinh(_FIRST_SD / _UNIT) * diagonal]

    def entry_values(self, points: Floats) -> Floats:
        """They are also their own second derivatives."""
        return _UNIT * self.likelihood.unit * np.sinh(points[..., self.variances])

    def entry_slopes(self, point: Floats) -> Floats:
        return _UNIT * self.likelihood.unit * np.cosh(point[self.variances])

    def factors(self, points: Floats) -> tuple[Floats, ...]:
        """Each grouping's F, (..., p, p)."""
        factors = tuple(np.zeros((*points.shape[:-1], grouping.size, grouping.size)) for grouping in self.groupings)
        values = self.entry_values(points)
        for index, entry in enumerate(self.entries):
            factors[entry.grouping][..., entry.row, entry.column] = values[..., index]
        return factors

    def parameters(self, points: Floats) -> Parameters:
        own = self.likelihood.parameters(points[:, : self.likelihood.dimension])
        return replace(own, factors=self.factors(points))

    def effects(self, point: Floats, standard: Floats) -> tuple[Floats, ...]:
        """Each grouping's F u, (levels, p)."""
        pairs = zip(self.system.places, self.factors(point), strict=True)
        return tuple(standard[places] @ factor.T for places, factor in pairs)

    def determines_covariance(self, index: int) -> bool:
        """Whether each covariance of a grouping's effects gives the rows another one. It does not if, say, an
        indicator that is constant within each level has a slope.
        """
        grouping = self.groupings[index]
        grams = grouping.sums(grouping.columns[:, None] * grouping.columns).transpose(2, 0, 1)
        axes = np.eye(grouping.size)
        units = [np.outer(axes[entry.row], axes[entry.column]) for entry in self.entries if entry.grouping == index]
        changes = np.array([(unit + unit.T) @ grams for unit in units])
        overlaps = np.tensordot(changes, changes.mT, ([1, 2, 3], [1, 2, 3]))
        return bool(np.linalg.matrix_rank(overlaps, rtol=1e-10) == len(units))

    # The rows

    def family_at(self, point: Floats, rows: slice = slice(None)) -> Family:
        return self.likelihood.family_at(point[: self.likelihood.dimension], rows)

    def nudged_families(self, point: Floats, rows: slice = slice(None)) -> Iterator[tuple[Family, Family]]:
        """For each of the family's parameters: with its linear predictor a STEP lower, and a STEP higher."""
        for nudge in self._nudges:
            yield self.family_at(point - nudge, rows), self.family_at(point + nudge, rows)

    @cached_property
    def _nudges(self) -> Floats:
        nudges = np.zeros((len(self.likelihood.free), self.dimension))
        for nudge, span, columns in zip(nudges, self.likelihood.spans, self.likelihood.free, strict=True):
            nudge[span] = np.linalg.lstsq(columns, np.full(len(columns), STEP))[0]
        return nudges

    def parameter_columns(self, rows: slice = slice(None)) -> list[Floats]:
        """Each (rows, q), of a parameter's linear predictor."""
        count = len(self.likelihood.z)
        return [np.broadcast_to(own, (count, own.shape[1]))[rows] for own in self.likelihood.free]

    # The mode

    def modes(self, point: Floats, near: Modes | None = None) -> Modes:
        """`near` may be those of a wild trial point, from which there is no way back."""
        if near is not None:
            with suppress(*NUMERICAL_ERRORS):
                return self._modes(point, near)
        return self._modes(point, None)

    def _modes(self, point: Floats, near: Modes | None) -> Modes:
        """By Newton's method. A curvature is kept, even that of `near`, for as long as it serves nearly as well."""
        likelihood, system, family = self.likelihood, self.system, self.family_at(point)
        pairs = zip(self.factors(point), self.groupings, strict=True)
        loadings = np.concatenate([factor.T @ grouping.columns for factor, grouping in pairs])
        fixed = likelihood.eta(point[: likelihood.dimension])
        effects = np.zeros(system.size) if near is None else near.effects
        eta = fixed + system.shift(loadings, effects)
        heights = self._heights(family, eta, effects)
        curvature = self._curvature(family, loadings, eta)[0] if near is None else near.curvature
        earlier = np.inf
        for _ in range(_MOST_STEPS):
            slope = system.gather(loadings, likelihood.weights * family.score(likelihood.y, eta)[0]) - effects
            step = curvature.solve(slope)
            if slope @ step > min(earlier / 30, max(system.size / 10, 1.0)) and slope @ step > _DECREMENT:
                curvature = self._curvature(family, loadings, eta)[0]
                step = curvature.solve(slope)
            decrement = float(slope @ step)
            if not np.isfinite(decrement):
                break
            if decrement < _QUADRATIC:
                effects = effects + step
                eta = fixed + system.shift(loadings, effects)
            else:
                effects, eta, heights = self._climbed(family, fixed, loadings, effects, step, heights)
            if decrement < _DECREMENT or _QUADRATIC > decrement >= earlier:  # only rounding is left
                log_density = float(self._heights(family, eta, effects).sum())
                return Modes(effects, loadings, eta, log_density, *self._curvature(family, loadings, eta))
            earlier = decrement
        raise FloatingPointError("the group effects have no mode")

    def _curvature(self, family: Family, loadings: Floats, eta: Floats) -> tuple[Curvature, Floats]:
        """Away from the mode, rows whose log density is convex may have to be left out."""
        weights = self.likelihood.weights * family.curvature(self.likelihood.y, eta)[0, 0]
        try:
            return self.system.curvature(loadings, weights), weights
        except np.linalg.LinAlgError:
            weights = np.maximum(weights, 0)
            return self.system.curvature(loadings, weights), weights

    def _heights(self, family: Family, eta: Floats, effects: Floats) -> Floats:
        """The log density, in parts that can be climbed apart: each level's if there is one grouping."""
        system = self.system
        rows = self.likelihood.weights * family.log_density(self.likelihood.y, eta)
        if system.blocks:
            return np.array([rows.sum() - effects @ effects / 2])
        return np.bincount(system.codes, rows, system.levels) - np.sum(effects.reshape(-1, system.p) ** 2, axis=1) / 2

    def _climbed(
        self, family: Family, fixed: Floats, loadings: Floats, effects: Floats, step: Floats, heights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The effects, eta and heights after the step, which is halved for each part that it would lower."""
        parts = step.reshape(len(heights), -1).copy()
        least = heights - 1e-12 * np.abs(heights) - _QUADRATIC
        for _ in range(_MOST_HALVINGS):
            moved = effects + parts.ravel()
            eta = fixed + self.system.shift(loadings, moved)
            reached = self._heights(family, eta, moved)
            fell = ~(reached >= least)
            if not fell.any():
                return moved, eta, reached
            parts[fell] /= 2
        raise FloatingPointError("the group effects have no mode")
