"""What independence Metropolis proposes from: a multivariate t, or a mixture of them fitted to weighted points."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp, softmax

from bothways.arrays import Floats, triangle
from bothways.sampling.target import Ellipsoid

_COMPONENTS = 8
_ROUNDS = 15  # of expectation and maximisation
_DEFENSIVE_SHARE, _DEFENSIVE_WIDTH = 0.1, 1.5


@dataclass(frozen=True)
class Proposal:
    shapes: tuple[Ellipsoid, ...]
    """The first spans the whole posterior."""
    degrees: float
    shares: tuple[float, ...] = (1.0,)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Points and their log density, up to a constant."""
        standard = rng.standard_normal((count, len(self.shapes[0].centre)))
        standard *= np.sqrt(self.degrees / rng.chisquare(self.degrees, count))[:, None]
        if len(self.shapes) == 1:
            return self.shapes[0].points(standard), self._log_student(standard)
        chosen = rng.choice(len(self.shapes), count, p=self.shares)
        points = np.array([shape.points(standard) for shape in self.shapes])[chosen, np.arange(count)]
        return points, logsumexp(self.log_parts(points), axis=0)

    def log_parts(self, points: Floats) -> Floats:
        """(component, point): the log of its share times its density."""
        parts = []
        for shape, share in zip(self.shapes, self.shares, strict=True):
            standard = solve_triangular(shape.factor, (points - shape.centre).T).T
            parts.append(np.log(share) - np.log(np.abs(np.diag(shape.factor))).sum() + self._log_student(standard))
        return np.array(parts)

    def _log_student(self, standard: Floats) -> Floats:
        return -(self.degrees + standard.shape[1]) / 2 * np.log1p(np.vecdot(standard, standard) / self.degrees)


def fitted_shape(points: Floats, weights: Floats, old: Ellipsoid, kept: float = 0.2) -> Ellipsoid:
    """The weighted mean and covariance, with a little of the old shape to keep it regular. The weights sum to 1."""
    centre = weights @ points
    spread = (points - centre) * np.sqrt(weights)[:, None]
    root = triangle(spread[:, ::-1], kept * old.factor.T[:, ::-1])
    return Ellipsoid(centre, root.T[::-1, ::-1])


def fitted_mixture(points: Floats, weights: Floats, old: Proposal, rng: np.random.Generator) -> Proposal:
    """For a posterior with ridges or shelves that no one ellipsoid follows. A wide component guards what they miss."""
    whole = fitted_shape(points, weights, old.shapes[0])
    seeds = tuple(Ellipsoid(centre, whole.factor) for centre in rng.choice(points, _COMPONENTS, p=weights))
    mixture = Proposal(seeds, old.degrees, (1 / _COMPONENTS,) * _COMPONENTS)
    for _ in range(_ROUNDS):
        memberships = softmax(mixture.log_parts(points), axis=0) * weights
        shapes = []
        for own in memberships:
            own = own / own.sum()
            # The fewer points a component rests on, the more it keeps of the whole's shape.
            shapes.append(fitted_shape(points, own, whole, float(np.sqrt(len(whole.centre) * own @ own))))
        mixture = Proposal(tuple(shapes), old.degrees, tuple(memberships.sum(axis=1)))
    # A floor under the shares, since a thinly sampled tail is the part most likely to be underrated.
    shares = (1 - _DEFENSIVE_SHARE) * (0.8 * np.array(mixture.shares) + 0.2 / _COMPONENTS)
    wide = Ellipsoid(whole.centre, _DEFENSIVE_WIDTH * whole.factor)
    return Proposal((wide, *mixture.shapes), old.degrees, (_DEFENSIVE_SHARE, *shares))
