"""Firth's logistic regression, whose estimates are finite under separation.

It maximises the log-likelihood plus half the log determinant of the information. Intervals and tests come from
profiling that penalised likelihood (Heinze and Schemper, 2002), as Wald's are poor just where the method is needed.
"""

import math
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import brentq
from scipy.special import ndtr

from bothways import progress
from bothways.arrays import Floats, row_products
from bothways.inference import existence, tabulate
from bothways.inference.anova import tests_of_terms
from bothways.inference.finish import coefficients, finish
from bothways.inference.firth_branches import DECREMENT, TIED, Branches, NotConvergedError
from bothways.inference.quantities import Linear, Quantity
from bothways.inference.request import Request
from bothways.inference.solution import JointTest, Wald
from bothways.model.likelihood import Likelihood
from bothways.numerics.studentized_range import range_tail
from bothways.results import Fit

_MOST_ITERATIONS, _MOST_BRANCHES = 2000, 30
_NEARLY_QUADRATIC, _NEWTON_STEPS = 0.02, 3
_REACHED = 1e-8  # standard errors from an interval's end; Newton's error is below the square of its last step
_SAME_BRANCH = 1e-6  # in the root of twice the drop
_APART = 0.01  # in the predictors
_SLIGHT_LEVERAGE = 1e-3  # which would barely change a step


def fit(request: Request) -> Fit:
    model = request.model
    if shortage := existence.too_few_rows(request):
        return shortage
    likelihood = Likelihood.of(model)
    try:
        surface = _Surface(likelihood)
        top = surface.top
        solution = _Profiled(
            model,
            likelihood.parameters(top.theta[None]),
            likelihood.to_working @ top.factor,
            request.level,
            known=model.reduction.estimable,
            surface=surface,
        )
        statistics = {"df_residual": model.residual_df}
        notes = existence.aliasing_notes(model) + surface.notes
        anova = () if request.frugal else tests_of_terms(model, solution.penalised_ratio, "penalised likelihood ratio")
        return finish(request, solution, coefficients(solution), statistics=statistics, anova=anova, notes=notes)
    except NotConvergedError:
        failure = "Firth's fit or one of its profiles did not converge, so there are no estimates."
        return existence.without_numbers(request, failure, "not_converged")


class _State:
    """The penalised log-likelihood at a point, and a factor of the inverse information."""

    def __init__(self, likelihood: Likelihood, theta: Floats) -> None:
        self.likelihood, self.theta, self.information = likelihood, theta, likelihood.information(theta)
        curvatures, axes = np.linalg.eigh(self.information)
        curvatures = np.maximum(curvatures, 1e-300)
        self.value = float(likelihood.log_density(theta[None])[0] + np.log(curvatures).sum() / 2)
        self.factor = axes / np.sqrt(curvatures)

    @cached_property
    def ascent(self) -> tuple[Floats, Floats]:
        """The gradient, and a curvature to step by. The penalty acts as h more trials in each row, half successes."""
        likelihood, gradient, curvature = self.likelihood, np.zeros(len(self.theta)), self.information.copy()
        for rows in likelihood.row_blocks():
            z, eta, weights = likelihood.z[rows], likelihood.eta(self.theta, rows), likelihood.weights[rows]
            variance, whitened = likelihood.family.information(eta), (self.factor.T @ z.T).T
            leverage = np.minimum(variance[0, 0] * weights * row_products(whitened, whitened), 1.0)
            y = likelihood.y[0, rows]
            gradient += ((weights + leverage) * likelihood.family.score(y, eta)[0] + leverage * (0.5 - y)) @ z
            if leverage.max() > _SLIGHT_LEVERAGE * weights.min():
                curvature += likelihood.gram(rows, variance * leverage)
        return gradient, curvature


