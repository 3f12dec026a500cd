"""The search for the maximum of a linear mixed model's likelihood: Fisher's scoring, then Newton's method."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bothways import progress
from bothways.arrays import Floats, Mask, inverse_triangle
from bothways.model import groups
from bothways.model.integrated import in_chunks, profiled_deviance
from bothways.model.mixed import MixedSystem, Mixture
from bothways.model.mixed_derivatives import Derivatives
from bothways.numerics.optimise import Minimum, minimise_from

UNIT = 0.1
_STEP = 1e-4
_STARTS = (2.5, 1.0, 4.5)
_MOST_SCORING_STEPS = 15
_LEAST_RATIO = 0.01  # by which one step may multiply a variance
_NEAR_ZERO, _HELD = 0.02, 1e-9
_COSTLY = 50_000  # cells
_FEW_ROWS = 10  # for each parameter
_SAME_PATH = 0.1
_CLOSE, _SETTLED = 0.05, 1e-5


class Stencil(NamedTuple):
    """At a point, then a step ahead and a step behind in each parameter."""

    points: Floats
    values: Floats
    gradients: Floats
    misfits: Floats
    factors: list[Floats]
    """Of the covariance of the coefficients' coordinates, over sigma^2."""


@dataclass
class Problem:
    """Half the profiled deviance. Lambda's entries are 0.1 sinh(x): unbounded at zero, and free of scale when large."""

    system: MixedSystem
    restricted: bool
    _last: dict[bytes, Stencil] = field(default_factory=dict)

    def __post_init__(self) -> None:
        coordinates = self.system.coordinates
        self.design = design = coordinates.model.design
        self.df = design.n - (coordinates.size if self.restricted else 0)
        """By which the misfit is divided for sigma^2."""
        self.unit = UNIT * np.sqrt(design.n / coordinates.model.reduction.total_weight)
        self.blocks = list(groups.blocks(design))
        self.places = []
        """Each parameter's grouping, and its row and column of Lambda."""
        for block in self.blocks:
            entries = np.c_[np.diag_indices(block.size), np.tril_indices(block.size, -1)] + block.effects.start
            self.places += [(block.grouping, row, column) for row, column in entries.T.tolist()]
        alone = [block.parameters.start for block in self.blocks if block.size == 1]
        self.may_hold = np.isin(range(len(self.places)), alone) & (self.system.cells > _COSTLY)
        """The sds of lone effects, which scoring holds once near zero. In a small model Newton's way is surer."""

    def factors(self, points: Floats) -> list[Floats]:
        found = [np.zeros((len(points), p, p)) for _, p in self.system.shapes]
        for entries, (grouping, row, column) in zip(self.unit * np.sinh(points.T), self.places, strict=True):
            found[grouping][:, row, column] = entries
        return found

    def entries(self, matrices: list[Floats]) -> Floats:
        """From matrices shaped as the factors to (..., parameter)."""
        return np.stack([matrices[grouping][..., row, column] for grouping, row, column in self.places], axis=-1)

    def given(self, points: Floats) -> Mixture:
        return self.system.given(self.factors(points))

    def value(self, mixture: Mixture) -> Floats:
        return profiled_deviance(mixture, self.system.coordinates.size, self.design.n, self.restricted) / 2

    def around(self, point: Floats) -> Stencil:
        if point.tobytes() not in self._last:
            shifts, own = _STEP * np.eye(len(point)), slice(self.system.others, None)
            points, parts, factors = point + np.r_[0 * shifts[:1], shifts, -shifts], [], []
            for some in in_chunks(points, self.system.cells):
                mixture = self.given(some)
                gradients = self.entries(Derivatives(mixture, self.restricted).gradient()) * self.unit * np.cosh(some)
                parts.append((self.value(mixture), gradients / 2, mixture.block.misfit))
                factors += [inverse_triangle(lower[own, own].T) for lower in mixture.block.lower]
            values, gradients, misfits = map(np.concatenate, zip(*parts, strict=True))
            self._last = {point.tobytes(): Stencil(points, values, gradients, misfits, factors)}
        return self._last[point.tobytes()]

    def cancellation(self, point: Floats) -> float:
        """The misfit is a difference of numbers this many times as large, and its rounding grows likewise."""
        return float(self.system.products.xx[-1, -1] / self.around(point).misfits[0])

    def derivatives(self, point: Floats) -> tuple[float, Floats, Floats]:
        """The gradient is exact, and the Hessian is its central difference."""
        with np.errstate(all="ignore"):
            _, values, gradients, *_ = self.around(point)
        if not (np.isfinite(values).all() and np.isfinite(gradients).all()):
            return np.inf, np.zeros(len(point)), np.eye(len(point))
        hessian = differenced(gradients)
        return float(values[0]), gradients[0], (hessian + hessian.T) / 2


def differenced(values: Floats) -> Floats:
    """(parameter, ...): the slopes of what is known on a `Stencil`."""
    ahead, behind = np.split(values[1:], 2)
    return (ahead - behind) / (2 * _STEP)


def search(problem: Problem) -> Minimum:
    """The likelihood can have several maxima, so there are several starts. One that joins an earlier path is left."""
    visited: list[Floats] = []
    ends = []
    starts = [size * groups.scale_parameters(problem.design) for size in _STARTS]
    for start in starts:
        end = _approach(problem, start, visited)
        if end is None:
            continue
        is_held = end == _HELD
        if is_held.any():  # zero is always stationary, so only the curvature tells whether to leave it
            end = np.where(is_held & (np.diag(problem.derivatives(end)[2]) < 0), _NEAR_ZERO, end)
        ends.append(end)
    if problem.design.n <= _FEW_ROWS * len(problem.places):  # scoring's long steps can then pass over the best maximum
        ends += starts
    return minimise_from(problem.derivatives, np.array(ends))


