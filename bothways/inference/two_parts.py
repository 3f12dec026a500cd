"""The highest point of a zero-inflated or hurdle likelihood, which may lie at infinity in some directions alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy.linalg import block_diag

from bothways.arrays import Floats, Mask, inverse_triangle, row_norms
from bothways.families.two_parts import TwoParts
from bothways.inference.quantities import Quantity
from bothways.inference.separation import null_space
from bothways.inference.solution import Wald
from bothways.inference.tabulate import Columns, blanked
from bothways.model.likelihood import Likelihood
from bothways.model.parameters import Parameters
from bothways.numerics.optimise import maximise, positive_root
from bothways.numerics.target import safe_log_density

_DECREMENT = 1e-10
_SILENT = 1e-7  # a row whose score and curvature are below this says nothing of a linear predictor
_LONGEST_STEP = 2.0
_FAR = 8.0  # log odds beyond which a row no longer holds a step back
_VANISHED = 1e-6  # of theta
_SAME_HEIGHT = 1e-6
_STAYS_PUT = 1e-3  # standard errors
_MANY_ROWS = 5000
# A few zeros at one end of a predictor often let a step gain this much, which is a likelihood-ratio test's 5% point.
_CHANCE_GAIN = 3.0
_MOST_TILTS = 4
_LEAST_GAP = 1e-6  # in sds of a column


@dataclass(frozen=True)
class Summit:
    """Where a climb ended. The likelihood is that of the family's limit, if theta ran to infinity."""

    likelihood: Likelihood
    point: Floats
    converged: bool
    below_step: float = 0.0
    """How much higher the likelihood is where a step in the zero part makes some zeros certain."""

    @cached_property
    def height(self) -> float:
        return float(safe_log_density(self.likelihood, self.point[None])[0])

    @cached_property
    def log_parameters(self) -> list[Floats]:
        """Each (n,)."""
        rows = len(self.likelihood.z)
        return [np.broadcast_to(values[0], rows) for values in self.likelihood.log_parameters(self.point)]

    @cached_property
    def informative(self) -> list[Mask]:
        """The rows that bear on each linear predictor: the count part's, and then each parameter's."""
        likelihood = self.likelihood
        family, eta = likelihood.family_at(self.point), likelihood.eta(self.point)
        score, others = family.scores(likelihood.y, eta)
        on_rate = np.abs(score[0]) + np.abs(family.curvature(likelihood.y, eta)[0, 0])
        return [on_rate > _SILENT, *(np.abs(own[0]) > _SILENT for own in others)]

    @property
    def theta_vanished(self) -> bool:
        """Truncated counts then follow the logarithmic series, in which only the rate over theta matters."""
        return any(logs.max() < np.log(_VANISHED) for logs in self.log_parameters[1:])

    @cached_property
    def lost(self) -> Floats:
        """Orthonormal directions in which the point has run off, or which nothing determines."""
        likelihood, spaces = self.likelihood, []
        for columns, rows in zip((likelihood.z, *likelihood.free), self.informative, strict=True):
            seen = np.broadcast_to(columns, (len(rows), columns.shape[1]))[rows]
            spaces.append(null_space(seen / np.maximum(row_norms(seen), 1e-300)[:, None]))
        directions = block_diag(*spaces)
        if self.theta_vanished:
            rate, _, theta = map(_constant_run, (likelihood.z, *likelihood.free))
            together = np.r_[rate, np.zeros(likelihood.free[0].shape[1]), theta]
            directions = null_space(null_space(np.c_[directions, together / np.linalg.norm(together)].T).T)
        return directions

    @cached_property
    def factor(self) -> Floats | None:
        """Of the covariance within the other directions. There is none if the point is no maximum there."""
        kept = null_space(self.lost.T)
        if not kept.size:
            return np.zeros_like(self.lost)
        root, regular = positive_root(kept.T @ self.likelihood.information(self.point) @ kept)
        return np.pad(kept @ inverse_triangle(root), ((0, 0), (0, self.lost.shape[1]))) if regular else None

    def affects(self, functionals: Floats) -> Mask:
        """Which linear functions of the point have no estimate."""
        return row_norms(functionals @ self.lost) > 1e-7 * row_norms(functionals)


@dataclass(frozen=True)
class WaldAtInfinity(Wald):
    """A mean, or an effect on it, has an estimate if it stays put as the point runs further off."""

    further_off: tuple[Parameters, ...] = ()
    has_certain_zeros: bool = False

    @classmethod
    def of(cls, wald: Wald, summit: Summit) -> "WaldAtInfinity":
        likelihood, moved = summit.likelihood, []
        for direction in summit.lost.T:
            changes = [likelihood.eta(direction) - likelihood.offset, *likelihood.log_parameters(direction)]
            step = direction / max(np.abs(change).max() for change in changes)
            parameters = likelihood.parameters((summit.point + step)[None])
            moved.append(replace(parameters, further=wald.parameters.further | parameters.further))
        means = likelihood.family_at(summit.point).mean(likelihood.eta(summit.point))[0]
        certain = (means < _SILENT) & ~summit.informative[1]
        return cls(**vars(wald), further_off=tuple(moved), has_certain_zeros=bool(certain.any()))

    def summarise(self, quantity: Quantity, errors: bool = True) -> Columns:
        if not quantity.uses_rest:
            return super().summarise(quantity, errors)
        tangent = quantity.tangent(self.parameters)
        sd = self.sd(tangent.gradient, self.through_rest(quantity))
        stays = np.ones(len(sd), bool)
        for parameters in self.further_off:
            stays &= np.abs(quantity.tangent(parameters).value - tangent.value) < _STAYS_PUT * sd
        if self.has_certain_zeros and tangent.rests_on:  # an average difference would take a mean of 0 as known
            stays[:] = False
        return blanked(Wald.summarise(replace(self, known=self.model.reduction.estimable), quantity), ~stays)


