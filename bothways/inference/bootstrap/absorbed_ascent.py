"""The maxima of a generalised linear model with absorbed effects, under many draws' weights at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csc_array, csr_array

from bothways.arrays import Floats, Integers
from bothways.design.absorbed_newton import Point, maximise
from bothways.design.long_matrix import Long
from bothways.inference.bootstrap.weights import Units, level_sums
from bothways.model.model import Model
from bothways.reading.passes import row_blocks

_MOST_STEPS = 40
_LAST_GAIN = 1e-7  # a squared step, in standard errors
_LONGEST_STEP = 2.0  # in any row's linear predictor
_MOST_PAIRS = 5_000_000
_CHEAP_STEP, _ROW_OF_SWEEPS = 1e6, 150  # nanoseconds: several sweeps do what one joint step does
_RIDGE = 1e-10  # as each set of effects holds the constant

Derivatives = Callable[[slice], tuple[Floats, Floats]]
"""Some rows' weighted scores and curvatures, as (draw, row), at the present linear predictors."""


@dataclass(frozen=True)
class Ascent:
    """A draw that does not settle is left to the fit's own search."""

    model: Model
    units: Units
    best: Point
    columns: Long
    basis: Floats

    @cached_property
    def _stepper(self) -> "_Joint | _InTurn":
        sets = self.model.design.absorbed_codes()
        joint = _Joint(sorted(sets, key=lambda codes: -codes.max()), self.columns)
        return joint if joint.is_affordable else _InTurn(sets, self.columns)

    def solve(self, multipliers: Floats) -> Floats:
        design = self.model.design
        weights = multipliers[:, self.units.of_rows]
        weights *= design.vector("weights", 1.0)
        y = design.store.read("y")[None]
        moves, active = np.zeros((len(weights), self.columns.shape[1])), np.arange(len(weights))
        eta, own = np.tile(self.best.eta, (len(weights), 1)), weights
        for _ in range(_MOST_STEPS):
            move, gain = self._stepper.advance(eta, partial(self._derivatives, y, eta, own))
            moves[active] += move
            is_open = ~(gain < _LAST_GAIN)
            if not is_open.all():
                active, eta, own = active[is_open], eta[is_open], own[is_open]
            if not len(active):
                break
        for draw in active:
            found = maximise(design, weights[draw], self.best)
            change = found.point.coefficients - self.best.coefficients
            moves[draw] = np.linalg.lstsq(self.basis[1:], change[1:])[0] if found.converged else np.nan
        return moves

    def _derivatives(self, y: Floats, eta: Floats, weights: Floats, rows: slice) -> tuple[Floats, Floats]:
        family, eta, weights = self.model.family, eta[:, rows], weights[:, rows]
        at = np.tile(y[:, rows], len(eta)), eta.reshape(1, -1)
        score, curvature = family.score(*at)[0], np.maximum(family.curvature(*at)[0, 0], 1e-200)
        return score.reshape(eta.shape) * weights, curvature.reshape(eta.shape) * weights


@dataclass(frozen=True)
class _InTurn:
    """Newton steps in each set of effects and then the slopes. That is slow to settle if the sets are weakly linked."""

    sets: list[Integers]
    columns: Long

    def advance(self, eta: Floats, derivatives: Derivatives) -> tuple[Floats, Floats]:
        """Moves eta in place. Gives the slopes' move, and the squared length of the whole step."""
        (draws, count), width = eta.shape, self.columns.shape[1]
        gain = np.zeros(draws)
        for codes in self.sets:
            sums = level_sums(codes, codes.max() + 1, 2 * draws, lambda rows: np.vstack(derivatives(rows)).T)
            score, curvature = np.hsplit(sums, 2)
            step = np.clip(score / np.maximum(curvature, 1e-200), -1, 1)
            gain += np.sum(step * score, axis=0)
            for rows in row_blocks(count):
                eta[:, rows] += step.T.take(codes[rows], axis=1)
        information, slope = np.zeros((draws, width, width)), np.zeros((draws, width))
        for rows in row_blocks(count):
            (score, curvature), block = derivatives(rows), self.columns[rows]
            information += (block.T * curvature[:, None]) @ block
            slope += score @ block
        step = np.linalg.solve(information, slope[:, :, None])[:, :, 0]
        length = _add_at_most(eta, np.hstack([step @ self.columns[rows].T for rows in row_blocks(count)]))
        return length * step, gain + np.vecdot(step, step)


