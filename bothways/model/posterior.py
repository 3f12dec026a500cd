"""A likelihood times a prior, and its mode."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import poch

from bothways.arrays import Floats, inverse_triangle, triangle
from bothways.model.columns import SparseColumns
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.priors import NormalPrior
from bothways.numerics.optimise import maximise, positive_root
from bothways.numerics.quasi_newton import climbed
from bothways.numerics.target import Ellipsoid, safe_log_density
from bothways.products import product

_DECREMENT = 1e-12
_DECREMENT_WITH_PARAMETERS = 1e-9  # gamma functions leave more rounding in their scores
_LONGEST_STEP = 2.0  # in a log parameter
_COSTLY_CURVATURE = 128  # coefficients


class LogPrior(Protocol):
    """All that the mode finder and the samplers need of a prior, in the likelihood's coordinates."""

    def log_density(self, points: Floats) -> Floats:
        """Less `log_constant`."""

    def gradient(self, points: Floats) -> Floats: ...

    def curvature_rows(self, point: Floats) -> Floats:
        """R such that R'R is the negative Hessian, or a stand-in for it."""

    def standardised(self, shape: Ellipsoid) -> Self:
        """In the coordinates in which the shape is a unit sphere."""

    @property
    def log_constant(self) -> float: ...


@dataclass(frozen=True)
class Normal:
    """The log density is -|root point - target|^2 / 2. It is flat along any direction that `root` ignores."""

    root: Floats
    target: Floats

    @classmethod
    def on_coefficients(cls, likelihood: Likelihood, root: Floats, mean: Floats) -> "Normal":
        """From a prior on the working coefficients."""
        return cls(root @ likelihood.to_working, root @ (mean - likelihood.working(np.zeros(likelihood.dimension))))

    def log_density(self, points: Floats) -> Floats:
        return -0.5 * np.sum((product(self.root, points.T).T - self.target) ** 2, axis=1)

    def gradient(self, points: Floats) -> Floats:
        precision, at_zero = self._quadratic
        return at_zero - points @ precision

    def curvature_rows(self, point: Floats) -> Floats:
        return self.root

    def standardised(self, shape: Ellipsoid) -> "Normal":
        return Normal(self.root @ shape.factor, self.target - self.root @ shape.centre)

    @property
    def log_constant(self) -> float:
        return float(np.linalg.slogdet(self.root)[1] - len(self.root) * np.log(2 * np.pi) / 2)

    @cached_property
    def _quadratic(self) -> tuple[Floats, Floats]:
        return self.root.T @ self.root, self.target @ self.root


@dataclass(frozen=True)
class Student:
    """Each entry of root point - target is an independent standard t, or a normal where its `dfs` is infinite."""

    root: Floats
    target: Floats
    dfs: Floats

    def log_density(self, points: Floats) -> Floats:
        squares = (points @ self.root.T - self.target) ** 2
        heavy = np.isfinite(self.dfs)
        tails = np.log1p(squares[:, heavy] / self.dfs[heavy]) @ (self.dfs[heavy] + 1)
        return -(tails + squares[:, ~heavy].sum(axis=1)) / 2

    def gradient(self, points: Floats) -> Floats:
        gaps = points @ self.root.T - self.target
        return -(gaps * self._precisions(gaps)) @ self.root

    def curvature_rows(self, point: Floats) -> Floats:
        """Those of the normal that touches it from below, since the density itself is not log-concave."""
        return self.root * np.sqrt(self._precisions(self.root @ point - self.target))[:, None]

    def standardised(self, shape: Ellipsoid) -> "Student":
        return Student(self.root @ shape.factor, self.target - self.root @ shape.centre, self.dfs)

    @property
    def log_constant(self) -> float:
        halves = self.dfs[np.isfinite(self.dfs)] / 2
        return Normal(self.root, self.target).log_constant + float(np.sum(np.log(poch(halves, 0.5) / halves**0.5)))

    def _precisions(self, gaps: Floats) -> Floats:
        return (1 + 1 / self.dfs) / (1 + gaps**2 / self.dfs)


def log_prior(prior: NormalPrior, rows: Normal) -> LogPrior:
    """`rows` has the prior's rows in a sampler's coordinates, and after them any of other parameters' priors."""
    if not prior.used.dfs:
        return rows
    return Student(rows.root, rows.target, np.r_[prior.dfs, np.full(len(rows.root) - len(prior.root), np.inf)])


def normal_rows(model: Model, likelihood: Likelihood) -> Normal:
    """Of the model's prior, and then of the family's own on its parameters, which must be free."""
    prior = model.normal_prior
    coefficients = Normal.on_coefficients(likelihood, prior.root, prior.mean)
    others = list(model.parameter_priors())
    rows = block_diag(np.zeros((0, 0)), *(root for root, _ in others)) @ likelihood.parameter_basis
    target = np.concatenate([coefficients.target, *(root @ mean for root, mean in others)])
    return Normal(np.r_[coefficients.root, rows], target)


