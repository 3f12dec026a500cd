"""The sampler for normal errors under a prior that is normal given its scales. All that is normal is integrated out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats, inverse_triangle
from bothways.numerics.gaussian_block import GaussianBlock
from bothways.numerics.hmc import HamiltonianMove
from bothways.numerics.independence import fitted_shape
from bothways.numerics.scaled_prior import ScaledPrior
from bothways.numerics.scales import accepts
from bothways.numerics.shrinkage import SWEEPS, ScaleKernel
from bothways.numerics.target import Ellipsoid

_HEAVY_DEGREES = 5
_WALKING_SHARE = 0.25


class FromData(NamedTuple):
    """What the data say at a batch of points (variance parameters, then log sigma), whatever theta's prior."""

    rest: Floats
    """The log density's terms without theta."""
    form: Floats
    """Quadratic in (theta, -1), with all else that is normal integrated out."""
    whole: GaussianBlock | None = None
    """Of that and then theta, under any prior, if there is more than theta."""


GradientUnder = Callable[[Floats, Floats], Floats]
"""Points and the prior's form in (theta, -1) -> the gradient of the log density with theta integrated out."""


class CollapsedKernel(ScaleKernel):
    """States are the variance parameters, the normal block, log sigma and the hyperparameters."""

    def __init__(
        self,
        from_data: Callable[[Floats], FromData],
        prior: ScaledPrior,
        shape: Ellipsoid,
        chains: int,
        rng: np.random.Generator,
        gradient: GradientUnder | None = None,
    ) -> None:
        """`shape` is a first guess at the points' posterior."""
        super().__init__(prior.scales, chains, rng)
        self.from_data, self.gradient, self.prior = from_data, gradient, prior
        self.hamiltonian = HamiltonianMove(chains, rng)
        self._take_shape(shape)
        self.points = shape.points(rng.standard_normal((chains, len(shape.centre))))
        with np.errstate(all="ignore"):
            self.data = from_data(self.points)
        self._warm_up()

    def _take_shape(self, shape: Ellipsoid) -> None:
        self.shape, self.to_standard = shape, inverse_triangle(shape.factor).T

    def _learn(self, states: Floats) -> None:
        hyperparameters = self.state.shape[1] - len(self.scales.rows)
        points = np.c_[states[:, : self.points.shape[1] - 1], states[:, -1 - hyperparameters]]
        self._take_shape(fitted_shape(points, np.full(len(points), 1 / len(points)), self.shape))

    def _step(self) -> Floats:
        for _ in range(SWEEPS):
            self._move_points()
            self.reach = self._tuned(self.reach, self._try(self.points, self.data, self._widened()))
            theta = self.block.draw(np.exp(self.points[:, -1]), self.rng)
            self.state = self.prior.updated(self.state, theta, self.points[:, -1], self.rng)
        normal = self.data.whole.draw_given(theta, np.exp(self.points[:, -1]), self.rng) if self.data.whole else theta
        return np.hstack([self.points[:, :-1], normal, self.points[:, -1:]])

    def _density(self, points: Floats, data: FromData, state: Floats) -> tuple[Floats, GaussianBlock]:
        value, block = self.prior.integrated(data.form, points[:, -1], state)
        return np.where(np.isfinite(value := value + data.rest), value, -np.inf), block

    def _move_points(self) -> None:
        if self.gradient:
            self.points = self._along_gradient(self.gradient)
            self.data = self.from_data(self.points)
        self.value, self.block = self._density(self.points, self.data, self.state)
        if self.gradient:
            return
        points, hastings = self._proposed_points()
        moved = self._try(points, data := self.from_data(points), self.state, hastings)
        self.data.rest[moved], self.data.form[moved] = data.rest[moved], data.form[moved]
        if self.data.whole and data.whole:
            self.data.whole.take(data.whole, moved)

    def _along_gradient(self, gradient: GradientUnder) -> Floats:
        """Among many parameters no fresh draw would be accepted."""
        form, adapts = self.prior.form(self.state), bool(self.adaptation)

        def density(points: Floats) -> Floats:
            return self._density(points, self.from_data(points), self.state)[0]

        return self.hamiltonian.moved(self.points, self.shape, density, lambda at: gradient(at, form), adapts)

    def _proposed_points(self) -> tuple[Floats, Floats]:
        """With the log of Hastings's ratio. Most are fresh draws from a t, and the rest are steps of a random walk."""
        old = (self.points - self.shape.centre) @ self.to_standard
        size = old.shape[1]
        noise = self.rng.standard_normal(old.shape)
        if self.rng.random() < _WALKING_SHARE:
            return self.shape.points(old + 2 * noise / size**0.5), np.zeros(self.chains)
        new = noise * np.sqrt(_HEAVY_DEGREES / self.rng.chisquare(_HEAVY_DEGREES, (self.chains, 1)))
        ratio = (_HEAVY_DEGREES + np.vecdot(new, new)) / (_HEAVY_DEGREES + np.vecdot(old, old))
        return self.shape.points(new), (_HEAVY_DEGREES + size) / 2 * np.log(ratio)

    def _try(self, points: Floats, data: FromData, state: Floats, hastings: Floats | float = 0.0) -> np.ndarray:
        value, block = self._density(points, data, state)
        moved = accepts(value - self.value + hastings, self.rng)
        self.value = np.where(moved, value, self.value)
        self.points = np.where(moved[:, None], points, self.points)
        self.state = np.where(moved[:, None], state, self.state)
        self.block.take(block, moved)
        return moved
