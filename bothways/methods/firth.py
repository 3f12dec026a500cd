"""Firth's logistic regression, whose estimates are finite under separation.

It maximises the log-likelihood plus half the log determinant of the information. Intervals and tests come from
profiling that penalised likelihood (Heinze and Schemper, 2002), as Wald's are poor just where the method is needed.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import brentq

from bothways import progress
from bothways.arrays import Floats, Integers, row_norms
from bothways.inference import existence, tabulate
from bothways.inference.finish import finish
from bothways.inference.likelihood import Likelihood
from bothways.inference.request import Request
from bothways.inference.response_scale import glm_predictor
from bothways.inference.solution import Wald
from bothways.records import Fit

_MOST_ITERATIONS = 2000


class _NotConvergedError(ArithmeticError):
    pass


def fit(request: Request) -> Fit:
    design, reduction = request.design, request.reduction
    if shortage := existence.too_few_rows(design, reduction):
        return shortage
    basis = reduction.basis * np.sqrt(reduction.total_weight)
    likelihood = Likelihood.of(design, basis)
    try:
        theta, peak = _maximise(likelihood, likelihood.start(), np.eye(reduction.rank))
        factor = _state(likelihood, theta)[1]
        solution = _Profiled(Wald(basis @ theta, basis @ factor, request.level), likelihood, basis, theta, factor, peak)
        coefficients = tabulate.blanked(solution.linear(reduction.to_printed), reduction.is_arbitrary)
        solution = replace(solution, wald=replace(solution.wald, known=reduction.estimable))
        found = Fit(
            "confidence",
            tabulate.estimates(tabulate.coefficient_keys(design), coefficients),
            **tabulate.predictions(design, glm_predictor(design, likelihood.family, solution.wald)),
            statistics={"n": design.n, "df_residual": design.n - reduction.rank},
            notes=existence.aliasing_notes(design, reduction),
        )
        return finish(request, found, solution)  # type: ignore[arg-type]
    except _NotConvergedError:
        failure = "Firth's fit or one of its profiles did not converge, so there are no estimates."
        return existence.without_numbers(design, "confidence", failure, status="not_converged")


@dataclass(frozen=True)
class _Profiled:
    wald: Wald
    likelihood: Likelihood
    basis: Floats
    theta: Floats
    factor: Floats
    peak: float

    @property
    def centre(self) -> Floats:
        return self.wald.centre

    def linear(self, rows: Floats, means: Integers | None = None) -> tabulate.Columns:
        """Tukey's adjustment carries over as a larger cut-off and the matching tail."""
        columns = dict(self.wald.linear(rows, means))
        for index in np.flatnonzero(columns["sd"] > 0):
            progress.report("profile", int(index) + 1, len(rows))
            estimate, sd = columns["estimate"][index], columns["sd"][index]
            profile, cut = _Profile(self, rows[index] @ self.basis), (columns["upper"][index] - estimate) / sd
            columns["lower"][index], columns["upper"][index] = (estimate + sd * profile.reach(c) for c in (-cut, cut))
            root = profile.root(-estimate / sd)
            unit = Wald(np.array([root]), np.eye(1), self.wald.level)
            columns["p_value"][index] = unit.linear(np.eye(1), None if means is None else means[[index]])["p_value"][0]
        return columns


class _Profile:
    """The penalised likelihood with one linear function held a given number of standard errors from its estimate."""

    def __init__(self, solution: _Profiled, functional: Floats) -> None:
        self.solution, whitened = solution, functional @ solution.factor
        self.direction = solution.factor @ whitened / np.linalg.norm(whitened)
        self.free = null_space(functional[None])
        self.visited = {0.0: solution.theta}

    def root(self, distance: float) -> float:
        """The square root of twice the drop from the peak."""
        nearest = min(self.visited, key=lambda other: abs(other - distance))
        start = self.visited[nearest] + (distance - nearest) * self.direction
        self.visited[distance], value = _maximise(self.solution.likelihood, start, self.free)
        return float(np.sqrt(max(2 * (self.solution.peak - value), 0.0)))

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