@dataclass(frozen=True)
class Posterior:
    likelihood: Likelihood
    prior: LogPrior

    @classmethod
    def flat(cls, likelihood: Likelihood) -> "Posterior":
        return cls(likelihood, Normal(np.zeros((0, likelihood.dimension)), np.zeros(0)))

    @classmethod
    def of(cls, model: Model, likelihood: Likelihood) -> "Posterior":
        """Under the model's prior, and the family's own on its parameters, which must be free."""
        return cls(likelihood, log_prior(model.normal_prior, normal_rows(model, likelihood)))

    def log_density(self, points: Floats) -> Floats:
        return self.likelihood.log_density(points) + self.prior.log_density(points)

    def gradient(self, points: Floats) -> Floats:
        return self.likelihood.gradient(points) + self.prior.gradient(points)

    @property
    def cells(self) -> int:
        """The work that one point takes."""
        return len(self.likelihood.z) * self.likelihood.predictors

    def log_constant(self, model: Model) -> float:
        """What `log_density` lacks of the joint density of data and parameters."""
        likelihood = self.likelihood
        constants = likelihood.family.constant(likelihood.y, model.design.vector("trials", 1.0))
        return float(likelihood.weights @ constants + self.prior.log_constant)


@dataclass(frozen=True)
class Mode:
    point: Floats
    factor: Floats
    """Upper triangular; factor factor' is the inverse curvature."""
    converged: bool
    settled: bool
    """Whether the fitted values have stopped moving too. Under separation they never do."""
    runaway: dict[str, int]
    """The family's parameters that ran off, to infinity (1) or to zero (-1)."""


def find_mode(posterior: Posterior, guess: Floats | None = None) -> Mode:
    """A guess may leave out the free parameters."""
    likelihood = posterior.likelihood
    starts = [likelihood.start()]
    if guess is not None:
        starts.append(np.r_[guess, starts[0][len(guess) :]])
    regular = True

    def curvature_root(point: Floats) -> Floats:
        nonlocal regular
        prior_rows = posterior.prior.curvature_rows(point)
        information = likelihood.information(point)
        if likelihood.free:  # the likelihood alone may be convex where the posterior is not
            information, prior_rows = information + prior_rows.T @ prior_rows, prior_rows[:0]
        root, regular = positive_root(information)
        return triangle(root, prior_rows) if len(prior_rows) else root

    def allowed_step(point: Floats, step: Floats) -> Floats | None:
        if runaway_parameters(likelihood, point):
            return None
        longest = max((np.abs(change).max() for change in likelihood.log_parameters(step)), default=0.0)
        return step * (_LONGEST_STEP / max(longest, _LONGEST_STEP))

    tolerance = (_DECREMENT_WITH_PARAMETERS if likelihood.free else _DECREMENT) * min(likelihood.weights.min(), 1.0)
    start = starts[safe_log_density(posterior, np.array(starts)).argmax()]
    is_sparse = isinstance(likelihood.columns, SparseColumns)
    if likelihood.mean_dimension >= _COSTLY_CURVATURE and not is_sparse:
        start = _nearer(posterior, start, tolerance)
    found = maximise(posterior, curvature_root, start, tolerance, allowed_step)
    runaway = runaway_parameters(likelihood, found.point)
    if is_sparse and not (found.converged or runaway):  # huge counts under separation need the last digits
        return find_mode(replace(posterior, likelihood=replace(likelihood, factored=None)), guess)
    movement = np.abs(likelihood.eta(found.last_step) - likelihood.offset).max() / likelihood.unit
    settled = found.converged and regular and bool(movement < 1e-3)
    return Mode(found.point, found.factor, found.converged, settled, runaway)


def _nearer(posterior: Posterior, start: Floats, tolerance: float) -> Floats:
    """Without the information, which costs as much as a dozen gradients. As z is orthogonal, it is roughly a sphere."""
    likelihood = posterior.likelihood
    if likelihood.free:
        return start
    with np.errstate(all="ignore"):
        size = np.diag(likelihood.family.information(likelihood.eta(start)) @ likelihood.weights).mean()
        size *= likelihood.unit**2
        prior_rows = posterior.prior.curvature_rows(start)
        if not 0 < size < np.inf:
            return start
        factor = inverse_triangle(positive_root(size * np.eye(len(start)) + prior_rows.T @ prior_rows)[0])
        points = np.array([start, climbed(posterior, start, factor @ factor.T, tolerance / 10)])
    return np.asarray(points[safe_log_density(posterior, points).argmax()])


def flat_mode(model: Model, likelihood: Likelihood) -> Mode:
    """Of `Likelihood.of(model)`, from which most fits start."""
    return model.design.once("flat mode", lambda: find_mode(Posterior.flat(likelihood)))


def runaway_parameters(likelihood: Likelihood, point: Floats) -> dict[str, int]:
    found = {}
    for index, logs in enumerate(likelihood.log_parameters(point)):
        least, _, greatest = np.log(likelihood.search_ranges[index])
        if logs.max() > greatest or logs.min() < least:
            found[likelihood.family.parameters[index].name] = 1 if logs.max() > greatest else -1
    return found
