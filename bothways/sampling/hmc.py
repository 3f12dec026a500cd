"""Hamiltonian Monte Carlo on many chains at once, with a dense mass matrix and jittered trajectories."""

import math

import numpy as np
from scipy.linalg import solve_triangular

from bothways import progress
from bothways.arrays import Floats
from bothways.sampling.target import Target, safe_log_density

CHAINS = 16
_TARGET_ACCEPTANCE = 0.97  # 0.9 leaves divergences under separation
_MASS_WINDOWS = (40, 60, 100)
_STEP_WINDOW = 60
_MOST_LEAPS = 500
_DIVERGENT_ENERGY = 1000.0


class HamiltonianKernel:
    name = "Hamiltonian Monte Carlo"
    warmup = sum(_MASS_WINDOWS) + _STEP_WINDOW
    draws_per_ess = 1.5
    default_cap = 400_000

    def __init__(self, target: Target, factor: Floats, starts: Floats, rng: np.random.Generator) -> None:
        """`factor` is upper triangular, and factor factor' approximates the covariance."""
        self.target, self.factor, self.rng = target, factor, rng
        self.chains, self.dimension = starts.shape
        self.points, self.values, self.slopes = starts, target.log_density(starts), target.gradient(starts)
        self.step_size = 0.5 / self.dimension**0.25
        self.divergences, self.accepted = 0, list[float]()
        for window in _MASS_WINDOWS:
            self._adapt_mass(self._adapt_step(window)[window // 4 :].reshape(-1, self.dimension))
        self._adapt_step(_STEP_WINDOW)
        self.divergences, self.accepted = 0, []

    @property
    def acceptance(self) -> float:
        return float(np.mean(self.accepted))

    def advance(self, steps: int) -> Floats:
        return np.array([self._transition(self.step_size) for _ in range(steps)])

    def _transition(self, step_size: float) -> Floats:
        # A quarter turn of a standard normal's orbit gives an independent draw. Jitter breaks resonance,
        # and lets a chain on a steep wall get off it.
        duration, step = self.rng.uniform(0.5, 1.5) * math.pi / 2, step_size * self.rng.uniform(0.6, 1.2)
        kick = step * self.factor
        start = self.rng.standard_normal(self.points.shape)
        points, momentum = self.points, start + 0.5 * self.slopes @ kick
        with np.errstate(all="ignore"):
            for _ in range(min(max(round(duration / step), 1), _MOST_LEAPS)):
                points = points + momentum @ kick.T
                slopes = self.target.gradient(points)
                momentum += slopes @ kick
            momentum -= 0.5 * slopes @ kick
            values = safe_log_density(self.target, points)
            gain = values - self.values + 0.5 * np.sum(start**2 - momentum**2, axis=1)
        gain[np.isnan(gain)] = -np.inf
        moved = gain > -self.rng.standard_exponential(self.chains)
        self.points = np.where(moved[:, None], points, self.points)
        self.slopes = np.where(moved[:, None], slopes, self.slopes)
        self.values = np.where(moved, values, self.values)
        self.divergences += int(np.sum(gain < -_DIVERGENT_ENERGY))
        self.accepted.append(float(np.exp(np.minimum(gain, 0)).mean()))
        return self.points

    def _adapt_step(self, steps: int) -> Floats:
        """Dual averaging (Hoffman and Gelman, 2014) on the chains' mean acceptance. Returns the draws."""
        anchor = log_step = average = math.log(self.step_size)
        error, draws = 0.0, []
        for count in range(1, steps + 1):
            progress.report("warm-up step", len(self.accepted), self.warmup)
            draws.append(self._transition(math.exp(log_step)))
            error += (_TARGET_ACCEPTANCE - self.accepted[-1] - error) / (count + 10)
            log_step = anchor - math.sqrt(count) * error / 0.05
            average += (log_step - average) * count**-0.75
        self.step_size = math.exp(average)
        return np.array(draws)

    def _adapt_mass(self, draws: Floats) -> None:
        """The pooled covariance, shrunk towards the current shape as far as it is noisy."""
        whitened = solve_triangular(self.factor, (draws - draws.mean(axis=0)).T)
        covariance = whitened @ whitened.T / (len(draws) - 1)
        trust = len(draws) / (len(draws) + 10 * self.dimension)
        covariance = trust * covariance + (1 - trust) * np.diag(np.diag(covariance) + 1e-6)
        # Reversing both axes turns the lower Cholesky factor into an upper one.
        self.factor = self.factor @ np.linalg.cholesky(covariance[::-1, ::-1])[::-1, ::-1]
