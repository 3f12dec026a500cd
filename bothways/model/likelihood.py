"""The log-likelihood of independent rows in any family, at many points at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement, pairwise
from tempfile import TemporaryFile

import numpy as np
from scipy.linalg import block_diag

from bothways.arrays import WIDE, Floats, Integers, Mask
from bothways.families import Family
from bothways.families.base import JointFamily
from bothways.families.links import bounded_exp
from bothways.model.columns import Columns, columns_of
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.products import product
from bothways.threads import WORTH_SHARING, shared

_MOST_CELLS_IN_MEMORY = 1 << 26
_POINTS_IN_A_PASS = 8  # whose products take as long as reading z
_STEP = 1e-4  # in a log parameter, for its second derivatives
CONSTANT = np.ones((1, 1))
"""The columns of a parameter that is the same in every row."""


@dataclass(frozen=True)
class Likelihood:
    """A point holds a run of coordinates for each linear predictor: the mean's, and then each `free` parameter's.

    Each of the mean's runs stands for the working coefficients origin + basis @ run.
    """

    family: Family
    z: Floats
    """(n, d): the working columns times the basis. They are orthogonal and of one size."""
    y: Floats
    offset: Floats
    weights: Floats
    predictors: int
    origin: Floats
    basis: Floats
    unit: float
    """The root mean square of each column of z."""
    free: tuple[Floats, ...] = ()
    """The columns of each of the family's parameters. Without them, the parameters are held at the family's values."""
    submodels: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)
    """For each parameter that has a formula: its orthonormal columns, and their basis in working coefficients."""
    factored: Columns | None = None
    """A cheaper form of z. It lapses when z is replaced."""

    @classmethod
    def of(cls, model: Model) -> "Likelihood":
        """With the family's parameters held at their starting values."""
        design, reduction = model.design, model.reduction
        origin, unit = np.zeros(len(design.names)), 1.0
        if model.outline.linear:  # the coordinates are then free of the response's own units and origin
            origin, unit = reduction.origin, reduction.residual_sd or 1.0
        basis = reduction.basis * np.sqrt(reduction.total_weight) * unit
        shape = (design.rows, basis.shape[1])
        if shape[0] * shape[1] > _MOST_CELLS_IN_MEMORY:
            z = np.asarray(np.memmap(TemporaryFile(), float, "w+", shape=shape, order="F"))  # noqa: SIM115
        else:
            z = np.empty(shape, order="F")
        factored = columns_of(design, basis, z, reduction.cancellation)
        y = model.family.encode(design.store.read("y"), model.predictors)
        offset = design.vector("offset", 0.0) + origin[0]
        found = cls(model.family, z, y, offset, design.vector("weights", 1.0), model.predictors, origin, basis, unit)
        submodels = {}
        for name, (own, own_reduction, _) in model.submodels.items():
            own_basis = own_reduction.basis * np.sqrt(own_reduction.total_weight)
            if len(own.names) == 1:  # an intercept alone is the same in every row
                submodels[name] = CONSTANT, CONSTANT
            else:
                submodels[name] = np.concatenate([block.x @ own_basis for block in own.blocks()]), own_basis
        family = model.family.given(found.search_ranges[:, 1])
        return replace(found, family=family, submodels=submodels, factored=factored)

    # Related likelihoods

    def freed(self) -> "Likelihood":
        """With coordinates for the logarithm of each of the family's parameters."""
        return replace(self, free=tuple(columns for columns, _ in self._parameter_columns))

    @property
    def _parameter_columns(self) -> list[tuple[Floats, Floats]]:
        return [self.submodels.get(parameter.name, (CONSTANT, CONSTANT)) for parameter in self.family.parameters]

    @property
    def parameter_basis(self) -> Floats:
        """The derivative of the free parameters' log-scale working coefficients in a point."""
        return block_diag(np.zeros((0, self.mean_dimension)), *(basis for _, basis in self._parameter_columns))

    def held(self, point: Floats) -> "Likelihood":
        """The reverse of `freed`, at this point's values, if no parameter has a formula."""
        return replace(self, family=self.family.given(np.exp(point[self.mean_dimension :])), free=())

    def restricted(self, rows: Mask | Integers | slice, directions: Floats) -> "Likelihood":
        """To some rows, and to some orthonormal directions of each of the mean's runs."""
        factored = self.columns.restricted(rows, directions)
        return replace(
            self,
            z=factored.z,
            factored=factored,
            y=self.y[:, rows],
            offset=self.offset[rows],
            weights=self.weights[rows],
            basis=self.basis @ directions,
            free=tuple(_at(columns, rows) for columns in self.free),
            submodels={name: (_at(columns, rows), basis) for name, (columns, basis) in self.submodels.items()},
        )

    def padded(self, directions: Floats) -> "Likelihood":
        """With coordinates for working coefficients that move no fitted value."""
        if not directions.size:
            return self
        return replace(self, z=np.pad(self.z, ((0, 0), (0, directions.shape[1]))), basis=np.c_[self.basis, directions])

    def intercept_only(self) -> "Likelihood":
        return replace(self, z=np.full((len(self.z), 1), self.unit), origin=self.origin[:1], basis=self.unit * CONSTANT)

    # Coordinates

    @cached_property
    def columns(self) -> Columns:
        return self.factored if self.factored and self.factored.z is self.z else Columns(self.z)

    @cached_property
    def mean_dimension(self) -> int:
        return self.predictors * self.z.shape[1]

    @cached_property
    def spans(self) -> list[slice]:
        """Where each free parameter's run lies."""
        ends = np.cumsum([self.mean_dimension, *(columns.shape[1] for columns in self.free)]).tolist()
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @property
    def dimension(self) -> int:
        return self.mean_dimension + sum(columns.shape[1] for columns in self.free)

    @cached_property
    def to_working(self) -> Floats:
        """The derivative of the working coefficients in a point."""
        padding = self.dimension - self.mean_dimension
        return np.pad(np.kron(np.eye(self.predictors), self.basis), ((0, 0), (0, padding)))

    def working(self, points: Floats) -> Floats:
        return np.tile(self.origin, self.predictors) + product(self.to_working, points.T).T

    def parameters(self, points: Floats) -> Parameters:
        """For a likelihood from `freed`."""
        further = {}
        for parameter, span in zip(self.family.parameters, self.spans, strict=True):
            if parameter.name in self.submodels:
                further[parameter.name] = points[:, span] @ self.submodels[parameter.name][1].T
            else:
                further[parameter.name] = np.exp(points[:, span.start])
        return Parameters(self.working(points), further)

    def start(self) -> Floats:
        """Least squares on the link scale, and the values at which the family's parameters were held."""
        shares = self.weights / self.weights.sum()
        runs = [((self.family.start(self.y) - self.offset) * shares @ self.z).ravel() / self.unit**2]
        for columns, value in zip(self.free, self.family.values, strict=False):
            runs.append(np.linalg.lstsq(columns, np.full(len(columns), np.log(value)))[0])
        return np.concatenate(runs)

    @cached_property
    def search_ranges(self) -> Floats:
        """(parameter, 3), as the family gives them."""
        if not self.family.parameters:
            return np.zeros((0, 3))
        return np.array(self.family.search_ranges(self.y, self.eta(replace(self, free=()).start())))

    def eta(self, points: Floats, rows: slice = slice(None)) -> Floats:
        """(..., m, rows)."""
        flat = self.columns.times(points[..., : self.mean_dimension].reshape(-1, self.z.shape[1]), rows)
        if self._has_offset:
            flat += self.offset[rows]
        return flat.reshape(*points.shape[:-1], self.predictors, -1)

    def log_parameters(self, points: Floats, rows: slice = slice(None)) -> list[Floats]:
        """The linear predictor of each free parameter, which broadcasts against eta."""
        if self.has_constant_parameters:
            return [points[..., None, span] for span in self.spans]
        pairs = zip(self.spans, self.free, strict=True)
        return [(points[..., span] @ _at(columns, rows).T)[..., None, :] for span, columns in pairs]

    def family_at(self, points: Floats, rows: slice = slice(None)) -> Family:
        if not self.free:
            return self.family
        return self.family.given([bounded_exp(values) for values in self.log_parameters(points, rows)])

    # The function and its derivatives

    def log_density(self, points: Floats) -> Floats:
        """Without the family's `constant`."""

        def add(total: Floats, points: Floats, rows: slice) -> None:
            weights = self.weights[rows] if self._has_weights else None
            total += self.family_at(points, rows).total(self.y[:, rows], self.eta(points, rows), weights)

        return self._over_tiles(add, points, np.zeros(len(points)))

    def gradient(self, points: Floats) -> Floats:
        def add(total: Floats, points: Floats, rows: slice) -> None:
            self.add_gradient(total, points, self.eta(points, rows), rows)

        return self._over_tiles(add, points, np.zeros(points.shape, self.z.dtype))

    def _over_tiles(self, add: Callable[..., None], points: Floats, total: Floats) -> Floats:
        """Only wide tiles are shared among threads, as narrow ones would queue for the interpreter."""
        tiles = self._tiles(len(points))
        if self.z.shape[1] < WIDE or self.z.size * (len(points) + _POINTS_IN_A_PASS) < WORTH_SHARING:
            for some, rows in tiles:
                add(total[some], points[some], rows)
            return total

        def part(tile: tuple[slice, slice]) -> Floats:
            add(own := np.zeros_like(total[tile[0]]), points[tile[0]], tile[1])
            return own

        for (some, _), own in zip(tiles, shared(part, tiles), strict=True):
            total[some] += own
        return total

    def add_gradient(self, total: Floats, points: Floats, eta: Floats, rows: slice) -> Floats:
        """That of some rows, whose eta it may overwrite. Returns their weighted scores, (point, m, rows)."""
        family, y, weights = self.family_at(points, rows), self.y[:, rows], self.weights[rows]
        others: Sequence[Floats] = ()
        if not self.free:
            score = family.score(y, eta)
        elif self.has_constant_parameters and isinstance(family, JointFamily):
            score, sums = family.summed_scores(y, eta, weights)
            total[:, self.mean_dimension :] += sums
        else:
            score, others = family.scores(y, eta)
        if self._has_weights:
            score *= weights
        in_mean = self.columns.sums(score.reshape(-1, score.shape[-1]), rows)
        total[:, : self.mean_dimension] += in_mean.reshape(len(score), -1)
        for own, span, columns in zip(others, self.spans, self.free, strict=False):
            total[:, span] += own[:, 0] @ (weights[:, None] * _at(columns, rows))
        return score

    def in_single_precision(self) -> "Likelihood":
        """For gradients, which are then about twice as fast, at points that are in single precision too."""
        y, offset, weights = (own.astype("f4", order="K") for own in (self.y, self.offset, self.weights))
        factored = self.columns.in_single_precision()
        free = tuple(columns.astype("f4") for columns in self.free)
        return replace(self, z=factored.z, factored=factored, y=y, offset=offset, weights=weights, free=free)

    def row_scores(self, point: Floats, rows: slice) -> Floats:
        """(rows, dimension): each row's part of the gradient."""
        family, y, eta, z = self.family_at(point, rows), self.y[:, rows], self.eta(point, rows), self.z[rows]
        parts = [(family.score(y, eta).T[:, :, None] * z[:, None]).reshape(len(z), -1)]
        if self.free:
            pairs = zip(family.parameter_scores(y, eta), self.free, strict=True)
            parts += [score.T * _at(columns, rows) for score, columns in pairs]
        return np.hstack(parts) * self.weights[rows, None]

    def information(self, point: Floats, expected: bool = False) -> Floats:
        """The negative Hessian. `expected` applies to the mean's block."""
        total = np.zeros((self.dimension, self.dimension))
        mean = slice(self.mean_dimension)
        for rows in self.row_blocks(self.columns.block_rows):
            family, eta = self.family_at(point, rows), self.eta(point, rows)
            if isinstance(family, JointFamily) and self.has_constant_parameters and not expected:
                total += family.joint_information(self.y[:, rows], eta, self.z[rows], self.weights[rows])
                continue
            curvature = family.information(eta) if expected else family.curvature(self.y[:, rows], eta)
            total[mean, mean] += self.gram(rows, curvature * self.weights[rows])
            for index, span in enumerate(self.spans):
                total[:, span] += self._cross_information(family, eta, rows, index)
        return np.triu(total) + np.triu(total, 1).T

    def _cross_information(self, family: Family, eta: Floats, rows: slice, index: int) -> Floats:
        """(dimension, run): with one free parameter, by differences in its logarithm."""
        y, shift = self.y[:, rows], _STEP * np.eye(len(self.free))[index]
        below, above = (family.given([*map(np.multiply, family.values, np.exp(step))]) for step in (-shift, shift))
        own = _at(self.free[index], rows).T * self.weights[rows] / (2 * _STEP)
        falls = own[:, None] * (below.score(y, eta) - above.score(y, eta))
        parts = [self.columns.sums(falls.reshape(-1, y.shape[-1]), rows).reshape(len(own), -1).T]
        scores = zip(self.free, below.parameter_scores(y, eta), above.parameter_scores(y, eta), strict=True)
        parts += [(_at(columns, rows).T * (low - high)) @ own.T for columns, low, high in scores]
        return np.concatenate(parts)

    def gram(self, rows: slice, middle: Floats) -> Floats:
        """The sum of middle (m, m, rows), which is symmetric, Kronecker z z'."""
        m, k = self.predictors, self.z.shape[1]
        total = np.empty((m, k, m, k))
        for one, other in combinations_with_replacement(range(m), 2):
            total[one, :, other] = self.columns.gram(middle[one, other], rows)
            total[other, :, one] = total[one, :, other].T
        return total.reshape(m * k, m * k)

    def row_blocks(self, size: int = 4096) -> Iterator[slice]:
        return (slice(start, start + size) for start in range(0, len(self.z), size))

    @cached_property
    def has_constant_parameters(self) -> bool:
        """Whether there are free parameters, and each is the same in every row."""
        return bool(self.free) and all(np.array_equal(columns, CONSTANT) for columns in self.free)

    @cached_property
    def _has_offset(self) -> bool:
        return bool(self.offset.any())

    @cached_property
    def _has_weights(self) -> bool:
        return bool(np.any(self.weights != 1))

    def _tiles(self, count: int) -> list[tuple[slice, slice]]:
        cells, fewest = self.columns.tile(count)
        return _tiles(count, len(self.z), cells // self.predictors, fewest)


def _at(columns: Floats, rows: Mask | Integers | slice) -> Floats:
    return columns if len(columns) == 1 else columns[rows]


@lru_cache(64)
def _tiles(count: int, rows: int, cells: int, fewest: int) -> list[tuple[slice, slice]]:
    """Points by rows, in pieces that stay in the processor's cache."""
    points = min(count, max(cells // rows, fewest))
    height = max(cells // points, 64)
    return [
        (slice(i, i + points), slice(j, j + height)) for i in range(0, count, points) for j in range(0, rows, height)
    ]