def highest_summit(likelihood: Likelihood) -> Summit:
    """A mixture can explain zeros in either part, so it may have several maxima. It is climbed from several sides."""
    family = likelihood.family
    assert isinstance(family, TwoParts)
    start = _zeros_to_zero_part(likelihood)
    best = _climb(likelihood, start)
    if not family.is_mixture:
        return best
    summits = [best, _climb(likelihood, _with_log_odds(likelihood, start, -3.0))]
    agreed = abs(summits[1].height - best.height) < _SAME_HEIGHT
    if not (agreed and len(likelihood.z) > _MANY_ROWS and not best.lost.size):
        summits += [_climb(likelihood, tilted) for tilted in _tilted(likelihood, start)]
    best = reduce(_higher, summits)
    if not best.lost.size:
        return best
    # Far out the likelihood is level, even if it rises on the way back.
    start[: likelihood.mean_dimension] = best.point[: likelihood.mean_dimension]
    summits.append(_climb(likelihood, _with_log_odds(likelihood, start, best.log_parameters[0].clip(-4, 4))))
    best = _higher(best, summits[-1])
    finite = [one for one in summits if one.converged and not one.lost.size and one.factor is not None]
    if finite and best.lost.size and np.any(best.log_parameters[0] > _FAR):
        highest_finite = reduce(_higher, finite)
        if best.height - highest_finite.height < _CHANCE_GAIN:
            return replace(highest_finite, below_step=best.height - highest_finite.height)
    return best


def _higher(best: Summit, other: Summit) -> Summit:
    margin = _SAME_HEIGHT if best.converged or not other.converged else -_SAME_HEIGHT
    return other if other.height > best.height + margin else best


def _zeros_to_zero_part(likelihood: Likelihood) -> Floats:
    """One Newton step of the logistic regression of being zero."""
    is_zero, odds = likelihood.y[0] == 0, likelihood.family.values[0]
    share = odds / (1 + odds)
    working = np.log(odds) + (is_zero - share) / max(share * (1 - share), 0.1)
    return _with_log_odds(likelihood, likelihood.start(), working)


def _tilted(likelihood: Likelihood, start: Floats) -> Iterator[Floats]:
    """With structural zeros at one end of each of the zero part's first columns, and then at the other.

    Where only zeros lie at that end, a step that makes them certain may be higher than any maximum.
    """
    is_zero = likelihood.y[0] == 0
    for column in likelihood.free[0].T[1 : 1 + _MOST_TILTS]:
        for values in (column, -column):
            yield _with_log_odds(likelihood, start, np.clip(3 * values - 3, -_FAR, _FAR))
            last_count = values[~is_zero].max()
            beyond = values[values > last_count + _LEAST_GAP]
            if len(beyond):
                across_gap = (values - last_count) / (beyond.min() - last_count)
                yield _with_log_odds(likelihood, start, _FAR * (2 * across_gap - 1))


def _with_log_odds(likelihood: Likelihood, point: Floats, log_odds: Floats | float) -> Floats:
    rows, columns = len(likelihood.z), likelihood.free[0]
    columns = np.broadcast_to(columns, (rows, columns.shape[1]))
    moved = point.copy()
    moved[likelihood.spans[0]] = likelihood.weights * log_odds @ columns / likelihood.weights.sum()
    return moved


def _constant_run(columns: Floats) -> Floats:
    """The coordinates that add 1 to every row's linear predictor."""
    return np.linalg.lstsq(columns, np.ones(len(columns)))[0]


def _climb(likelihood: Likelihood, start: Floats) -> Summit:
    def theta_ran_off(point: Floats) -> int:
        for logs in likelihood.log_parameters(point)[1:]:
            if logs.min() > np.log(likelihood.search_ranges[1, 2]):
                return 1
            if logs.max() < np.log(_VANISHED) - _LONGEST_STEP:
                return -1
        return 0

    def allowed_step(point: Floats, step: Floats) -> Floats | None:
        if theta_ran_off(point):
            return None
        log_odds, *_ = likelihood.log_parameters(point)
        in_odds, *in_others = likelihood.log_parameters(step)
        in_odds = np.clip(log_odds + in_odds, -2 * _FAR, 2 * _FAR) - np.clip(log_odds, -2 * _FAR, 2 * _FAR)
        longest = max(np.abs(change).max() for change in (in_odds, *in_others))
        return step * (_LONGEST_STEP / max(longest, _LONGEST_STEP))

    def curvature_root(point: Floats) -> Floats:
        information = likelihood.information(point)
        # Where no row bears on a direction, rounding must not pass for a slope.
        return positive_root(information + 1e-13 * np.abs(information).max() * np.eye(len(point)))[0]

    with np.errstate(all="ignore"):
        found = maximise(likelihood, curvature_root, start, _DECREMENT * min(likelihood.weights.min(), 1), allowed_step)
    family, direction = likelihood.family, theta_ran_off(found.point)
    if direction > 0 and family.limit is not None:
        simpler = replace(likelihood, family=family.limit.family.given(family.values[:-1])).freed()
        return _climb(simpler, found.point[: simpler.dimension])
    return Summit(likelihood, found.point, found.converged or direction < 0)
