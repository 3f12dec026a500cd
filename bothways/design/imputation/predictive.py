"""The distribution of a column of numbers given the other predictors, and weighted candidates from it."""

import numpy as np
from scipy.special import expit

from bothways.arrays import Floats, Integers, Mask
from bothways.design.imputation.continuum import Continuum, Power
from bothways.design.imputation.groupings import Groups
from bothways.design.imputation.quadratic import Effect
from bothways.design.imputation.regression import Generalised, Linear
from bothways.families.binomial import Logit

_CANDIDATES = 30
_GRID = np.linspace(-12, 12, 481)  # residual sds
_STEP = _GRID[1] - _GRID[0]
_PRIOR_ROWS = 2.0
_LEAST_SPREAD = 0.3  # of the mean absolute residual
_SHARE_AT_PILE = 0.2  # of the candidates


def _student(residuals: Floats) -> Floats:
    """The density of t with two degrees of freedom, whose tails reach any value that the response may call for."""
    base = 2 + residuals * residuals
    return 1 / (base * np.sqrt(base))


def _student_quantile(shares: Floats) -> Floats:
    return (2 * shares - 1) / np.sqrt(2 * shares * (1 - shares))


def _density(at: Floats, residuals: Floats, rng: np.random.Generator) -> Floats:
    """A kernel estimate from `residuals` of variance 1, shrunk to keep that variance, plus a few rows' worth of t.

    A Bayesian bootstrap of the residuals carries the doubt about their shape.
    """
    width = max(0.9 * len(residuals) ** -0.2, _STEP)
    bins = np.rint((residuals * np.sqrt(1 - width**2) - _GRID[0]) / _STEP).astype(np.intp)
    counts = rng.standard_gamma(np.bincount(np.clip(bins, 0, len(_GRID) - 1), minlength=len(_GRID)))
    kernel = np.exp(-((_GRID[np.abs(_GRID) < 5.01 * width] / width) ** 2) / 2)
    smooth = np.r_[0.0, np.convolve(counts, kernel / (kernel.sum() * _STEP), "same"), 0.0]
    rows = smooth.take(((at - _GRID[0]) / _STEP + 1.5).astype(np.intp), mode="clip")
    return (rows + _PRIOR_ROWS * _student(at)) / (counts.sum() + _PRIOR_ROWS)


def _spreads(fitted: Floats, residuals: Floats, counted: Mask, rng: np.random.Generator) -> Floats:
    """Each unit's residual sd, up to a factor: the line of the absolute residuals on the fitted values."""
    centred = fitted - fitted[counted].mean()
    sizes = np.abs(residuals[counted])
    sizes = sizes / (sizes.mean() or 1.0)
    squares = centred[counted] @ centred[counted] + 1.0
    slope = centred[counted] @ sizes / squares + rng.standard_normal() * sizes.std() / np.sqrt(squares)
    return np.maximum(1 + slope * centred, _LEAST_SPREAD)


class Predictive:
    """It is fitted to the imputed units too. Without the response, the observed ones are a selected sample."""

    def __init__(self, continuum: Continuum, groupings: list[Groups], observed: Integers, recipients: Integers) -> None:
        self.continuum = continuum
        self.observed = observed
        self.recipients = recipients
        self.amount = Linear([Effect(groups) for groups in groupings])
        self.at_pile = Generalised(Logit(), [Effect(groups) for groups in groupings])
        self.power: Power | None = None

    def candidates(
        self, x: Floats, is_indicator: Mask, values: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """(candidate, recipient), and their log weights: their density over that of the t that proposed them.

        The present value is the first, so that resampling leaves the posterior invariant however few they are.
        """
        continuum, rows = self.continuum, self.recipients
        is_free = np.full(len(values), True) if continuum.pile is None else values != continuum.pile
        latent = continuum.unrounded(values, rng)
        if self.power is None:
            seen = self.observed[is_free[self.observed]]
            self.power = Power.likeliest(values[seen], x[:, seen])
        y = np.zeros(len(values))
        y[is_free] = self.power.forward(latent[is_free])
        self.amount.draw(x, is_indicator, y[None], is_free.astype(float), rng)
        residuals = y - self.amount.fitted
        spreads = _spreads(self.amount.fitted, residuals, is_free, rng)
        shape = (residuals / spreads)[is_free]
        size = np.sqrt(np.mean(shape**2)) or 1.0
        sds = spreads[rows] * self.amount.sigma * size / (np.sqrt(np.mean(residuals[is_free] ** 2)) or 1.0)
        means = self.amount.eta[0, rows]
        errors = _student_quantile(rng.uniform(1e-6, 1 - 1e-6, (_CANDIDATES, len(rows))))
        errors[0] = (y[rows] - means) / sds
        with np.errstate(over="ignore"):
            numbers = self.power.back(means + sds * errors)
        is_possible = continuum.holds(numbers)
        is_possible[0] = True
        numbers = np.where(is_possible, continuum.rounded(numbers), values[rows])
        numbers[0] = values[rows]
        weights = is_possible * _density(errors, shape / size, rng) / _student(errors)
        if continuum.pile is not None:
            self.at_pile.draw(x, is_indicator, 1.0 - is_free[None], np.ones(len(values)), rng)
            chance = expit(self.at_pile.eta[0, rows])
            is_piled = rng.random(numbers.shape) < _SHARE_AT_PILE
            is_piled[0] = ~is_free[rows]
            numbers[is_piled] = continuum.pile
            weights = np.where(is_piled, chance / _SHARE_AT_PILE, weights * (1 - chance) / (1 - _SHARE_AT_PILE))
        with np.errstate(divide="ignore"):
            return numbers, np.log(weights)
