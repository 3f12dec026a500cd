"""What ridge and the lasso share: scaled columns, the path, and cross-validation from one QR factor for each fold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.linalg import solve_triangular

from bothways import progress
from bothways.arrays import Floats, row_norms, triangle
from bothways.design.design import Design
from bothways.errors import InputError
from bothways.inference import existence, tabulate
from bothways.inference.finish import finish
from bothways.inference.request import Request
from bothways.inference.solution import Wald
from bothways.model.parameters import Parameters
from bothways.results import Fit, PenaltyPath

FOLDS = 10
PATH_POINTS = 100
_MOST_CURVES = 30
_ROUNDING = 1e-13  # of the largest part that a slope has in the fitted values
_LONGEST_PATTERN = 1_000_000


@dataclass(frozen=True)
class Problem:
    """Minimise |y - x b|^2 plus a penalty on b, the printed slopes times `scale`."""

    factor: Floats
    """Of a column of ones, the working slope columns and the response."""
    to_printed: Floats
    """For the slopes alone."""
    intercept: bool
    standardize: bool

    @cached_property
    def printed(self) -> Floats:
        return solve_triangular(self.to_printed, self.factor[:, 1:-1].T, trans="T", unit_diagonal=True).T

    @cached_property
    def scale(self) -> Floats:
        """Each column's sd with divisor n, as in glmnet; 1 for a constant one."""
        sds = row_norms(self.printed[1:].T)
        varies = sds > 1e-12 * row_norms(self.printed.T)
        return np.where(varies & self.standardize, sds / self.factor[0, 0], 1.0)

    @cached_property
    def x(self) -> Floats:
        return self.printed[int(self.intercept) :] / self.scale

    @property
    def y(self) -> Floats:
        return self.factor[int(self.intercept) :, -1]

    def working(self, solutions: Floats) -> Floats:
        """(1 + slopes, cases): the intercept, which is zero if the model has none, and the working slopes."""
        slopes = solve_triangular(self.to_printed, solutions / self.scale[:, None], unit_diagonal=True)
        level = (self.factor[0, -1] - self.factor[0, 1:-1] @ slopes) / self.factor[0, 0]
        return np.vstack([level * self.intercept, slopes])


class Penalty(Protocol):
    software: tuple[str, ...]

    def grid(self, problem: Problem) -> Floats:
        """From a penalty that leaves nothing to one that changes little."""

    def path(self, problem: Problem, penalties: Floats) -> Floats:
        """(slopes, penalties)."""

    def solve(self, problem: Problem, penalty: float) -> tuple[Floats, Floats] | None:
        """To full accuracy, with the directions along which the solution is not unique. None on failure."""


def problems(request: Request, folds: int, standardize: bool) -> tuple[Callable[[Floats], Problem], list[Floats]]:
    """A maker of problems from factors, and each fold's factor."""
    design, reduction, lead = request.design, request.reduction, int(request.design.coding.intercept)
    if len(design.names) == lead:
        raise InputError("the formula has no slopes to penalise.")
    frequency, shares = design.frequency(), _fold_counts(design, folds, request.rng)
    factors = [np.zeros((0, len(design.names) + 2 - lead))] * folds
    for block in design.blocks():
        rows = np.c_[np.ones(len(block.y)), block.x[:, lead:], block.y - reduction.origin[0] - block.offset]
        for fold, counts in enumerate(shares(block.rows)):
            weights = (block.weights * counts / frequency[block.rows])[counts > 0]
            factors[fold] = _trimmed(factors[fold], rows[counts > 0] * np.sqrt(weights)[:, None])
    return lambda rows: Problem(_trimmed(rows), reduction.to_printed[lead:, lead:], bool(lead), standardize), factors


def _trimmed(*stacked: Floats) -> Floats:
    """With more columns than rows, the triangle's last rows are zero."""
    return triangle(*stacked)[: sum(map(len, stacked))]