def _approach(problem: Problem, point: Floats, visited: list[Floats]) -> Floats | None:
    """Scoring, until it settles, fails to gain or nears a singular fit. It adds its path to `visited`."""
    earlier = np.array(visited)
    is_free_scale = (groups.scale_parameters(problem.design) > 0) & ~problem.may_hold
    best, least = point, np.inf
    close: list[tuple[Floats, Floats]] = []
    for _ in range(_MOST_SCORING_STEPS):
        progress.report("optimiser step", len(visited) + 1)
        with np.errstate(all="ignore"):
            mixture = problem.given(point[None])
            value = problem.value(mixture)[0]
            if not value < least + 1e-6:
                break
            best, least = point, value
            visited.append(point)
            try:
                point = _scored(problem, Derivatives(mixture, problem.restricted), point == _HELD)
            except np.linalg.LinAlgError:
                break
        point = np.where(problem.may_hold & (point < _NEAR_ZERO), _HELD, point)
        step = point - best
        if not np.isfinite(step).all():
            break
        if len(earlier) and np.abs(earlier - point).max(axis=1).min() < _SAME_PATH:
            return None
        if np.all(point == _HELD) or np.any(point[is_free_scale] < _NEAR_ZERO):
            return point
        if np.abs(step).max() < _CLOSE:
            close = [*close[-len(point) :], (point, step)] if np.all((point == _HELD) == (best == _HELD)) else []
            point = _extrapolated(close) if close else point
        if np.abs(step).max() < _SETTLED:
            return point
    return best


def _extrapolated(history: list[tuple[Floats, Floats]]) -> Floats:
    """Anderson's acceleration, as scoring alone converges only linearly. `history` has steps and where they led."""
    ends, steps = map(np.array, zip(*history, strict=True))
    weights = np.linalg.lstsq((steps[:-1] - steps[-1]).T, steps[-1])[0]
    return ends[-1] - weights @ (ends[:-1] - ends[-1])


def _scored(problem: Problem, derivatives: Derivatives, is_held: Mask) -> Floats:
    """One step of scoring in the covariances, to Lambda (I + Delta) Lambda'. For balanced data it is the only one.

    The gradient in Delta is T - v'v, where T is what v'v is expected to be. The average information (Gilmour, Thompson
    and Cullis, 1995) needs no traces, and is near the expected one even from afar once v is rescaled to have v'v = T.
    """
    factors = [factor[0] for factor in derivatives.mixture.factors]
    slopes = [factor.T @ gradient[0] / 2 for factor, gradient in zip(factors, derivatives.gradient(), strict=True)]
    effects = [own.copy() for own in derivatives.standard_effects]
    expected = [slope + own.T @ own for slope, own in zip(slopes, effects, strict=True)]
    for block in (block for block in problem.blocks if not is_held[block.parameters.start]):
        own, wanted = effects[block.grouping][:, block.effects], expected[block.grouping][block.effects, block.effects]
        own[:] = own @ _power(own.T @ own, -0.5) @ _power(wanted, 0.5)
    directions = [np.zeros((len(problem.places), *factor.shape)) for factor in factors]
    for index, (grouping, row, column) in enumerate(problem.places):
        directions[grouping][index, row, column] = directions[grouping][index, column, row] = 1
    gradient, traces = (np.sum([*map(np.tensordot, directions, each)], axis=0) for each in (slopes, expected))
    working = [own @ direction @ factor.T for own, direction, factor in zip(effects, directions, factors, strict=True)]
    information = derivatives.projected(working) - np.outer(traces, traces) / problem.df
    step = _newton_step(information, gradient, np.zeros(len(gradient)), ~is_held)
    if np.any(vanishes := problem.may_hold & (step < _LEAST_RATIO - 1)):  # the others must not count on more
        step = _newton_step(information, gradient, (_LEAST_RATIO - 1) * vanishes, ~is_held & ~vanishes)
    step[~vanishes] /= max(1 - traces @ step / problem.df, _LEAST_RATIO)  # sigma^2 moves too, and Lambda is relative
    for block in problem.blocks:
        span = block.effects
        sizes, axes = np.linalg.eigh(np.tensordot(step, directions[block.grouping], 1)[span, span])
        root = factors[block.grouping][span, span] @ axes * np.sqrt(np.maximum(1 + sizes, _LEAST_RATIO))
        factors[block.grouping][span, span] = np.linalg.cholesky(root @ root.T)
    return np.arcsinh(problem.entries(factors) / problem.unit)


def _newton_step(information: Floats, gradient: Floats, step: Floats, is_free: Mask) -> Floats:
    """The rest of `step` stays as given. It raises LinAlgError unless the information is positive definite."""
    whitener = np.linalg.inv(np.linalg.cholesky(information[is_free][:, is_free]))
    step[is_free] = -whitener.T @ whitener @ (gradient + information @ step)[is_free]
    return step


def _power(matrix: Floats, exponent: float) -> Floats:
    sizes, axes = np.linalg.eigh(matrix)
    return axes * sizes**exponent @ axes.T
