"""The regressions of the chained equations. Each `draw` takes new parameters from their posterior.

Columns are (column, row), standardised and led by the intercept. A row that is not to count has a weight of zero.
"""

from collections.abc import Collection

import numpy as np

from bothways.arrays import Floats, Mask
from bothways.design.imputation.quadratic import Effect, Quadratic, cholesky, deviate, places_of, predictors, solve
from bothways.families import Family
from bothways.families.gaussian import Gaussian

_RIDGE = 1e-10  # for each row, so that collinear columns can be factorised
_LINEAR_PRIOR_ROWS = 0.1
_PRIOR_SD = 2.5
_INTERCEPT_SD = 10.0
_DIFFERENCE = 1e-5
_MOST_STEPS = 50
_MOST_HALVINGS = 30
_NEAR = 0.1  # squared standard errors from the mode; the draw takes that last step
_WARM_UP = 4


def _prior_precision(x: Floats, is_indicator: Mask) -> Floats:
    """Of variance 1 for each direction of the columns, however correlated they are, and for each indicator."""
    precision = x @ x.T / x.shape[1]
    precision.flat[:: len(x) + 1] += is_indicator + _RIDGE * x.shape[1]
    return precision


class Linear:
    """Normal errors, with a prior worth a tenth of a row."""

    def __init__(self, effects: list[Effect]) -> None:
        self.effects = effects
        self.sigma = 1.0
        self.coefficients = np.empty(0)
        self.fitted = np.empty(0)
        """At the estimated coefficients."""
        self.eta = np.empty((1, 0))
        """At the drawn ones."""

    def draw(self, x: Floats, is_indicator: Mask, y: Floats, weights: Floats, rng: np.random.Generator) -> None:
        prior = _LINEAR_PRIOR_ROWS * _prior_precision(x, is_indicator)
        weighted = x * weights
        squares = weighted @ x.T
        root = cholesky(squares + prior)
        freedom = max(np.count_nonzero(weights) - solve(root, squares).trace(), 1.0)
        is_first = not len(self.coefficients)
        if is_first:
            self.coefficients = np.zeros(len(x))
        for _ in range(_WARM_UP if is_first and self.effects else 1):
            shift = self._draw_effects(x, y[0], weights, prior, rng) if self.effects else 0.0
            estimate = solve(root, weighted @ (y[0] - shift))
            self.fitted = estimate @ x + shift
            self.sigma = float(np.sqrt((weights @ (y[0] - self.fitted) ** 2 + _RIDGE) / rng.chisquare(freedom)))
            self.coefficients = estimate + self.sigma * deviate(root, rng)
        self.eta = (self.coefficients @ x + shift)[None]

    def _draw_effects(self, x: Floats, y: Floats, weights: Floats, prior: Floats, rng: np.random.Generator) -> Floats:
        def shift() -> Floats:
            return np.sum([effect.shift(effect.values, [x]) for effect in self.effects], axis=0)

        # Where the rows are all but fitted exactly, the effects' information would swamp the rest.
        variance = max(self.sigma**2, 1e-6)
        curvature = weights / variance
        score = curvature * (y - self.coefficients @ x - shift())
        precision = prior / variance
        quadratic = Quadratic([x], score[None], curvature[None, None], precision, -precision @ self.coefficients)
        quadratic.draw(self.effects, rng)
        return shift()

    def slopes(self) -> Floats:
        """(predictor, column)."""
        return self.coefficients[None]

    def at(self, eta: Floats) -> tuple[Family, Floats]:
        """The distribution at these linear predictors, and those of them that are the mean's."""
        return Gaussian(self.sigma), eta