def _fold_counts(design: Design, folds: int, rng: np.random.Generator) -> Callable[[slice], Floats]:
    """How many of each row's observations fall in each fold, just as if the rows had been written out."""
    pattern = rng.permutation(int(min(design.n, _LONGEST_PATTERN))) % folds
    so_far = np.c_[np.zeros(folds, int), np.cumsum(pattern == np.arange(folds)[:, None], axis=1)]
    ends = np.r_[0, np.cumsum(design.frequency())].astype(np.int64)

    def counts(rows: slice) -> Floats:
        laps, rest = np.divmod(ends[rows.start : rows.stop + 1], len(pattern))
        return np.diff(so_far[:, -1:] * laps + so_far[:, rest], axis=1)

    return counts


def penalised_fit(request: Request, penalty: Penalty) -> Fit:
    design, reduction, chosen = request.design, request.reduction, request.options.penalty
    if chosen == "cv" and design.n < 4:
        raise InputError("cross-validation needs at least four rows. Give `penalty` a number.")
    make, factors = problems(
        request, int(min(FOLDS, design.n)) if chosen == "cv" else 1, bool(request.options.standardize)
    )
    problem = make(np.vstack(factors))
    grid = penalty.grid(problem)
    errors = standard_errors = np.zeros(0)
    if chosen == "cv":
        errors, standard_errors = _cross_validate(make, factors, penalty, grid)
    else:
        grid = np.sort(np.r_[grid, chosen])[::-1]
    value = float(grid[errors.argmin()] if chosen == "cv" else chosen or 0)
    solved = penalty.solve(problem, value)
    if solved is None:
        failure = "The optimiser did not converge, so there are no estimates. Standardise, or raise the penalty."
        return existence.without_numbers(request, failure, "not_converged")

    lead = int(design.coding.intercept)
    parts = np.abs(solved[0]) * row_norms(problem.x.T)
    solved[0][parts < _ROUNDING * parts.max(initial=0)] = 0  # or noise would pass for a value
    gamma = problem.working(solved[0][:, None])[1 - lead :, 0] + reduction.origin
    ties = (problem.working(solved[1]) - problem.working(0 * solved[1]))[1 - lead :]
    estimate = Parameters(gamma[None], {"sigma": np.array([np.nan])})
    wald = Wald(
        request.model, estimate, np.full((len(gamma), 1), np.nan), request.level, known=lambda x: _ignores(x, ties)
    )
    # The slopes are taken as solved, so that a zero is exactly zero.
    values = np.r_[(reduction.to_printed[0] @ gamma,) * lead, solved[0] / problem.scale]
    unique = wald.known(reduction.to_printed)
    tied = [name for name, is_unique in zip(design.names, unique, strict=True) if not is_unique]
    path = penalty.path(problem, grid)
    shown = np.argsort(-np.abs(path).max(axis=1), kind="stable")[:_MOST_CURVES]
    return finish(
        request,
        wald,
        tabulate.estimates(request.model.coefficient_keys, tabulate.blanked({"estimate": values}, ~unique)),
        statistics={"penalty": value},
        notes=existence.tie_notes(tied),
        software=penalty.software,
        path=PenaltyPath(
            tuple(grid.tolist()),
            {design.names[lead + j]: tuple(path[j].tolist()) for j in shown},
            tuple(errors.tolist()),
            tuple(standard_errors.tolist()),
        ),
    )


def _ignores(rows: Floats, directions: Floats) -> np.ndarray:
    sizes = np.abs(rows) @ np.abs(directions)
    return np.all(np.abs(rows @ directions) <= 1e-7 * sizes, axis=1)


def _cross_validate(
    make: Callable[[Floats], Problem], factors: list[Floats], penalty: Penalty, grid: Floats
) -> tuple[Floats, Floats]:
    """The mean squared error of prediction at each penalty, and its standard error across folds."""
    sizes, errors = np.array([factor[0, 0] ** 2 for factor in factors]), []
    for fold, held_out in enumerate(factors):
        progress.report("fold", fold + 1, len(factors))
        training = make(np.vstack(factors[:fold] + factors[fold + 1 :]))
        # The sum of squares shrinks with the rows, so the penalty shrinks with it.
        fitted = training.working(penalty.path(training, grid * (1 - sizes[fold] / sizes.sum())))
        errors.append(np.sum((held_out[:, -1:] - held_out[:, :-1] @ fitted) ** 2, axis=0) / sizes[fold])
    mean = np.average(errors, axis=0, weights=sizes)
    return mean, np.sqrt(np.average((errors - mean) ** 2, axis=0, weights=sizes) / (len(factors) - 1))
