"""Gaussian models with a few variance parameters, given which the coefficients integrate out exactly."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import gammaln

from bothways.arrays import Floats, inverse_triangle, row_norms
from bothways.design.design import Block
from bothways.model.model import Model
from bothways.model.priors import mixtures
from bothways.numerics.collapsed import CollapsedKernel, FromData, GradientUnder
from bothways.numerics.driver import Chains
from bothways.numerics.gaussian_block import GaussianBlock
from bothways.numerics.independence import Run, sample_few
from bothways.numerics.optimise import minimise
from bothways.numerics.scaled_prior import ScaledPrior
from bothways.numerics.shrinkage import chains_for
from bothways.numerics.target import Ellipsoid

_CELLS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class Coordinates:
    """gamma = centre + basis theta. Orthonormal columns and least-squares residuals keep cross-products accurate."""

    model: Model
    centre: Floats
    """Less the reduction's origin."""
    basis: Floats
    prior_gram: Floats
    """The prior's quadratic form in (theta, -1)."""
    sigma: float
    """A rough value, for starting points."""

    @classmethod
    def of(cls, model: Model) -> "Coordinates":
        """With a prior, the columns are orthonormal under data and prior together."""
        reduction, prior = model.reduction, model.prior
        sigma = float(np.sqrt((reduction.rss + (prior.b if prior else 0.0)) / model.design.n))
        if prior is None or prior.flat:
            no_prior = np.zeros((reduction.rank + 1,) * 2)
            return cls(model, reduction.basis @ reduction.z, reduction.basis, no_prior, sigma)
        if prior.used.horseshoe:  # its precisions span so many orders of magnitude that they must stay on the diagonal
            unit_form = np.diag(np.r_[np.ones(len(prior.root)), 0.0])
            return cls(model, prior.mean - reduction.origin, np.linalg.inv(prior.root), unit_form, sigma)
        target = prior.root @ (prior.mean - reduction.origin)
        q, upper = np.linalg.qr(np.r_[reduction.r, sigma * prior.root])
        best = np.r_[reduction.z, sigma * target] @ q
        prior_rows = q[reduction.rank :] / sigma
        prior_rows = np.c_[prior_rows, target - prior_rows @ best]
        basis = inverse_triangle(upper)
        return cls(model, basis @ best, basis, prior_rows.T @ prior_rows, sigma)

    @property
    def size(self) -> int:
        return self.basis.shape[1]

    @cached_property
    def _from_orthonormal(self) -> Floats:
        return self.model.reduction.r @ np.c_[self.basis, -self.centre]

    @cached_property
    def scaled_prior(self) -> ScaledPrior | None:
        """Unless the prior is normal."""
        prior = self.model.normal_prior
        if not prior.is_mixture:
            return None
        rows = np.eye(self.size, self.size + 1)
        if not prior.used.horseshoe:
            rows = prior.root @ np.c_[self.basis, prior.mean - self.model.reduction.origin - self.centre]
        return ScaledPrior(rows, mixtures.scales(self.model.design, prior))

    def columns(self, block: Block) -> Floats:
        """The columns, and then the residual."""
        reduction = self.model.reduction
        columns = block.x @ reduction.basis @ self._from_orthonormal
        columns[:, -1] += block.y - reduction.origin[0] - block.offset
        return columns

    def working(self, theta: Floats) -> Floats:
        """(cases, size) -> (cases, k)."""
        return theta @ self.basis.T + self.centre + self.model.reduction.origin

    def theta(self, working: Floats) -> Floats:
        """The inverse of `working`."""
        return (working - self.model.reduction.origin - self.centre) @ self._from_working

    @cached_property
    def _from_working(self) -> Floats:
        lengths = row_norms(self.basis)  # columns may differ vastly in their units, and an aliased one has no part
        lengths = np.where(lengths > 0, lengths, 1.0)[:, None]
        return np.linalg.pinv(self.basis / lengths).T / lengths


class Conditional(Protocol):
    """All that is normal, given a batch of variance parameters."""

    @property
    def block(self) -> GaussianBlock:
        """Its last coordinates are theta."""

    @property
    def log_determinant(self) -> Floats:
        """Of the response's covariance over sigma^2, apart from what the block holds."""


def normal_gamma_constant(model: Model) -> float:
    """The log constants of the normal densities, and of the gamma prior on their precision."""
    a, b = model.normal_prior.a, model.normal_prior.b
    return float((model.log_precisions - model.design.n * np.log(2 * np.pi) + a * np.log(b / 2)) / 2 - gammaln(a / 2))


