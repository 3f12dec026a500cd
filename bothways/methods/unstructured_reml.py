"""A free covariance over visits (MMRM) by restricted maximum likelihood, with Satterthwaite's degrees of freedom."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from bothways import progress
from bothways.arrays import Floats, row_norms, triangle
from bothways.design.design import NO_VISIT, NewRows
from bothways.inference import existence, tabulate
from bothways.inference.anova import satterthwaite_tests
from bothways.inference.finish import coefficients, finish
from bothways.inference.quantities import Linear
from bothways.inference.request import Request
from bothways.inference.solution import Wald, t_summary
from bothways.model import unstructured
from bothways.model.integrated import Coordinates, reml_criterion
from bothways.model.parameters import Parameters
from bothways.model.visits import VisitSystem, Weighted
from bothways.numerics.optimise import jacobian
from bothways.results import Fit

_MOST_STEPS, _MOST_HALVINGS = 100, 30
_SETTLED = 1e-12  # Newton's decrement
_QUADRATIC = 1e-5  # a decrement below which rounding could hide a step's gain
_FLAT = 1e-6  # information along a direction, to which each unit adds about a half


def fit(request: Request) -> Fit:
    model = request.model
    if shortage := existence.too_few_rows(request):
        return shortage
    system = VisitSystem(Coordinates.of(model))
    if cause := system.exact_fit() if model.reduction.rss else existence.EXACT_FIT:
        return existence.without_numbers(request, f"Not estimable: {cause}.")
    best = _maximum(_Point(system, np.diag(system.rough_sds)))
    if best is None:
        failure = "REML found no maximum at which the covariance is regular and determined by the data."
        return existence.without_numbers(request, f"{failure} {unstructured.SINGULAR}", "not_converged")
    coordinates, block = system.coordinates, best.weighted.filtered.block
    sigma = row_norms(best.root[-1:])
    estimate = Parameters(coordinates.working(block.mean()), {"sigma": sigma}, visit_roots=best.root[None] / sigma)
    factor = coordinates.basis @ block.factor()[0]
    wald = Wald(model, estimate, factor, request.level, lambda x: best.df(x @ factor), model.reduction.estimable)

    def predict(rows: NewRows, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        mean = wald.summarise(Linear(rows.x, rows.offset))
        sd = np.hypot(wald.sd(rows.x), row_norms(best.root)[rows.horizon])
        sd[rows.horizon == NO_VISIT] = np.nan
        return mean, t_summary(mean["estimate"], sd, best.df(rows.x @ factor, rows.horizon), request.level)

    found = finish(
        request,
        wald,
        coefficients(wald) + tabulate.estimates(model.auxiliary_keys, best.components(request.level)),
        predict,
        statistics={"reml_criterion": reml_criterion(model, best.deviance)},
        notes=existence.aliasing_notes(model),
    )
    return found if request.frugal else replace(found, anova=satterthwaite_tests(wald))


@dataclass(frozen=True)
class _Point:
    """The covariance L L'. It moves along directions L E L', with E orthonormal, so that no scale matters."""

    system: VisitSystem
    root: Floats

    @cached_property
    def weighted(self) -> Weighted:
        return self.system.at(self.root[None])

    @cached_property
    def deviance(self) -> float:
        found, coordinates = self.weighted.filtered, self.system.coordinates
        constant = (coordinates.model.design.n - coordinates.size) * np.log(2 * np.pi)
        return float(found.log_determinant[0] + found.block.log_pivots.sum() + found.block.misfit[0] + constant)

    @cached_property
    def axes(self) -> Floats:
        """E, (direction, visit, visit)."""
        one, other = np.tril_indices(len(self.root))
        axes = np.zeros((len(one), *self.root.shape))
        axes[range(len(one)), one, other] = axes[range(len(one)), other, one] = np.where(one == other, 1, 0.5**0.5)
        return axes

    @cached_property
    def directions(self) -> Floats:
        return self.root @ self.axes @ self.root.T

    @cached_property
    def curvature(self) -> tuple[Floats, Floats, Floats]:
        return self.weighted.curvature(self.directions)

    def moved(self, step: Floats) -> "_Point":
        """To L exp(S) L', which is always positive definite. No variance changes more than e^2 times."""
        logs, axes = np.linalg.eigh(np.tensordot(step, self.axes, 1))
        logs /= max(np.abs(logs).max() / 2, 1.0)
        upper = triangle((self.root @ axes * np.exp(logs / 2)).T)
        return _Point(self.system, upper.T * np.sign(np.diag(upper)))

    @cached_property
    def factor(self) -> Floats:
        """Of the estimates' covariance along the directions, from the observed information."""
        sizes, axes = np.linalg.eigh(self.curvature[0])
        return axes / np.sqrt(sizes)

    def df(self, rows: Floats, visits: Floats | None = None) -> Floats:
        """Twice a variance's square over its own variance. The `rows` are x'F, and `visits` add a new error each."""
        variances = np.vecdot(rows, rows)
        slopes = np.array([np.vecdot(rows @ move, rows) for move in self.curvature[2]])
        if visits is not None:
            variances = variances + np.vecdot(self.root, self.root)[visits]
            slopes += self.directions[:, visits, visits]
        relative = slopes / np.maximum(variances, 1e-300)
        return 2 / np.maximum(row_norms(relative.T @ self.factor) ** 2, 1e-300)

    def components(self, level: float) -> dict[str, Floats]:
        """Wald intervals for the logarithm of each sd, and for Fisher's z of each correlation, as in nlme."""
        visits = len(self.root)

        def transformed(steps: Floats) -> Floats:
            values = unstructured.printed(self.root @ self.root.T + np.tensordot(steps, self.directions, 1))
            return np.c_[np.log(values[:, :visits]), np.arctanh(values[:, visits:])]

        origin = np.zeros(len(self.directions))
        half = ndtri((1 + level) / 2) * row_norms(jacobian(transformed, origin).T @ self.factor)
        ends = transformed(origin[None]) + np.outer([0, -1, 1], half)
        values = np.c_[np.exp(ends[:, :visits]), np.tanh(ends[:, visits:])]
        return dict(zip(("estimate", "lower", "upper"), values, strict=True))


def _maximum(point: _Point) -> _Point | None:
    """Fisher's scoring, and Newton's method once the likelihood is nearly quadratic."""
    for iteration in range(_MOST_STEPS):
        progress.report("Newton step", iteration + 1)
        if not np.isfinite(point.deviance) or not unstructured.is_regular(point.root):
            return None
        slopes = np.tensordot(point.directions, point.weighted.slopes(np.ones(1))[0])
        observed, expected, _ = point.curvature
        is_concave = np.linalg.eigvalsh(observed)[0] > _FLAT
        step = np.linalg.solve(expected + _FLAT * np.eye(len(slopes)), slopes)
        if is_concave and slopes @ step < 1:
            step = np.linalg.solve(observed, slopes)
        decrement = slopes @ step
        if decrement < _SETTLED:
            return point if is_concave else None
        for halving in range(_MOST_HALVINGS):
            reached = point.moved(step / 2**halving)
            if reached.deviance <= point.deviance + (_QUADRATIC if decrement < _QUADRATIC else 0.0):
                break
        else:
            return None
        point = reached
    return None