class _Surface:
    """The penalised likelihood's highest maximum, and any others that were found."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.branches = likelihood, Branches.of(likelihood)
        start, free = likelihood.start(), np.eye(likelihood.dimension)
        if self.branches:
            found = self.branches.maxima(start, free, search=True)
            distinct = np.sort(np.unique(found.round(3), axis=0, return_index=True)[1])
            self.peaks = [_State(likelihood, theta) for theta in found[distinct]]
        else:
            self.peaks = [self.maximum(start, free)]
        self.top = self.peaks[0]

    @property
    def notes(self) -> tuple[str, ...]:
        others = [peak for peak in self.peaks if np.abs(peak.theta - self.top.theta).max() > _APART]
        if not others:
            return ()
        is_tied = any(peak.value > self.top.value - TIED for peak in others)
        which = "one of two or more that are equally high" if is_tied else "the highest that was found"
        return (f"The penalised likelihood has several maxima. The estimates are at {which}.",)

    def maximum(self, start: Floats, free: Floats, search: bool = True) -> _State:
        """Along the columns of `free`. Without `search`, it is that of the branch on which the start lies."""
        if not free.size:
            return _State(self.likelihood, start)
        if self.branches:
            return _State(self.likelihood, self.branches.maxima(start, free, search)[0])
        return _maximise(_State(self.likelihood, start), free)


@dataclass(frozen=True)
class _Profiled(Wald):
    """Linear functions are profiled, and any other keeps its Wald interval."""

    surface: _Surface = field(kw_only=True)

    def summarise(self, quantity: Quantity, errors: bool = True) -> tabulate.Columns:
        """Tukey's adjustment carries over as a larger cut-off and the matching tail."""
        columns = dict(super().summarise(quantity))
        if not isinstance(quantity, Linear):
            return columns
        for index in np.flatnonzero(columns["sd"] > 0):
            progress.report("profile", int(index) + 1, len(quantity.rows))
            estimate, sd = columns["estimate"][index], columns["sd"][index]
            profile = _Profile(self.surface, quantity.rows[index] @ self.surface.likelihood.basis)
            cut = (columns["upper"][index] - estimate) / sd
            columns["lower"][index], columns["upper"][index] = (estimate + sd * profile.reach(c) for c in (-cut, cut))
            means = 0 if quantity.compared is None else int(quantity.compared[index])
            root = profile.root(-estimate / sd)[0]
            columns["p_value"][index] = range_tail(root * np.sqrt(2), means, np.inf) if means > 2 else 2 * ndtr(-root)
        return columns

    def penalised_ratio(self, rows: Floats, given: Floats) -> JointTest | None:
        """As in logistf, a smaller model keeps the penalty of the full one."""
        both = np.concatenate([given, rows])
        if not self.known(both).all():
            return None
        return JointTest(len(rows), max(2 * (self._peak_without(given) - self._peak_without(both)), 0.0), np.inf)

    def _peak_without(self, rows: Floats) -> float:
        if not len(rows):
            return self.surface.top.value
        likelihood = self.surface.likelihood
        free = np.linalg.qr((rows @ likelihood.basis).T, "complete")[0][:, len(rows) :]
        return self.surface.maximum(free @ (free.T @ likelihood.start()), free).value


class _Profile:
    """The penalised likelihood with one linear function held a given number of standard errors from its estimate."""

    def __init__(self, surface: _Surface, functional: Floats) -> None:
        self.surface, self.top = surface, surface.top
        whitened = functional @ self.top.factor
        self.functional = functional / np.linalg.norm(whitened)
        self.direction = self.top.factor @ whitened / np.linalg.norm(whitened)
        self.free = null_space(functional[None])
        self.visited = {float(self.functional @ (peak.theta - self.top.theta)): peak for peak in surface.peaks}

    def root(self, distance: float, origin: float | None = None, search: bool = True) -> tuple[float, float]:
        """The square root of twice the drop from the peak, and the drop's derivative."""
        if origin is None:
            origin = min(self.visited, key=lambda other: abs(other - distance))
        start = self.visited[origin].theta + (distance - origin) * self.direction
        found = self.visited[distance] = self.surface.maximum(start, self.free, search)
        return self._root_at(found), -float(found.ascent[0] @ self.direction)

    def _root_at(self, state: _State) -> float:
        return math.sqrt(max(2 * (self.top.value - state.value), 0.0))

    def reach(self, cut: float) -> float:
        """The furthest distance at which the root is the cut. Newton's method will do if that is all but linear."""
        if not self.surface.branches:
            distance, (root, slope) = cut, self.root(cut)
            if max(abs(root - abs(cut)), abs(slope - cut)) < _NEARLY_QUADRATIC * abs(cut):
                for _ in range(_NEWTON_STEPS):
                    distance += (step := (abs(cut) - root) * root / slope)
                    if step**2 < _REACHED:
                        return distance
                    root, slope = self.root(distance)
        for _ in range(_MOST_BRANCHES):
            end = self._end_of_branch(cut)
            if abs(self.root(end, self._furthest_within(cut))[0] - abs(cut)) < _SAME_BRANCH:
                return end
        raise NotConvergedError

    def _furthest_within(self, cut: float) -> float:
        """A point above the cut is surely in the interval, whereas one below it may only be on a lower branch."""
        within = (distance for distance, state in self.visited.items() if self._root_at(state) < abs(cut))
        return max(within, key=lambda distance: distance * cut)

    def _end_of_branch(self, cut: float) -> float:
        @cache
        def excess(distance: float) -> float:
            return self.root(distance, self._furthest_within(cut), search=False)[0] - abs(cut)

        inner = self._furthest_within(cut)
        outer = inner + cut / 2
        while excess(outer) < 0:
            inner, outer = outer, outer + 1.5 * (outer - inner)
        return float(brentq(excess, inner, outer, xtol=1e-8))


def _maximise(state: _State, free: Floats) -> _State:
    """Along the columns of `free`."""
    likelihood = state.likelihood
    for _ in range(_MOST_ITERATIONS):
        gradient, curvature = state.ascent
        slope = gradient @ free
        move = np.linalg.lstsq(free.T @ curvature @ free, slope)[0]
        if slope @ move < DECREMENT:
            return state
        step = free @ move
        step *= min(1.0, 5 / np.abs(likelihood.z @ step).max())
        for _ in range(50):
            reached = _State(likelihood, state.theta + step)
            if reached.value >= state.value - 1e-13 * abs(state.value):
                break
            step /= 2
        state = reached
    raise NotConvergedError
