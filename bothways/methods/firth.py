"""Firth's logistic regression, whose estimates are finite under separation.

It maximises the log-likelihood plus half the log determinant of the information. Intervals and tests come from
profiling that penalised likelihood (Heinze and Schemper, 2002), as Wald's are poor just where the method is needed.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import brentq
from scipy.special import ndtr

from bothways import progress
from bothways.arrays import Floats, row_products
from bothways.inference import existence, tabulate
from bothways.inference.anova import tests_of_terms
from bothways.inference.finish import coefficients, finish
from bothways.inference.quantities import Linear, Quantity
from bothways.inference.request import Request
from bothways.inference.solution import JointTest, Wald
from bothways.model.likelihood import Likelihood
from bothways.numerics.studentized_range import range_tail
from bothways.results import Fit

_MOST_ITERATIONS = 2000
_NEARLY_QUADRATIC, _NEWTON_STEPS = 0.02, 3
_REACHED = 1e-8  # standard errors from an interval's end; Newton's error is below the square of its last step
_SLIGHT_LEVERAGE = 1e-3  # which would barely change a step


class _NotConvergedError(ArithmeticError):
    pass


def fit(request: Request) -> Fit:
    model = request.model
    if shortage := existence.too_few_rows(request):
        return shortage
    likelihood = Likelihood.of(model)
    try:
        top = _maximise(_State(likelihood, likelihood.start()), np.eye(likelihood.dimension))
        solution = _Profiled(
            model,
            likelihood.parameters(top.theta[None]),
            likelihood.to_working @ top.factor,
            request.level,
            known=model.reduction.estimable,
            top=top,
        )
        statistics = {"df_residual": model.residual_df}
        notes = existence.aliasing_notes(model)
        anova = () if request.frugal else tests_of_terms(model, solution.penalised_ratio, "penalised likelihood ratio")
        return finish(request, solution, coefficients(solution), statistics=statistics, anova=anova, notes=notes)
    except _NotConvergedError:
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


@dataclass(frozen=True)
class _Profiled(Wald):
    """Linear functions are profiled, and any other keeps its Wald interval."""

    top: _State = field(kw_only=True)

    def summarise(self, quantity: Quantity, errors: bool = True) -> tabulate.Columns:
        """Tukey's adjustment carries over as a larger cut-off and the matching tail."""
        columns = dict(super().summarise(quantity))
        if not isinstance(quantity, Linear):
            return columns
        for index in np.flatnonzero(columns["sd"] > 0):
            progress.report("profile", int(index) + 1, len(quantity.rows))
            estimate, sd = columns["estimate"][index], columns["sd"][index]
            profile = _Profile(self.top, quantity.rows[index] @ self.top.likelihood.basis)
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
            return self.top.value
        likelihood = self.top.likelihood
        free = np.linalg.qr((rows @ likelihood.basis).T, "complete")[0][:, len(rows) :]
        start = _State(likelihood, free @ (free.T @ likelihood.start()))
        return (_maximise(start, free) if free.size else start).value


class _Profile:
    """The penalised likelihood with one linear function held a given number of standard errors from its estimate."""

    def __init__(self, top: _State, functional: Floats) -> None:
        self.top, whitened = top, functional @ top.factor
        self.direction = top.factor @ whitened / np.linalg.norm(whitened)
        self.free = null_space(functional[None])
        self.visited = {0.0: top.theta}

    def root(self, distance: float) -> tuple[float, float]:
        """The square root of twice the drop from the peak, and the drop's derivative."""
        nearest = min(self.visited, key=lambda other: abs(other - distance))
        start = self.visited[nearest] + (distance - nearest) * self.direction
        found = _maximise(_State(self.top.likelihood, start), self.free)
        self.visited[distance] = found.theta
        return math.sqrt(max(2 * (self.top.value - found.value), 0.0)), -float(found.ascent[0] @ self.direction)

    def reach(self, cut: float) -> float:
        """Newton's method will do for a profile that is all but quadratic. Any other may have several branches."""
        distance, (root, slope) = cut, self.root(cut)
        if max(abs(root - abs(cut)), abs(slope - cut)) < _NEARLY_QUADRATIC * abs(cut):
            for _ in range(_NEWTON_STEPS):
                distance += (step := (abs(cut) - root) * root / slope)
                if step**2 < _REACHED:
                    return distance
                root, slope = self.root(distance)
        inner, outer = 0.0, cut
        while self.root(outer)[0] < abs(cut):
            inner, outer = outer, 1.5 * outer
        return float(brentq(lambda distance: self.root(distance)[0] - abs(cut), inner, outer, xtol=1e-7))


def _maximise(state: _State, free: Floats) -> _State:
    """Along the columns of `free`."""
    likelihood = state.likelihood
    for _ in range(_MOST_ITERATIONS):
        gradient, curvature = state.ascent
        slope = gradient @ free
        move = np.linalg.lstsq(free.T @ curvature @ free, slope)[0]
        if slope @ move < 1e-14:
            return state
        step = free @ move
        step *= min(1.0, 5 / np.abs(likelihood.z @ step).max())
        for _ in range(50):
            reached = _State(likelihood, state.theta + step)
            if reached.value >= state.value - 1e-13 * abs(state.value):
                break
            step /= 2
        state = reached
    raise _NotConvergedError