def in_chunks(points: Floats, cells: int) -> Iterator[Floats]:
    """`cells` is the memory that one point needs."""
    size = max(_CELLS_AT_ONCE // cells, 1)
    return (points[start : start + size] for start in range(0, len(points), size))


def profiled_deviance(conditional: Conditional, size: int, n: float, restricted: bool) -> Floats:
    """-2 log likelihood at the best coefficients and sigma. `restricted` integrates the coefficients out."""
    pivots, df = conditional.block.log_pivots, n - size * restricted
    log_determinant = conditional.log_determinant + pivots[:, : pivots.shape[1] - size * (not restricted)].sum(axis=1)
    return log_determinant + df * (1 + np.log(2 * np.pi * conditional.block.misfit / df))


def reml_criterion(model: Model, deviance: float) -> float:
    """From a restricted deviance in orthonormal columns to that in the printed ones."""
    pivots = np.abs(np.diag(model.reduction.r[:, model.reduction.kept]))
    return float(deviance + 2 * np.log(pivots).sum())


@dataclass(frozen=True)
class MarginalPosterior:
    """Points are the variance parameters, and then log sigma."""

    coordinates: Coordinates
    condition: Callable[[Floats, Floats], Conditional]
    """(points, a quadratic form to add for theta)."""
    log_prior: Callable[[Floats], Floats]
    cells: int

    def given(self, points: Floats) -> Conditional:
        return self.condition(points, np.exp(2 * points[:, -1, None, None]) * self.coordinates.prior_gram)

    def draw(self, states: Floats, rng: np.random.Generator) -> Floats:
        """The normal block that goes with each of a kernel's states."""
        if self.coordinates.model.normal_prior.is_mixture:  # whose kernel has drawn it
            size = self.given(states[:1]).block.projection.shape[1]
            return states[:, -1 - size : -1]
        chunks = in_chunks(states, self.cells)
        return np.concatenate([self.given(some).block.draw(np.exp(some[:, -1]), rng) for some in chunks])

    def log_density(self, points: Floats) -> Floats:
        parts = [self._integrated(self.given(some), some[:, -1]) for some in in_chunks(points, self.cells)]
        return np.concatenate(parts) + self.log_prior(points)

    def _integrated(self, found: Conditional, log_sigma: Floats) -> Floats:
        twice = found.log_determinant + found.block.log_pivots.sum(axis=1) + found.block.misfit * np.exp(-2 * log_sigma)
        return self._of_sigma(log_sigma) - twice / 2

    def _of_sigma(self, log_sigma: Floats) -> Floats:
        model = self.coordinates.model
        power = model.design.n + model.normal_prior.a - self.coordinates.size
        return -power * log_sigma - model.normal_prior.b * np.exp(-2 * log_sigma) / 2

    def _from_data(self, points: Floats) -> FromData:
        """The block has the prior at unit scales, which keeps it positive definite. That is then taken out again."""
        found, size, variance = self.given(points), self.coordinates.size, np.exp(2 * points[:, -1])
        block = found.block
        twice = found.log_determinant + block.log_pivots[:, :-size].sum(axis=1)
        rest = self._of_sigma(points[:, -1]) - twice / 2 + self.log_prior(points)
        form = block.trailing_gram(size) - variance[:, None, None] * self.coordinates.prior_gram
        return FromData(rest, form, block if block.projection.shape[1] > size else None)

    def log_constant(self, model: Model) -> float:
        """What `log_density` lacks of the joint density. The 2 is the Jacobian from the log precision to log sigma."""
        volume = np.linalg.slogdet(model.normal_prior.root @ self.coordinates.basis)[1]
        return float(volume + np.log(2) + normal_gamma_constant(model))

    def gradient(self, points: Floats) -> Floats:
        """By central differences. HMC stays exact with any smooth gradient, since it accepts by the true density."""
        shifts = 1e-4 * np.eye(points.shape[1])
        values = self.log_density((points[:, None] + np.r_[shifts, -shifts]).reshape(-1, points.shape[1]))
        ahead, behind = np.split(values.reshape(len(points), -1), 2, axis=1)
        return (ahead - behind) / 2e-4

    def _peak(self, start: Floats) -> tuple[Floats, Floats]:
        """The mode, and the curvature there."""
        mode = minimise(lambda points: -self.log_density(points), start[None])
        return mode.point, mode.hessian

    def _sample_marginal(self, shape: Ellipsoid, run: Run, rng: np.random.Generator) -> Chains:
        return sample_few(self, shape, run, rng)

    def sample(self, start: Floats, run: Run, rng: np.random.Generator, ess: int | None = None) -> Chains:
        shape = Ellipsoid.at_mode(*self._peak(start))
        if (prior := self.coordinates.scaled_prior) is None:
            return self._sample_marginal(shape, run, rng)
        gradient = self._gradient_under(len(start))
        return run(CollapsedKernel(self._from_data, prior, shape, chains_for(ess), rng, gradient))

    def _gradient_under(self, parameters: int) -> GradientUnder | None:
        """Under any normal prior, if so many parameters need one."""
        return None
