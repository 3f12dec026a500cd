"""Ordered categories, with P(y <= j) = F(cut_j - eta). y is the category's number from 0.

The cuts average zero, so their location is the intercept's, and the parameters are the widths of the inner categories.
Both are the same whichever end of the scale comes first. A printed threshold is a cut less the intercept.
"""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.families import latent
from bothways.families.base import FURTHER_TERM, JointFamily, Parameter
from bothways.families.binomial import Logit
from bothways.families.latent import FAR
from bothways.families.links import CLOGLOG, LOGIT, PROBIT
from bothways.families.pieces import OfParameters, Piece, PiecedFamily
from bothways.families.support import Ranks

_WIDTH_PRIOR_SD = 1.5
_SPAN = 4.0  # a width's prior median is this, shared among the steps of the scale
_LARGEST_EXPONENT = 80  # that single precision can hold
_MOST_FACTORS = 8  # of that size, so that their product cannot overflow


class Ordinal(JointFamily):
    support = Ranks()
    limit = None
    mean_uses_parameters = True
    remedy = FURTHER_TERM
    error: ClassVar[latent.Latent]

    def __init__(self, *values: Any, categories: tuple[str, ...] = ("1", "2", "3", "4")) -> None:
        super().__init__(*values)
        self.categories = categories
        self.parameters = _width_parameters(categories)

    def given(self, values: Iterable[Any]) -> Self:
        return type(self)(*values, categories=self.categories)

    def over(self, classes: tuple[str, ...]) -> Self:
        return type(self)(categories=classes)

    @property
    def multiplied(self) -> str:
        return "the odds of a higher category"

    def equations(self, linear: str, weighted: bool) -> tuple[str, ...]:
        return (
            "Pr(y_i <= j) = p_(i j)",
            f"{self.link.notation.format('p_(i j)')} = theta_j - eta_i",
            f"eta_i = {linear}",
            "w_j = theta_j - theta_(j - 1)",
        )

    # Cuts and thresholds

    @property
    def threshold_terms(self) -> list[str]:
        return [f"threshold[{low}|{high}]" for low, high in pairwise(self.categories)]

    @property
    def cut_matrix(self) -> Floats:
        """(cut, width): the cuts are this times the widths."""
        return _cut_matrix(len(self.categories) - 1)

    @cached_property
    def _widths(self) -> Floats:
        return np.concatenate([np.atleast_1d(value) for value in self.values], axis=-1)

    @cached_property
    def _cuts(self) -> Floats:
        """(..., categories + 1), with the two far ends. The leading axes are those of eta without its rows."""
        if not self.values:
            return np.array([-FAR, 0.0, FAR])
        widths = self._widths
        cuts = np.full((*widths.shape[:-1], len(self.categories) + 1), FAR, widths.dtype)
        cuts[..., 0] = -FAR
        cuts[..., 1:-1] = widths @ self.cut_matrix.T
        return cuts

    def bounds(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The latent errors between which each row falls in its own category."""
        return _at(self._cuts[..., :-1], y) - eta, _at(self._cuts[..., 1:], y) - eta

    def _all_bounds(self, eta: Floats) -> Floats:
        """(..., categories + 1, n)."""
        return np.swapaxes(np.atleast_2d(self._cuts), -1, -2) - eta

    def _inner_bounds(self, eta: Floats) -> Floats:
        """Without the far ends, whose exponentials underflow, and slowly."""
        return np.swapaxes(np.atleast_2d(self._cuts[..., 1:-1]), -1, -2) - eta

    # The likelihood

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        return self.error.log_between(*self.bounds(y, eta))[..., 0, :]

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return np.zeros(y.shape[-1])

    def _ratios(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The density at each of a row's bounds, over the row's probability."""
        return self.error.ratios(*self.bounds(y, eta))

    def _moves(self, y: Floats) -> tuple[Floats, Floats]:
        """Each (width, n): the derivatives of a row's lower and upper cut in the widths."""
        moves = np.zeros((len(self.parameters), len(self.categories) + 1), y.dtype)
        moves[:, 1:-1] = self.cut_matrix.T
        return _at(moves[:, :-1], y), _at(moves[:, 1:], y)

    def score(self, y: Floats, eta: Floats) -> Floats:
        below, above = self._ratios(y, eta)
        return below - above

    def parameter_scores(self, y: Floats, eta: Floats) -> Sequence[Floats]:
        return self.scores(y, eta)[1]

    def scores(self, y: Floats, eta: Floats) -> tuple[Floats, Sequence[Floats]]:
        below, above = self._ratios(y, eta)
        each = zip(self.values, *self._moves(y), strict=True)
        return below - above, [width * (above * upper - below * lower) for width, lower, upper in each]

    def summed_scores(self, y: Floats, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        below, above = self._ratios(y, eta)
        lower, upper = self._moves(y)
        sums = above[:, 0] @ (upper * weights).T - below[:, 0] @ (lower * weights).T
        return below - above, sums * self._widths[:, 0]

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        _, _, lower, between, upper = self.error_curvatures(*self.bounds(y, eta))
        return np.maximum(lower + 2 * between + upper, 0.0)[..., None, :]  # all three densities are log-concave

    def error_curvatures(self, lower: Floats, upper: Floats) -> tuple[Floats, ...]:
        """The derivatives of log P in both bounds; then its negative second ones in the lower, both, and the upper."""
        below, above = self.error.ratios(lower, upper)
        in_lower = below * (below + self.error.log_slope(lower))
        in_upper = above * (above - self.error.log_slope(upper))
        return -below, above, in_lower, -below * above, in_upper

    def joint_information(self, y: Floats, eta: Floats, z: Floats, weights: Floats) -> Floats:
        down, up, in_lower, between, in_upper = (
            part[0] * weights for part in self.error_curvatures(*self.bounds(y, eta))
        )
        lower, upper = (moves * self._widths.reshape(-1, 1) for moves in self._moves(y))
        at_lower, at_upper = lower * in_lower + upper * between, lower * between + upper * in_upper
        mean = (z.T * (in_lower + 2 * between + in_upper)) @ z
        cross = -(at_lower + at_upper) @ z
        own = at_lower @ lower.T + at_upper @ upper.T - np.diag(lower @ down + upper @ up)
        return np.block([[mean, cross.T], [cross, own]])

    def information(self, eta: Floats) -> Floats:
        return np.sum(self.mean(eta) * self.category_scores(eta) ** 2, axis=-2)[..., None, None, :]

    def category_scores(self, eta: Floats) -> Floats:
        """(..., category, n): the score that each category would have."""
        bounds = self._all_bounds(eta)
        below, above = self.error.ratios(bounds[..., :-1, :], bounds[..., 1:, :])
        return below - above

    # Finding the maximum

    def start(self, y: Floats) -> Floats:
        return np.full_like(y, -self._marginal_thresholds(y).mean())

    def search_ranges(self, y: Floats, eta: Floats) -> Sequence[tuple[float, float, float]]:
        return [(1e-12, width, 1e4) for width in np.diff(self._marginal_thresholds(y))]

    def _marginal_thresholds(self, y: Floats) -> Floats:
        counts = np.bincount(y[0].astype(np.intp), minlength=len(self.categories)) + 0.5
        return self.error.quantile(np.cumsum(counts)[:-1] / counts.sum())

    def recession(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """With the widths held, only a row at an end of the scale can become certain."""
        at_end = (y == 0) | (y == len(self.categories) - 1)
        return np.where(y == 0, -1.0, 1.0)[None], np.where(at_end, -np.expm1(self.log_density(y, eta)), np.inf)

    def margins(self, y: Floats, eta: Floats, z: Floats) -> tuple[Floats, Floats]:
        """Each row's distances (2, n, columns + widths) from its two cuts, as linear functions of the coefficients of
        z and of the widths themselves; and the probabilities (2, n) beyond those cuts. A far end has no distance.
        """
        lower_moves, upper_moves = self._moves(y)
        from_lower = np.c_[z * (y.T > 0), -lower_moves.T]
        from_upper = np.c_[-z * (len(self.categories) - 1 > y.T), upper_moves.T]
        lower, upper = self.bounds(y, eta)
        return np.array([from_lower, from_upper]), np.r_[self.link.inverse(lower), 1 - self.link.inverse(upper)]

    # The response

    def mean(self, eta: Floats) -> Floats:
        return _rises(self.link.inverse(self._inner_bounds(eta)), 1.0)

    def mean_slopes(self, eta: Floats) -> Floats:
        return _rises(-self.link.slope(self._inner_bounds(eta)), 0.0)[..., None, :]

    def outcomes(self, response: Floats, count: int) -> Floats:
        return (response[..., None, :] == np.arange(len(self.categories))[:, None]).astype(float)

    def simulate(self, eta: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        errors = self.error.quantile(rng.random(eta.shape))
        return np.sum(self._inner_bounds(eta) < errors, axis=-2, dtype=float)

    def cdf(self, response: Floats, eta: Floats, weights: Floats) -> Floats:
        categories = np.arange(len(self.categories))[:, None]
        return np.sum(self.mean(eta) * (categories <= response[..., None, :]), axis=-2)


class OrderedLogit(Ordinal, PiecedFamily):
    title = "proportional-odds"
    link = LOGIT
    ratio = "odds"
    error = latent.Logistic()
    latent_variance = np.pi**2 / 3

    # Short of overflow one exponential a row will do, as
    # P = (1 - e^(lower - upper)) / ((1 + e^(eta - upper)) (1 + e^(lower - eta))), where the cuts are few.

    def _is_moderate(self, eta: Floats) -> bool:
        return bool(np.abs(eta).max(initial=0.0) + np.abs(self._cuts[..., 1:-1]).max() < _LARGEST_EXPONENT)

    @cached_property
    def _tables(self) -> tuple[Floats, Floats, Floats]:
        """For each category: e^lower, e^-upper, and the numerator of P."""
        lower, upper = self._cuts[..., :-1], self._cuts[..., 1:]
        return np.exp(lower), np.exp(-upper), np.maximum(-np.expm1(lower - upper), np.finfo(lower.dtype).tiny)

    def _denominators(self, y: Floats, odds: Floats) -> Floats:
        lower, upper, shares = self._tables
        factors = _at(lower, y) / odds
        factors += odds * _at(upper, y)
        factors += _at(2 - shares, y)
        return factors

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        if not self._is_moderate(eta):
            return super().log_density(y, eta)
        return np.log(_at(self._tables[2], y) / self._denominators(y, np.exp(eta)))[..., 0, :]

    def total(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        if weights is not None or eta.dtype != np.float64 or not self._is_moderate(eta):
            return super().total(y, eta, weights)
        factors = self._denominators(y, np.exp(eta, out=eta))
        products = np.multiply.reduceat(factors, np.arange(0, y.shape[-1], _MOST_FACTORS), axis=-1)
        counts = np.bincount(y[0].astype(np.intp), minlength=len(self.categories))
        return (np.log(self._tables[2]) @ counts - np.log(products).sum(axis=-1))[..., 0]

    def pieces(self, y: Floats, weights: Floats) -> tuple[Sequence[Piece], OfParameters]:
        """A success at the lower cut and a failure at the upper one, with the numerator of P."""
        lower, upper = self._moves(y)
        inner = np.bincount(y[0].astype(np.intp), weights, len(self.categories))[1:-1]
        above = Piece(Logit(), 1.0, weights * (y[0] > 0), columns=-lower, moves=lambda *widths: np.array(widths))
        below = above._replace(y=0.0, weights=weights * (y[0] < len(self.categories) - 1), columns=-upper)
        return [above, below], lambda *widths: inner @ np.log(-np.expm1(-np.array(widths)))

    def _odds_above(self, eta: Floats) -> Floats:
        """(..., cut, n)."""
        return np.swapaxes(np.atleast_2d(self._tables[1][..., :-1]), -1, -2) * np.exp(eta)

    def mean(self, eta: Floats) -> Floats:
        if eta.dtype != np.float64 or not self._is_moderate(eta):
            return super().mean(eta)
        return _rises(1 / (1 + self._odds_above(eta)), 1.0)

    def mean_slopes(self, eta: Floats) -> Floats:
        if eta.dtype != np.float64 or not self._is_moderate(eta):
            return super().mean_slopes(eta)
        odds = self._odds_above(eta)
        odds /= -((1 + odds) ** 2)
        return _rises(odds, 0.0)[..., None, :]

    def _ratios(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        if not self._is_moderate(eta):
            return super()._ratios(y, eta)
        lower, upper, shares = self._tables
        odds, narrowness = np.exp(eta), _at((1 - shares) / shares, y)
        own = _at(lower, y)
        below = own / (own + odds)
        below += narrowness
        above = odds * _at(upper, y)
        above /= 1 + above
        above += narrowness
        return below, above


class OrderedProbit(Ordinal):
    title = "ordered probit"
    link = PROBIT
    ratio = ""
    error = latent.Normal()
    latent_variance = 1.0


class OrderedCloglog(Ordinal):
    title = "cumulative complementary log-log"
    link = CLOGLOG
    ratio = ""  # exp of a coefficient is the reciprocal of a hazard ratio
    error = latent.ExtremeValue()
    latent_variance = np.pi**2 / 6


def _rises(at_cuts: Floats, last: float) -> Floats:
    """(..., category, n): over each category, of what starts at zero."""
    found = np.empty((*at_cuts.shape[:-2], at_cuts.shape[-2] + 1, at_cuts.shape[-1]))
    found[..., 0, :], found[..., -1, :] = at_cuts[..., 0, :], last - at_cuts[..., -1, :]
    np.subtract(at_cuts[..., 1:, :], at_cuts[..., :-1, :], out=found[..., 1:-1, :])
    return found


def _at(by_category: Floats, y: Floats) -> Floats:
    codes: Integers = y[0].astype(np.intp)
    return by_category.take(codes, axis=-1, mode="clip")


@cache
def _width_parameters(categories: tuple[str, ...]) -> tuple[Parameter, ...]:
    prior = float(np.log(_SPAN / (len(categories) - 1))), _WIDTH_PRIOR_SD
    return tuple(Parameter(f"width[{name}]", "w_j", prior) for name in categories[1:-1])


@cache
def _cut_matrix(cuts: int) -> Floats:
    passed = np.tri(cuts, cuts - 1, -1)
    return passed - passed.mean(axis=0)


BY_LINK = {"logit": OrderedLogit(), "probit": OrderedProbit(), "cloglog": OrderedCloglog()}
