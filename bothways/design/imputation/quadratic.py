"""A log posterior that is quadratic in a regression's coefficients and group effects: its maximum, and draws from it.

Arrays have their rows last, as the families' do. Each of a model's linear predictors has a block of columns.
"""

from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np
from scipy.linalg import lapack

from bothways.arrays import Floats
from bothways.design.imputation.groupings import Groups

_SDS = np.geomspace(0.003, 30, 97)
_LOG_PRIOR = np.log(_SDS) - np.log1p(_SDS**2)  # half-Cauchy, on a grid that is even in the logarithm
_MOST_CELLS = 1 << 20


@dataclass
class Effect:
    """A normal deviation for each group from one coefficient of one linear predictor."""

    groups: Groups
    column: int = 0
    predictor: int = 0
    sd: float = 1.0
    values: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.values = np.zeros(len(self.groups))

    def shift(self, values: Floats, blocks: list[Floats]) -> Floats:
        return values[self.groups.codes] * blocks[self.predictor][self.column]


def cholesky(matrix: Floats) -> Floats:
    """The upper factor. SciPy's own wrappers take longer than the arithmetic of a small model."""
    root, failure = lapack.dpotrf(matrix)
    if failure:
        raise np.linalg.LinAlgError("the information of an imputation model is not positive definite")
    return root


def solve(root: Floats, right: Floats) -> Floats:
    return lapack.dpotrs(root, right)[0]


def deviate(root: Floats, rng: np.random.Generator) -> Floats:
    """Normal, with the precision that has this factor."""
    return lapack.dtrtrs(root, rng.standard_normal(len(root)))[0]


def places_of(blocks: list[Floats]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(map(len, blocks), initial=0))]


def predictors(blocks: list[Floats], coefficients: Floats) -> Floats:
    return np.array([coefficients[place] @ x for place, x in zip(places_of(blocks), blocks, strict=True)])


class Quadratic:
    def __init__(self, blocks: list[Floats], score: Floats, curvature: Floats, precision: Floats, pull: Floats) -> None:
        """The rows' derivatives are in their linear predictors. `precision` and the gradient `pull` are the prior's."""
        self.blocks = blocks
        self.score = score
        self.curvature = curvature
        self.precision = precision
        self.pull = pull
        self.information = precision.copy()
        places = places_of(blocks)
        for a, x in enumerate(blocks):
            for b in range(a + 1):
                part = (x * curvature[a, b]) @ blocks[b].T
                self.information[places[a], places[b]] += part
                if b < a:
                    self.information[places[b], places[a]] += part.T

    def system(self, effect: Effect | None, values: Floats) -> tuple[Floats, Floats, Floats]:
        """With one effect, now at `values`, integrated out: the information's factor, the gradient, and the cross
        information (coefficient, group).
        """
        gradient = self.pull + np.concatenate([x @ score for x, score in zip(self.blocks, self.score, strict=True)])
        if effect is None:
            return cholesky(self.information), gradient, np.empty((len(gradient), 0))
        slope = self.blocks[effect.predictor][effect.column]
        weights = self.curvature[effect.predictor] * slope
        cross = np.concatenate([effect.groups.sums(x * own) for x, own in zip(self.blocks, weights, strict=True)])
        score, information = self._totals(effect)
        scaled = cross / (information + effect.sd**-2)
        gradient -= scaled @ (score - values / effect.sd**2)
        return cholesky(self.information - scaled @ cross.T), gradient, cross

    def newton(self, effect: Effect | None, values: Floats) -> tuple[Floats, Floats, float]:
        """The steps to the maximum in the coefficients and the effect, and twice the gain."""
        root, gradient, cross = self.system(effect, values)
        step = solve(root, gradient)
        if effect is None:
            return step, values, float(step @ gradient)
        score, information = self._totals(effect)
        score -= values / effect.sd**2
        information += effect.sd**-2
        return step, (score - step @ cross) / information, float(step @ gradient + score @ (score / information))

    def draw(self, effects: list[Effect], rng: np.random.Generator) -> Floats:
        """A step of the coefficients from where the derivatives were taken. It also draws each effect and its sd.

        The coefficients and the sd are drawn with the effect integrated out, or the chain would hardly move.
        """
        if not effects:
            root, gradient, _ = self.system(None, np.empty(0))
            return solve(root, gradient) + deviate(root, rng)
        total = np.zeros(len(self.pull))
        for effect in effects:
            root, gradient, _ = self.system(effect, effect.values)
            step = solve(root, gradient) + deviate(root, rng)
            total += step
            self.pull = self.pull - self.precision @ step
            self.score = self.score - np.einsum("abn,bn->an", self.curvature, predictors(self.blocks, step))
            score, information = self._totals(effect)
            at_zero = score + information * effect.values
            effect.sd = _draw_sd(at_zero, information, rng)
            precision = information + effect.sd**-2
            values = at_zero / precision + rng.standard_normal(len(precision)) / np.sqrt(precision)
            self.score -= self.curvature[effect.predictor] * effect.shift(values - effect.values, self.blocks)
            effect.values = values
        return total

    def _totals(self, effect: Effect) -> tuple[Floats, Floats]:
        """Each group's score and information."""
        own, slope = effect.predictor, self.blocks[effect.predictor][effect.column]
        information = effect.groups.sums(self.curvature[own, own] * slope**2)
        return effect.groups.sums(self.score[own] * slope), np.maximum(information, 0.0)


def _draw_sd(score: Floats, information: Floats, rng: np.random.Generator) -> float:
    log_posterior = _LOG_PRIOR.copy()
    stride = _MOST_CELLS // len(_SDS)
    for start in range(0, len(score), stride):
        part = slice(start, start + stride)
        inflation = 1 + _SDS[:, None] ** 2 * information[part]
        log_posterior += (_SDS**2 * ((1 / inflation) @ score[part] ** 2) - np.log(inflation).sum(axis=1)) / 2
    return float(_SDS[np.argmax(log_posterior + rng.gumbel(size=len(_SDS)))])
