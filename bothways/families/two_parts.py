"""Counts with a part of their own for zeros: any count family, zero-inflated or behind a hurdle.

Below, p is the zero part's probability, and q the count family's own probability of a zero.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bothways.arrays import Floats
from bothways.families.base import CountFamily, Parameter
from bothways.families.links import LOG, LOGIT, bounded_exp
from bothways.families.pieces import Direct, OfParameters, Piece, PiecedFamily
from bothways.families.support import Counts

# A little wider than a uniform prior on the probability, whose log odds have an sd of 1.8.
_ZERO_PRIOR = (0.0, 2.0)
STRUCTURAL_ZERO = Parameter("zero", "pi", _ZERO_PRIOR, link=LOGIT, meaning="a structural zero")
ANY_ZERO = Parameter("zero", "pi", _ZERO_PRIOR, link=LOGIT, meaning="a zero")
_NO_COUNT = np.zeros((1, 1), "f4")  # which leaves the precision to eta
_TINY = 1e-300


class TwoParts(PiecedFamily):
    """The first parameter is the zero part's. The rest, and the linear predictor, are those of `counts`."""

    counts: ClassVar[CountFamily]
    is_mixture: ClassVar[bool]
    """Whether a zero can come from either part."""
    link = LOG
    support = Counts(may_be_fractional=False)
    ratio = "rate"
    mean_uses_parameters = True

    @cached_property
    def count_part(self) -> CountFamily:
        return self.counts.given(self.values[1:])

    @property
    def odds(self) -> Floats:
        return np.asarray(self.values[0])

    @property
    def multiplied(self) -> str:
        return "the count part's rate"

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return self.count_part.constant(y, weights)

    def _count_pieces(self, y: Floats, weights: Floats) -> tuple[list[Any], OfParameters]:
        """Those of the counts above zero, and every row's log(1 - p)."""

        def after_odds(part: Any) -> Any:
            return (lambda _, *values: part(*values)) if callable(part) else part

        assert isinstance(self.counts, PiecedFamily)
        pieces, rest = self.counts.pieces(y, weights * (y[0] > 0))
        total = weights.sum()
        moved = [type(piece)(*map(after_odds, piece)) for piece in pieces]
        return moved, lambda odds, *values: rest(*values) - total * np.log1p(odds)

    def score(self, y: Floats, eta: Floats) -> Floats:
        return self.scores(y, eta)[0]

    def parameter_scores(self, y: Floats, eta: Floats) -> Sequence[Floats]:
        return self.scores(y, eta)[1]

    @abstractmethod
    def scores(self, y: Floats, eta: Floats) -> tuple[Floats, Sequence[Floats]]: ...

    def start(self, y: Floats) -> Floats:
        """A zero may say nothing of the rate, so it starts at that of the other counts."""
        typical = np.log(y[y > 0]).mean() if y.any() else 0.0
        return np.where(y > 0, np.log(np.maximum(y, 1)), typical)

    def search_ranges(self, y: Floats, eta: Floats) -> Sequence[tuple[float, float, float]]:
        odds = (np.sum(y == 0) + 0.5) / (np.sum(y > 0) + 0.5)
        return [(1e-8, float(odds), 1e8), *self.counts.search_ranges(y, eta)]

    def variance(self, eta: Floats) -> Floats:
        """Both kinds scale every moment of the count family by one factor."""
        rate = np.exp(eta)
        mean = self.mean(eta)
        return mean * (self.count_part.variance(eta) / rate + rate - mean)

    def cdf(self, response: Floats, eta: Floats, weights: Floats) -> Floats:
        above = 1 - self.count_part.cdf(response, eta, weights)
        scale = (self.mean(eta) / np.exp(eta))[..., 0, :]
        return np.where(response < 0, 0.0, np.clip(1 - scale * above, 0.0, 1.0))

    def _reaches_count_part(self, eta: Floats, rng: np.random.Generator) -> Floats:
        return (rng.random(eta.shape) * (1 + self.odds) < 1)[..., 0, :].astype(float)