class Generalised:
    """Any family, by the normal approximation at the mode. A weak prior keeps that finite under perfect prediction.

    The linear predictors are the mean's, and then one for each parameter of the family.
    """

    def __init__(self, family: Family, effects: list[Effect], means: int = 1, modelled: Collection[str] = ()) -> None:
        """The parameters that are not `modelled` are the same in all rows."""
        self.family = family
        self.effects = effects
        self.means = means
        self.varies = [True] * means + [parameter.name in modelled for parameter in family.parameters]
        self.mode = self.coefficients = self.origin = np.empty(0)
        self.effect_modes = [effect.values for effect in effects]
        self.fitted = np.empty(0)
        self.eta = np.empty((len(self.varies), 0))
        self.blocks: list[Floats] = []

    def draw(self, x: Floats, is_indicator: Mask, y: Floats, weights: Floats, rng: np.random.Generator) -> None:
        self.blocks = [x if varies else x[:1] for varies in self.varies]
        is_first = not len(self.mode)
        if is_first:
            self._start(y[:, weights > 0])
        precision = self._precision(x, is_indicator)
        for _ in range(_WARM_UP if is_first and self.effects else 1):
            with np.errstate(all="ignore"):  # a step too far is halved
                quadratic = self._maximise(y, weights, precision)
            for effect, mode in zip(self.effects, self.effect_modes, strict=True):
                effect.values = mode
            self.coefficients = self.mode + quadratic.draw(self.effects, rng)
        self.eta = self._predictors(self.coefficients, [effect.values for effect in self.effects])

    def slopes(self) -> Floats:
        slopes = np.zeros((len(self.blocks), len(self.blocks[0])))
        for row, place in zip(slopes, places_of(self.blocks), strict=True):
            row[: place.stop - place.start] = self.coefficients[place]
        return slopes

    def at(self, eta: Floats) -> tuple[Family, Floats]:
        if not self.family.parameters:
            return self.family, eta
        own = zip(eta[self.means :], self.varies[self.means :], strict=True)
        values = [np.exp(row[None] if varies else row[0]) for row, varies in own]
        return self.family.given(values), eta[: self.means]

    def _start(self, y: Floats) -> None:
        means = self.family.start(y).mean(axis=1, keepdims=True)
        starts = [np.log(start) for _, start, _ in self.family.search_ranges(y, np.repeat(means, y.shape[1], axis=1))]
        intercepts = [place.start for place in places_of(self.blocks)]
        self.mode = np.zeros(sum(map(len, self.blocks)))
        self.mode[intercepts] = [*means[:, 0], *starts]
        self.origin = self.mode.copy()
        self.origin[intercepts[self.means :]] = [parameter.prior[0] for parameter in self.family.parameters]

    def _precision(self, x: Floats, is_indicator: Mask) -> Floats:
        unit = _prior_precision(x, is_indicator)
        unit -= np.outer(unit[0], unit[0]) / unit[0, 0]  # of the columns about their means
        sds = [_INTERCEPT_SD] * self.means + [parameter.prior[1] for parameter in self.family.parameters]
        precision = np.zeros((len(self.mode), len(self.mode)))
        for place, block, sd in zip(places_of(self.blocks), self.blocks, sds, strict=True):
            precision[place, place] = unit[: len(block), : len(block)] / _PRIOR_SD**2
            precision[place.start, place.start] = sd**-2
        return precision

    def _predictors(self, coefficients: Floats, values: list[Floats]) -> Floats:
        eta = predictors(self.blocks, coefficients)
        for effect, own in zip(self.effects, values, strict=True):
            eta[effect.predictor] += effect.shift(own, self.blocks)
        return eta

    def _maximise(self, y: Floats, weights: Floats, precision: Floats) -> Quadratic:
        """Newton's method from the last mode, in the coefficients and one effect at a time."""

        def height(coefficients: Floats, values: list[Floats]) -> tuple[float, Floats]:
            eta = self._predictors(coefficients, values)
            family, means = self.at(eta)
            away = coefficients - self.origin
            spread = sum(own @ own / effect.sd**2 for effect, own in zip(self.effects, values, strict=True))
            return float(family.log_density(y, means) @ weights - (away @ precision @ away + spread) / 2), eta

        reached, eta = height(self.mode, self.effect_modes)
        turns = max(len(self.effects), 1)
        settled = 0
        quadratic = self._expand(y, eta, weights, precision)
        for count in range(_MOST_STEPS * turns):
            turn = count % turns
            effect, values = (self.effects[turn], self.effect_modes[turn]) if self.effects else (None, np.empty(0))
            step, own_step, gain = quadratic.newton(effect, values)
            settled = settled + 1 if gain < _NEAR else 0
            if settled == turns:
                break
            for halving in range(_MOST_HALVINGS):
                mode, modes = self.mode + step / 2**halving, self.effect_modes.copy()
                if self.effects:
                    modes[turn] = values + own_step / 2**halving
                trial, moved = height(mode, modes)
                if trial >= reached:
                    reached, eta, self.mode, self.effect_modes = trial, moved, mode, modes
                    quadratic = self._expand(y, eta, weights, precision)
                    break
        self.fitted = eta[0]
        return quadratic

    def _scores(self, y: Floats, eta: Floats) -> Floats:
        family, means = self.at(eta)
        score, others = family.scores(y, means)
        return np.concatenate([score, *others])

    def _expand(self, y: Floats, eta: Floats, weights: Floats, precision: Floats) -> Quadratic:
        family, means = self.at(eta)
        score = self._scores(y, eta)
        pull = precision @ (self.origin - self.mode)
        if not self.family.parameters:
            return Quadratic(self.blocks, score * weights, family.curvature(y, means) * weights, precision, pull)
        curvature = np.empty((len(eta), *eta.shape))
        curvature[: self.means, : self.means] = family.curvature(y, means)
        for index in range(self.means, len(eta)):
            moved = eta.copy()
            moved[index] += _DIFFERENCE
            curvature[index] = curvature[:, index] = (score - self._scores(y, moved)) / _DIFFERENCE
        quadratic = Quadratic(self.blocks, score * weights, curvature * weights, precision, pull)
        try:
            if not self.effects:
                quadratic.system(None, np.empty(0))
            for effect in self.effects:
                quadratic.system(effect, effect.values)
        except np.linalg.LinAlgError:  # far from the mode it need not be concave, but the scores' products always are
            return Quadratic(self.blocks, score * weights, score * score[:, None] * weights, precision, pull)
        return quadratic
