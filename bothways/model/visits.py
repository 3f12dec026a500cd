"""The restricted likelihood and the posterior of a free covariance over visits, with their exact derivatives.

V is the covariance of all rows, X the columns and e the residuals of generalised least squares. With F F' the
coefficients' covariance, every derivative is a sum over patterns of products of U = V^-1 X F and u = V^-1 e.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from bothways.arrays import Floats
from bothways.design.stretches import Pattern
from bothways.model import unstructured
from bothways.model.integrated import Coordinates, MarginalPosterior, in_chunks
from bothways.model.model import Model
from bothways.model.series import Filtered, SeriesSystem
from bothways.numerics import hmc
from bothways.numerics.collapsed import GradientUnder
from bothways.numerics.driver import Chains
from bothways.numerics.independence import Run, sample_few, sample_near_normal
from bothways.numerics.optimise import jacobian
from bothways.numerics.target import Ellipsoid, safe_log_density

_FEW_PARAMETERS = 10  # those of four visits
_NO_RESIDUAL = 1e-12  # of the sum of squares at all visits


class VisitSystem(SeriesSystem):
    def __init__(self, coordinates: Coordinates) -> None:
        super().__init__(coordinates)
        self.visits = len(coordinates.model.design.visits)

    def at(self, roots: Floats, prior_gram: Floats | float = 0.0) -> "Weighted":
        whiteners = unstructured.whiteners(roots, self.patterns)
        return Weighted(self, whiteners, self.given(whiteners, prior_gram))

    @cached_property
    def _by_visit(self) -> list[Floats]:
        """Rows with the cross-products of those at each visit."""
        parts: list[list[Floats]] = [[] for _ in range(self.visits)]
        for pattern, stretches in zip(self.patterns, self.stretches, strict=True):
            for visit, rows in zip(pattern.times, stretches, strict=True):
                parts[visit].append(rows)
        return [np.concatenate(own) for own in parts]

    @cached_property
    def rough_sds(self) -> Floats:
        """Of the least-squares residuals at each visit."""
        counts = np.zeros(self.visits)
        for pattern, count in zip(self.patterns, self.counts, strict=True):
            counts[pattern.times] += count
        return np.sqrt([rows[:, -1] @ rows[:, -1] for rows in self._by_visit] / counts)

    def exact_fit(self) -> str | None:
        """Why a visit's sd could be zero, if one could."""
        least = _NO_RESIDUAL * sum(rows[:, -1] @ rows[:, -1] for rows in self._by_visit)
        for visit, rows in zip(self.coordinates.model.design.visits, self._by_visit, strict=True):
            columns, residuals = rows[:, :-1], rows[:, -1]
            left = residuals - columns @ np.linalg.lstsq(columns, residuals, rcond=1e-7)[0]
            if left @ left <= least:
                return (
                    f"the terms can fit every row at the time {visit} exactly, so nothing is left to estimate its sd "
                    "from (`subset` can leave that time out)"
                )
        return None


