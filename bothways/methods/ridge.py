"""Ridge regression: minimises RSS + penalty * sum(b^2). It gives point estimates alone."""

import numpy as np
from scipy.linalg import solve_triangular

from bothways.arrays import Floats, triangle
from bothways.inference.penalised import PATH_POINTS, Problem, penalised_fit
from bothways.inference.request import Request
from bothways.results import Fit


class Ridge:
    software: tuple[str, ...] = ()

    def grid(self, problem: Problem) -> Floats:
        squares = np.linalg.svd(problem.x, compute_uv=False) ** 2
        largest = squares[0] or 1.0
        return np.geomspace(
            1e3 * largest, 1e-4 * np.min(squares[squares > 1e-12 * largest], initial=largest), PATH_POINTS
        )

    def path(self, problem: Problem, penalties: Floats) -> Floats:
        left, sizes, right = np.linalg.svd(problem.x, full_matrices=False)
        return right.T @ ((sizes * (problem.y @ left))[:, None] / (sizes[:, None] ** 2 + penalties))

    def solve(self, problem: Problem, penalty: float) -> tuple[Floats, Floats]:
        """By QR, which unlike the SVD loses nothing to columns of very different size."""
        k = problem.x.shape[1]
        stacked = triangle(np.c_[problem.x, problem.y], np.sqrt(penalty) * np.eye(k, k + 1))
        return solve_triangular(stacked[:k, :k], stacked[:k, k]), np.zeros((k, 0))


def fit(request: Request) -> Fit:
    return penalised_fit(request, Ridge())