@dataclass(frozen=True)
class _Joint:
    """A Newton step in everything. The first set's information is diagonal, so its effects are eliminated."""

    sets: list[Integers]
    columns: Long

    @cached_property
    def _levels(self) -> int:
        return int(self.sets[0].max()) + 1

    @cached_property
    def _starts(self) -> Integers:
        """The rest is the slopes and then each further set. Where those sets begin, and where the last one ends."""
        return np.cumsum([self.columns.shape[1], *(codes.max() + 1 for codes in self.sets[1:])])

    @property
    def is_affordable(self) -> bool:
        (rows, width), size = self.columns.shape, float(self._starts[-1])
        pairs = rows * (width + len(self.sets)) ** 2
        cost = 0.4 * pairs + self._levels * size * (2 + 0.06 * size) + 0.1 * size**3
        return pairs <= _MOST_PAIRS and cost <= max(_CHEAP_STEP, _ROW_OF_SWEEPS * rows * len(self.sets))

    @cached_property
    def _maps(self) -> tuple[csr_array, csr_array, csc_array, csc_array]:
        """The first set's columns and the rest's; and from rows' curvatures to (first, rest) and (rest, rest)."""
        (rows, width), size, first = self.columns.shape, int(self._starts[-1]), self.sets[0][:, None].astype(np.int64)
        others = (start + codes for start, codes in zip(self._starts, self.sets[1:], strict=False))
        places = np.column_stack([np.tile(np.arange(width), (rows, 1)), *others])
        values = np.c_[self.columns[:], np.ones((rows, len(self.sets) - 1))]
        return (
            _by_row(np.ones((rows, 1)), first, self._levels),
            _by_row(values, places, size),
            _by_row(values, size * first + places, self._levels * size).T,
            _by_row(values[:, :, None] * values[:, None], size * places[:, :, None] + places[:, None], size**2).T,
        )

    def advance(self, eta: Floats, derivatives: Derivatives) -> tuple[Floats, Floats]:
        (first, rest, across, within), width = self._maps, self.columns.shape[1]
        draws, size = len(eta), rest.shape[1]
        score, curvature = (np.ascontiguousarray(own.T) for own in derivatives(slice(None)))
        root = np.sqrt(np.maximum(first.T @ curvature, 1e-200)).T
        own = (first.T @ score).T / root
        shared = np.divide((across @ curvature).T.reshape(draws, -1, size), root[:, :, None], order="C")
        information = (within @ curvature).T.reshape(draws, size, size)
        information = information * (1 + _RIDGE * np.eye(size)) + 1e-200 * np.eye(size) - shared.mT @ shared
        left = (rest.T @ score).T - (own[:, None] @ shared)[:, 0]
        step = np.linalg.solve(information, left[:, :, None])[:, :, 0]
        effects = (own - (shared @ step[:, :, None])[:, :, 0]) / root
        length = _add_at_most(eta, (first @ effects.T + rest @ step.T).T)
        slopes = step[:, :width]
        return length * slopes, np.vecdot(own, own) + np.abs(np.vecdot(step, left)) + np.vecdot(slopes, slopes)


def _by_row(values: Floats, places: Integers, width: int) -> csr_array:
    """Each row has equally many entries."""
    starts = values[0].size * np.arange(len(values) + 1)
    return csr_array((values.ravel(), places.ravel(), starts), (len(values), width))


def _add_at_most(eta: Floats, change: Floats) -> Floats:
    """In place. Gives the share (draw, 1) of the change that was made."""
    length = _LONGEST_STEP / np.maximum(np.abs(change).max(axis=1, keepdims=True), _LONGEST_STEP)
    eta += np.multiply(change, length, out=change)
    return length