@dataclass(frozen=True)
class Weighted:
    """Generalised least squares at a batch of covariances over sigma^2."""

    system: VisitSystem
    whiteners: list[Floats]
    filtered: Filtered

    def _parts(self, sigma: Floats) -> Iterator[tuple[Pattern, int, Floats, Floats]]:
        """Each pattern with its count, its V^-1, and U beside u / sigma as (batch, time, stretch, column)."""
        system, block = self.system, self.filtered.block
        to_scores = np.zeros((len(sigma), system.width, system.width))
        to_scores[:, :-1, :-1] = block.factor()
        to_scores[:, :, -1] = np.c_[-block.mean(), np.ones(len(sigma))] / sigma[:, None]
        for pattern, count, own, whitener in zip(
            system.patterns, system.counts, system.stretches, self.whiteners, strict=True
        ):
            precision = whitener.mT @ whitener
            scores = precision @ (own.reshape(-1, system.width) @ to_scores).reshape(len(sigma), pattern.size, -1)
            yield pattern, count, precision, scores.reshape(len(sigma), *own.shape)

    def slopes(self, sigma: Floats) -> Floats:
        """(batch, visit, visit): the gradient of the log likelihood, with the coefficients integrated out."""
        total = np.zeros((len(sigma), self.system.visits, self.system.visits))
        for pattern, count, precision, scores in self._parts(sigma):
            flat = scores.reshape(len(sigma), pattern.size, -1)
            total[:, pattern.times[:, None], pattern.times] += (flat @ flat.mT - count * precision) / 2
        return total

    def curvature(self, directions: Floats) -> tuple[Floats, Floats, Floats]:
        """For one covariance with sigma = 1, along symmetric `directions` A, which are (direction, visit, visit).

        These are the observed information, y'PAPBPy - tr(PAPB)/2; the expected one, tr(PAPB)/2; and U'AU, which F
        turns into the derivative of the coefficients' covariance.
        """
        visits, width = self.system.visits, self.system.width
        products = np.zeros((visits * width, visits * width))
        precisions, traces, squares = np.zeros((3, len(self.whiteners), visits, visits))
        for index, (pattern, count, precision, (scores,)) in enumerate(self._parts(np.ones(1))):
            own = index, pattern.times[:, None], pattern.times
            columns, residuals = scores[:, :, :-1].reshape(pattern.size, -1), scores[:, :, -1]
            precisions[own] = precision[0]
            traces[own] = count * precision[0] - 2 * columns @ columns.T
            squares[own] = residuals @ residuals.T
            flat = scores.transpose(1, 0, 2).reshape(-1, pattern.size * width)
            places = (pattern.times[:, None] * width + np.arange(width)).ravel()
            products[places[:, None], places] += flat.T @ flat

        def paired(others: Floats) -> Floats:
            """The sum over patterns of tr(A V^-1 B M), for each pair of directions."""
            kronecker = np.tensordot(others, precisions, (0, 0))
            return np.tensordot(np.tensordot(directions, kronecker, ((1, 2), (0, 2))), directions, ((1, 2), (1, 2)))

        forms = np.tensordot(directions, products.reshape(visits, width, visits, width), ((1, 2), (0, 2)))
        moves, crossed = forms[:, :-1, :-1], forms[:, :-1, -1]
        expected = (paired(traces) + np.tensordot(moves, moves, ((1, 2), (1, 2)))) / 2
        return paired(squares) - crossed @ crossed.T - expected, expected, moves


@dataclass(frozen=True)
class VisitPosterior(MarginalPosterior):
    system: VisitSystem

    @classmethod
    def of(cls, model: Model) -> "VisitPosterior":
        system, prior = VisitSystem(Coordinates.of(model)), model.normal_prior
        return cls(
            system.coordinates,
            lambda points, prior_gram: system.at(unstructured.roots_at(points, system.visits), prior_gram).filtered,
            lambda points: unstructured.log_prior(points, system.visits, prior.a, prior.b),
            system.cells,
            system,
        )

    @property
    def start(self) -> Floats:
        """No correlation, and the residuals' sds."""
        logs = np.log(np.hypot(self.system.rough_sds, 0.01 * self.coordinates.sigma))
        return np.r_[logs[:-1] - logs[-1], np.zeros(len(logs) * (len(logs) - 1) // 2), logs[-1]]

    def gradient(self, points: Floats) -> Floats:
        prior_gram = self.coordinates.prior_gram
        return np.concatenate([self._gradient(some, prior_gram) for some in in_chunks(points, 2 * self.cells)])

    def _gradient_under(self, parameters: int) -> GradientUnder | None:
        return self._gradient if parameters > _FEW_PARAMETERS else None

    def _gradient(self, points: Floats, prior_gram: Floats) -> Floats:
        model, visits, sigma = self.coordinates.model, self.system.visits, np.exp(points[:, -1])
        prior = model.normal_prior
        roots = unstructured.roots_at(points, visits)
        slopes = self.system.at(roots, sigma[:, None, None] ** 2 * prior_gram).slopes(sigma)
        # Raising log sigma multiplies the whole covariance.
        by_sigma = 2 * np.sum(slopes @ roots * roots, axis=(1, 2)) + prior.b / sigma**2 - prior.a
        own = np.c_[unstructured.slopes_at(points, roots, slopes), by_sigma]
        return own + unstructured.prior_slopes(points, visits, prior.a, prior.b)

    def mode(self) -> Floats:
        start, unit = self.start, np.sqrt(self.system.counts.sum())  # a step of about one posterior sd

        def objective(standard: Floats) -> tuple[float, Floats]:
            point = (start + standard / unit)[None]
            return -safe_log_density(self, point)[0], -self.gradient(point)[0] / unit

        with np.errstate(all="ignore"):
            return start + minimize(objective, np.zeros(len(start)), jac=True, method="BFGS", tol=1e-3).x / unit

    def _peak(self, start: Floats) -> tuple[Floats, Floats]:
        """The start is the `mode`. Differences of the density would cost the fourth power of the number of visits."""
        return start, -jacobian(self.gradient, start)

    def _sample_marginal(self, shape: Ellipsoid, run: Run, rng: np.random.Generator) -> Chains:
        if len(shape.centre) <= _FEW_PARAMETERS:
            return sample_few(self, shape, run, rng)
        return sample_near_normal(self, shape, run, rng, hmc.CHAINS)
