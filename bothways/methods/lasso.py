"""The lasso: minimises RSS + penalty * sum(|b|). It gives point estimates alone."""

import warnings

import numpy as np
from scipy.linalg import null_space
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from bothways.arrays import Floats
from bothways.inference.penalised import PATH_POINTS, Problem, penalised_fit
from bothways.inference.request import Request
from bothways.results import Fit

_OPTIMALITY = 1e-7


class Lasso:
    software: tuple[str, ...] = ("scikit-learn",)

    def grid(self, problem: Problem) -> Floats:
        largest = 2 * np.abs(problem.y @ problem.x).max() or 1.0
        rows, columns = problem.x.shape
        return np.geomspace(largest, largest * (1e-4 if rows > columns else 1e-2), PATH_POINTS)

    def path(self, problem: Problem, penalties: Floats, tolerance: float = 1e-7) -> Floats:
        """scikit-learn divides the sum of squares by twice the rows that it is given."""
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # `solve` checks for itself
            alphas = penalties / (2 * len(problem.y))
            return lasso_path(problem.x, problem.y, alphas=alphas, tol=tolerance, max_iter=20_000)[1]

    def solve(self, problem: Problem, penalty: float) -> tuple[Floats, Floats] | None:
        """Coordinate descent finds the signs; given them, the solution is a linear system's."""
        x, y, grid = problem.x, problem.y, self.grid(problem)
        for tolerance in (1e-8, 1e-13):
            slopes = self.path(problem, np.r_[grid[grid > penalty], penalty], tolerance)[:, -1]
            signs, active = np.sign(slopes), slopes != 0
            inverse = np.linalg.pinv(x[:, active], rtol=1e-12)
            slopes[active] = inverse @ (y - penalty / 2 * signs[active] @ inverse)
            correlations = 2 * (y - x @ slopes) @ x / penalty
            slack = _OPTIMALITY + 1e-13 * grid[0] / penalty
            if np.all(np.abs(correlations) < 1 + slack) and np.all(
                np.abs(correlations - np.sign(slopes))[active] < slack
            ):
                return slopes, _ties(x, np.abs(correlations) > 1 - slack) if active.any() else np.zeros(
                    (len(slopes), 0)
                )
        return None


def _ties(x: Floats, at_the_bound: np.ndarray) -> Floats:
    """Collinear columns that all press on the bound can trade their coefficients (Tibshirani, 2013)."""
    found = null_space(x[:, at_the_bound], rcond=1e-10)
    directions = np.zeros((x.shape[1], found.shape[1]))
    directions[at_the_bound] = np.where(np.abs(found) > 1e-8, found, 0.0)
    return directions


def fit(request: Request) -> Fit:
    return penalised_fit(request, Lasso())
