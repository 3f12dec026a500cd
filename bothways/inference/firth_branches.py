"""The several maxima of Firth's penalised likelihood, where the data are few or nearly separated.

By Cauchy and Binet, the determinant of the information is a sum over the sets of k rows, and each term is log-concave.
So there may be a maximum for each set of rows that can hold the leverage, by lying near a probability of a half. The
further starts therefore bring one row to a half, or push it away, or stretch all the predictors.
"""

from dataclasses import dataclass

import numpy as np

from bothways.arrays import Floats
from bothways.model.likelihood import Likelihood

_WORK = 1 << 21  # multiplications in a step from all the starts
_FEWEST_STARTS, _MOST_STARTS = 8, 96
_UNCERTAIN = 1.0  # a variance of a row's predictor. Wherever all are below 2, the function is concave
_STRETCHES = (-1.0, 1.0, 3.0, 7.0)
_PUSHES = (3.0, -3.0, 8.0)  # standard errors, towards the row's own outcome
_LEADERS = 3
_MOST_ITERATIONS = 200
DECREMENT = 1e-14
_SHORT_STEP = 1e-4  # in the predictors; its gain may be lost in rounding
TIED = 1e-9


class NotConvergedError(ArithmeticError):
    pass


@dataclass(frozen=True)
class Branches:
    likelihood: Likelihood
    starts: int

    @classmethod
    def of(cls, likelihood: Likelihood) -> "Branches | None":
        """None if the model is too large to search, or if the data settle every row's predictor."""
        n, k = likelihood.z.shape
        branches = cls(likelihood, min(_WORK // (n * k * min(n, k * k)), _MOST_STARTS))
        if branches.starts < _FEWEST_STARTS:
            return None
        information = likelihood.information(branches.maxima(likelihood.start(), np.eye(k), search=False)[0])
        variances = np.sum(likelihood.z.T * np.linalg.solve(information, likelihood.z.T), axis=0)
        return branches if variances.max() > _UNCERTAIN else None

    def maxima(self, start: Floats, free: Floats, search: bool) -> Floats:
        """Along the columns of `free`, the highest first. A search goes on around each of the few highest."""
        points, values = self._climb(start[None], free)
        searched: list[float] = []
        tied = TIED + 1e-13 * self.likelihood.weights.sum()  # large counts round more
        while search and (
            waiting := [at for at in _leaders(values, tied) if not _is_among(values[at], searched, tied)]
        ):
            searched.append(values[waiting[0]])
            more, heights = self._climb(self._around(points[waiting[0]], free), free)
            points, values = np.r_[points, more], np.r_[values, heights]
        best = _leaders(values, tied)[0]
        if not np.isfinite(values[best]):
            raise NotConvergedError
        return np.r_[points[[best]], points[np.isfinite(values)]]

    def _around(self, point: Floats, free: Floats) -> Floats:
        likelihood = self.likelihood
        information, eta = likelihood.information(point), likelihood.eta(point)[0]
        z, covariance = likelihood.z @ free, np.linalg.pinv(free.T @ information @ free, hermitian=True)
        sd = np.sqrt(np.maximum(np.sum(z @ covariance * z, axis=1), 1e-12))
        moves = z @ covariance / sd[:, None]  # each raises its row's predictor by one standard error
        distinct = np.unique(np.c_[eta, sd].round(7), axis=0, return_index=True)[1]
        count = (self.starts - len(_STRETCHES)) // 2
        nearest = distinct[np.argsort((np.abs(eta) / sd**2)[distinct].round(7), kind="stable")[:count]]
        leverage = sd**2 * likelihood.weights * likelihood.family.information(eta[None])[0, 0]
        heaviest = distinct[np.argsort(-leverage[distinct].round(7), kind="stable")[: count // len(_PUSHES)]]
        outwards = (np.where(likelihood.y[0] > 0.5, 1, -1)[:, None] * moves)[heaviest]
        stretches = np.outer(_STRETCHES, covariance @ free.T @ information @ point)
        steps = [stretches, -((eta / sd)[:, None] * moves)[nearest], *(push * outwards for push in _PUSHES)]
        return point + np.concatenate(steps) @ free.T

    def _climb(self, starts: Floats, free: Floats) -> tuple[Floats, Floats]:
        """Newton's method in a trust region, from all starts at once. One that does not arrive has no value."""
        z = self.likelihood.z @ free
        points, steps = starts.copy(), np.zeros((len(starts), free.shape[1]))
        values, radius = np.full(len(starts), -np.inf), np.full(len(starts), 2.5)
        climbing = np.arange(len(starts))
        for _ in range(_MOST_ITERATIONS):
            sizes = np.maximum(np.abs(steps[climbing] @ z.T).max(axis=1), 1e-300)
            lengths = np.minimum(sizes, radius[climbing])
            tried = points[climbing] + (steps[climbing] * (lengths / sizes)[:, None]) @ free.T
            value, step, decrement = self._newton(tried, z)
            rose = (value >= values[climbing] - 1e-13 * np.abs(value)) | (sizes < _SHORT_STEP)
            moved = climbing[rose]
            points[moved], values[moved], steps[moved] = tried[rose], value[rose], step[rose]
            radius[climbing] = np.where(rose, np.maximum(radius[climbing], 2 * lengths), lengths / 4)
            if not len(climbing := climbing[~(rose & (decrement < DECREMENT))]):
                break
        values[climbing] = -np.inf
        return points, values

    def _newton(self, points: Floats, z: Floats) -> tuple[Floats, Floats, Floats]:
        """Values, steps in the coefficients of z, and decrements. Where the function bends upwards, steps still rise.

        With the hat matrix H, its diagonal h, v = p(1 - p) and a = 1 - 2p, the negative Hessian in the predictors is
        diag((w + h) v - h a² / 2) + (a a') H² / 2, where the square and the product are of elements.
        """
        likelihood, (n, k) = self.likelihood, self.likelihood.z.shape
        eta, weights = likelihood.eta(points)[:, 0], likelihood.weights
        variance, skew = (2 * np.cosh(np.minimum(np.abs(eta), 300) / 2)) ** -2, -np.tanh(eta / 2)
        q, r = np.linalg.qr(np.sqrt(weights * variance)[..., None] * likelihood.z)
        penalty = np.log(np.maximum(np.abs(np.diagonal(r, axis1=1, axis2=2)), 1e-300)).sum(axis=1)
        leverage, skewed = np.sum(q * q, axis=2), skew[..., None] * z
        slope = (weights * (likelihood.y[0] - 0.5) + (weights + leverage) * skew / 2) @ z
        curvature = (z.T * ((weights + leverage) * variance - leverage * skew**2 / 2)[:, None]) @ z
        if n < k * k:
            curvature += skewed.swapaxes(1, 2) @ (q @ q.swapaxes(1, 2)) ** 2 @ skewed / 2
        else:
            third = skewed.swapaxes(1, 2) @ (q[..., None] * q[..., None, :]).reshape(len(q), n, -1)
            curvature += third @ third.swapaxes(1, 2) / 2
        bends, axes = np.linalg.eigh(curvature)
        along = (slope[:, None] @ axes)[:, 0]
        moves = along / np.maximum(np.abs(bends), 1e-12)
        return (
            likelihood.log_density(points) + penalty,
            (axes @ moves[..., None])[..., 0],
            np.sum(along * moves, axis=1),
        )


def _leaders(values: Floats, tied: float) -> list[int]:
    """The highest few that differ. Of equals the first is taken, so that rounding does not choose."""
    leaders, left = [], values.copy()
    for _ in range(_LEADERS):
        equals = left >= left.max() - tied
        leaders.append(int(equals.argmax()))
        left[equals] = -np.inf
        if left.max() == -np.inf:
            break
    return leaders


def _is_among(value: float, others: list[float], tied: float) -> bool:
    return any(other - tied <= value <= other + tied for other in others)