class ZeroInflated(TwoParts):
    """A zero is structural with probability p. Otherwise the count family applies, with zeros of its own."""

    is_mixture = True

    def equations(self, linear: str, weighted: bool) -> tuple[str, ...]:
        distribution, *_, predictor = self.counts.equations(linear, weighted)
        return 'y_i = 0 "with probability" pi_i', f'"otherwise" {distribution}', predictor

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        density = self.count_part.log_density(y, eta)[..., None, :]
        with np.errstate(divide="ignore"):
            of_zero = np.log(self.odds + np.exp(np.minimum(density, 0.0)))
        return (np.where(y == 0, of_zero, density) - np.log1p(self.odds))[..., 0, :]

    def pieces(self, y: Floats, weights: Floats) -> tuple[Sequence[Piece | Direct], OfParameters]:
        pieces, rest = self._count_pieces(y, weights)
        zeros = Direct(lambda own, eta: np.log(own.odds + np.exp(own.count_part.log_zero(eta))), weights * (y[0] == 0))
        return [*pieces, zeros], rest

    def scores(self, y: Floats, eta: Floats) -> tuple[Floats, Sequence[Floats]]:
        eta = _within_reach(eta)
        score, others = self.count_part.scores(y, eta)
        structural = self._structural(y, eta)
        counted = 1 - structural
        in_odds = structural - self.odds / (1 + self.odds)
        return counted * score, [in_odds, *(counted * own for own in others)]

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        eta = _within_reach(eta)
        structural = self._structural(y, eta)
        score = self.count_part.score(y, eta)
        return (1 - structural) * (self.count_part.curvature(y, eta) - structural * score**2)

    def information(self, eta: Floats) -> Floats:
        score = self.count_part.score(_NO_COUNT, eta)
        lost = np.exp(self.count_part.log_zero(eta)) * self._structural(_NO_COUNT, eta) * score**2
        return (self.count_part.information(eta) - lost) / (1 + self.odds)

    def recession(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return self.count_part.recession(y, eta)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta) / (1 + self.odds)

    def mean_slopes(self, eta: Floats) -> Floats:
        return self.mean(eta)[..., None, :]

    def simulate(self, eta: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        return self.count_part.simulate(eta, weights, rng) * self._reaches_count_part(eta, rng)

    def _structural(self, y: Floats, eta: Floats) -> Floats:
        """The probability, given the count, that it is a structural zero."""
        return (y == 0) * self.odds / (self.odds + np.exp(self.count_part.log_zero(eta)) + _TINY)


class Hurdle(TwoParts):
    """A count is zero with probability p. Otherwise it is from the count family, truncated at zero."""

    is_mixture = False

    def equations(self, linear: str, weighted: bool) -> tuple[str, ...]:
        distribution, *_, predictor = self.counts.equations(linear, weighted)
        return 'y_i = 0 "with probability" pi_i', f'"otherwise" {distribution} "given" y_i > 0', predictor

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        truncated = self.count_part.log_density(y, eta)[..., None, :] - np.log(self._positive(eta))
        with np.errstate(divide="ignore"):
            of_zero = np.log(self.odds)
        return (np.where(y == 0, of_zero, truncated) - np.log1p(self.odds))[..., 0, :]

    def pieces(self, y: Floats, weights: Floats) -> tuple[Sequence[Piece | Direct], OfParameters]:
        pieces, rest = self._count_pieces(y, weights)
        truncation = Direct(lambda own, eta: np.log(own._positive(eta)), -weights * (y[0] > 0))
        zeros = weights @ (y[0] == 0)
        return [*pieces, truncation], lambda odds, *values: rest(odds, *values) + zeros * np.log(odds)

    def scores(self, y: Floats, eta: Floats) -> tuple[Floats, Sequence[Floats]]:
        eta = _within_reach(eta)
        score, others = self.count_part.scores(y, eta)
        score_at_zero, others_at_zero = self.count_part.scores(_NO_COUNT, eta)
        zero_odds = 1 / self._positive(eta) - 1
        pairs = zip([score, *others], [score_at_zero, *others_at_zero], strict=True)
        score, *others = ((y > 0) * (own + zero_odds * at_zero) for own, at_zero in pairs)
        in_odds = (y == 0) - self.odds / (1 + self.odds)
        return score, [np.broadcast_to(in_odds, score.shape), *others]

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        eta = _within_reach(eta)
        positive = self._positive(eta)
        score = self.count_part.score(_NO_COUNT, eta)
        of_truncation = (1 / positive - 1) * (self.count_part.curvature(_NO_COUNT, eta) - score**2 / positive)
        return (y > 0) * (self.count_part.curvature(y, eta) + of_truncation)

    def information(self, eta: Floats) -> Floats:
        positive = self._positive(eta)
        score = self.count_part.score(_NO_COUNT, eta)
        truncated = (self.count_part.information(eta) - (1 / positive - 1) * score**2) / positive
        return np.maximum(truncated, 0.0) / (1 + self.odds)

    def recession(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """A count of 1 becomes certain as the rate falls. A zero has no direction, as it says nothing of the rate."""
        return -(y > 0).astype(float)[None], np.where(y == 1, bounded_exp(eta), np.inf)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta) / self._positive(eta) / (1 + self.odds)

    def mean_slopes(self, eta: Floats) -> Floats:
        zero_odds = 1 / self._positive(eta) - 1
        return (self.mean(eta) * (1 + zero_odds * self.count_part.score(_NO_COUNT, eta)))[..., None, :]

    def simulate(self, eta: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        return self.count_part.simulate_positive(eta, rng) * self._reaches_count_part(eta, rng)

    def _positive(self, eta: Floats) -> Floats:
        """1 - q."""
        return np.maximum(-np.expm1(self.count_part.log_zero(eta)), _TINY)


def _within_reach(eta: Floats) -> Floats:
    """A zero stays possible at any rate, so derivatives must not overflow. This far out they are at their limits."""
    reach = 300 if eta.dtype == np.float64 else 60
    return eta if -reach < eta.min(initial=0) and eta.max(initial=0) < reach else np.clip(eta, -reach, reach)
