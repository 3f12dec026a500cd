"""Firth's logistic regression, whose estimates are finite under separation.

It maximises the log-likelihood plus half the log determinant of the information. Intervals and tests come from
profiling that penalised likelihood (Heinze and Schemper, 2002), as Wald's are poor just where the method is needed.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import brentq
from scipy.special import ndtr

from bothways import progress
from bothways.arrays import Floats, row_norms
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


class _NotConvergedError(ArithmeticError):
    pass


def fit(request: Request) -> Fit:
    model = request.model
    if shortage := existence.too_few_rows(request):
        return shortage
    likelihood = Likelihood.of(model)
    try:
        theta, peak = _maximise(likelihood, likelihood.start(), np.eye(likelihood.dimension))
        factor = _state(likelihood, theta)[1]
        solution = _Profiled(
            model,
            likelihood.parameters(theta[None]),
            likelihood.to_working @ factor,
            request.level,
            known=model.reduction.estimable,
            top=_Top(likelihood, theta, factor, peak),
        )
        statistics = {"df_residual": model.residual_df}
        notes = existence.aliasing_notes(model)
        anova = () if request.frugal else tests_of_terms(model, solution.penalised_ratio, "penalised likelihood ratio")
        return finish(request, solution, coefficients(solution), statistics=statistics, anova=anova, notes=notes)
    except _NotConvergedError:
        failure = "Firth's fit or one of its profiles did not converge, so there are no estimates."
        return existence.without_numbers(request, failure, "not_converged")


class _Top(NamedTuple):
    likelihood: Likelihood
    theta: Floats
    factor: Floats
    peak: float


@dataclass(frozen=True)
class _Profiled(Wald):
    """Linear functions are profiled, and any other keeps its Wald interval."""

    top: _Top = field(kw_only=True)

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
            root = profile.root(-estimate / sd)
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
            return self.top.peak
        likelihood = self.top.likelihood
        free = np.linalg.qr((rows @ likelihood.basis).T, "complete")[0][:, len(rows) :]
        start = free @ (free.T @ likelihood.start())
        return _maximise(likelihood, start, free)[1] if free.size else _state(likelihood, start)[0]


class _Profile:
    """The penalised likelihood with one linear function held a given number of standard errors from its estimate."""

    def __init__(self, top: _Top, functional: Floats) -> None:
        self.top, whitened = top, functional @ top.factor
        self.direction = top.factor @ whitened / np.linalg.norm(whitened)
        self.free = null_space(functional[None])
        self.visited = {0.0: top.theta}

    def root(self, distance: float) -> float:
        """The square root of twice the drop from the peak."""
        nearest = min(self.visited, key=lambda other: abs(other - distance))
        start = self.visited[nearest] + (distance - nearest) * self.direction
        self.visited[distance], value = _maximise(self.top.likelihood, start, self.free)
        return float(np.sqrt(max(2 * (self.top.peak - value), 0.0)))

    def reach(self, cut: float) -> float:
        inner, outer = 0.0, cut
        while self.root(outer) < abs(cut):
            inner, outer = outer, 1.5 * outer
        return float(brentq(lambda distance: self.root(distance) - abs(cut), inner, outer, xtol=1e-7))


def _state(likelihood: Likelihood, theta: Floats) -> tuple[float, Floats]:
    """The penalised log-likelihood, and a factor of the inverse information."""
    curvatures, axes = np.linalg.eigh(likelihood.information(theta))
    curvatures = np.maximum(curvatures, 1e-300)
    return float(likelihood.log_density(theta[None])[0] + np.log(curvatures).sum() / 2), axes / np.sqrt(curvatures)


def _maximise(likelihood: Likelihood, theta: Floats, free: Floats) -> tuple[Floats, float]:
    """Along the columns of `free`. The penalty acts as h more trials in each row, half of them successes."""
    value, factor = _state(likelihood, theta)
    for _ in range(_MOST_ITERATIONS):
        curvature = likelihood.family.information(likelihood.eta(theta))[0, 0] * likelihood.weights
        leverage = np.minimum(curvature * row_norms(likelihood.z @ factor) ** 2, 1.0)
        weights = likelihood.weights + leverage
        augmented = replace(likelihood, y=(likelihood.y * likelihood.weights + leverage / 2) / weights, weights=weights)
        slope = augmented.gradient(theta[None])[0] @ free
        move = np.linalg.lstsq(free.T @ augmented.information(theta) @ free, slope)[0]
        if slope @ move < 1e-14:
            return theta, value
        step = free @ move
        step *= min(1.0, 5 / np.abs(likelihood.z @ step).max())
        for _ in range(50):
            reached, next_factor = _state(likelihood, theta + step)
            if reached >= value - 1e-13 * abs(value):
                break
            step /= 2
        theta, value, factor = theta + step, reached, next_factor
    raise _NotConvergedError
