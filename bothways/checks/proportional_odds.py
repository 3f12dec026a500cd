"""Whether each term shifts all of an ordinal model's thresholds alike: likelihood ratios against models where not.

Those models are linear in their parameters at both ends of a row's interval, so their log-likelihood is concave.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from bothways.arrays import Floats, Integers
from bothways.checks.fitted import UnavailableError
from bothways.design.observations import Observations
from bothways.families.latent import FAR
from bothways.families.ordinal import Ordinal
from bothways.inference.term_hypotheses import owners
from bothways.products import orthonormal
from bothways.results.criticism import SIGNIFICANCE, Check, Part

_MOST_TERMS = 40
_MOST_PARAMETERS = 300
_OBSERVATIONS_PER_PARAMETER = 5  # with fewer, the chi-squared distribution is no guide
_MOST_STEPS, _MOST_HALVINGS = 60, 30
_DECREMENT = 1e-8


def proportional_odds(family: Ordinal, rows: Observations, offset: Floats, basis: Floats) -> Check:
    """It fails on the test of all terms together, or on that of one, with Bonferroni's allowance for the others.

    The `offset` includes any group effects. Given one draw of those from their posterior, rows are independent.
    """
    design, coding = rows.design, rows.design.coding
    if design.clusters:
        raise UnavailableError("its test needs independent rows, and these are clustered")
    if len(coding.terms) > _MOST_TERMS:
        raise UnavailableError("it would take too long with so many terms")
    codes = np.unique(rows.y, return_inverse=True)[1]  # a sample of the rows may miss a rare category
    if codes.max() < 2:
        raise UnavailableError("the rows examined have only two categories")
    slopes = _centred_basis(rows.x @ basis)
    fitted = _Cumulative(family, codes, offset, np.ones((len(rows), 1)), slopes)
    point, _ = fitted.maximum(fitted.start())
    terms = {coding.term_name(term): rows.x[:, owners(coding) == term] for term in range(len(coding.terms))}
    parts = tuple(_test(fitted, point, name, _centred_basis(columns)) for name, columns in terms.items())
    overall = _test(fitted, point, "", slopes) if len(parts) > 1 else parts[0]
    tested = [(part.p_value, part.term) for part in parts if part.p_value is not None]
    if not tested:
        raise UnavailableError("there are too few observations, or too many thresholds, for a test")
    least, term = min(tested)
    adjusted = min(least * len(tested), 1.0)
    p_value = adjusted if overall.p_value is None else overall.p_value
    failed = min(p_value, adjusted) < SIGNIFICANCE
    listed = (overall, *parts) if len(parts) > 1 else parts
    return Check("proportional_odds", failed, overall.chi_squared, p_value, term, parts=listed)


def _centred_basis(columns: Floats) -> Floats:
    sizes = np.linalg.norm(columns, axis=0)
    scaled = columns / np.where(sizes > 0, sizes, 1.0)
    return orthonormal(scaled - scaled.mean(axis=0), size=1.0) * np.sqrt(len(columns))


def _test(fitted: "_Cumulative", point: Floats, term: str, columns: Floats) -> Part:
    """Where the larger model's thresholds cross, its likelihood is no probability, so Rao's score test stands in."""
    df = columns.shape[1] * (fitted.cuts - 1)
    if not 0 < df <= min(_MOST_PARAMETERS, len(columns) / _OBSERVATIONS_PER_PARAMETER):
        return Part(term, df)
    larger, start = fitted.freeing(columns, point)
    top, height = larger.maximum(start)
    is_score = larger.crosses(top)
    statistic = larger.score_statistic(start) if is_score else max(2 * (height - larger.log_likelihood(start)), 0.0)
    return Part(term, df, statistic, float(chdtrc(df, statistic)), is_score)


@dataclass(frozen=True)
class _Cumulative:
    """P(y <= j) = F(own alpha_j - shared beta - offset). A point holds each alpha_j in turn, and then beta."""

    family: Ordinal
    codes: Integers
    offset: Floats
    own: Floats
    shared: Floats

    @property
    def cuts(self) -> int:
        return int(self.codes.max())

    def start(self) -> Floats:
        shares = np.cumsum(np.bincount(self.codes))[:-1] / len(self.codes)
        return np.r_[self.family.error.quantile(shares) + self.offset.mean(), np.zeros(self.shared.shape[1])]

    def freeing(self, columns: Floats, point: Floats) -> tuple["_Cumulative", Floats]:
        """With effects of their own at each threshold for these orthogonal columns, and the same fit in that model."""
        count, eta = len(columns), self.shared @ point[self.cuts :]
        rest = orthonormal(self.shared - columns @ (columns.T @ self.shared) / count, np.sqrt(count)) * np.sqrt(count)
        alphas = np.c_[point[: self.cuts], np.tile(-eta @ columns / count, (self.cuts, 1))]
        return replace(self, own=np.c_[self.own, columns], shared=rest), np.r_[alphas.ravel(), eta @ rest / count]

    def _bounds(self, point: Floats) -> Floats:
        """(cuts + 2, n), with the far ends."""
        size = self.cuts * self.own.shape[1]
        inner = point[:size].reshape(self.cuts, -1) @ self.own.T - self.shared @ point[size:] - self.offset
        return np.pad(inner, ((1, 1), (0, 0)), constant_values=((-FAR, FAR), (0, 0)))

    def _interval(self, point: Floats) -> tuple[Floats, Floats]:
        bounds, rows = self._bounds(point), np.arange(len(self.codes))
        return bounds[self.codes, rows], bounds[self.codes + 1, rows]

    def crosses(self, point: Floats) -> bool:
        return bool(np.diff(self.family.link.inverse(self._bounds(point)), axis=0).min() < -1e-6)

    def log_likelihood(self, point: Floats) -> float:
        lower, upper = self._interval(point)
        return float(self.family.error.log_between(lower, upper).sum()) if np.all(lower < upper) else -np.inf

    def maximum(self, point: Floats) -> tuple[Floats, float]:
        """By Newton's method. Where an end category is empty for some rows, it is the supremum."""
        height = self.log_likelihood(point)
        for _ in range(_MOST_STEPS):
            gradient, information = self._derivatives(self.codes, *self._interval(point), np.ones(len(self.codes)))
            step = np.linalg.lstsq(information, gradient, rcond=1e-13)[0]
            if gradient @ step < _DECREMENT:
                break
            for _ in range(_MOST_HALVINGS):
                if (reached := self.log_likelihood(point + step)) > height:
                    point, height = point + step, reached
                    break
                step /= 2
            else:
                break
        return point, height

    def score_statistic(self, point: Floats) -> float:
        """With the expected information, which is the observed one averaged over the categories."""
        count, bounds = len(self.codes), self._bounds(point)
        gradient, _ = self._derivatives(self.codes, *self._interval(point), np.ones(count))
        information = np.zeros((len(point), len(point)))
        for code, probabilities in enumerate(np.diff(self.family.link.inverse(bounds), axis=0)):
            information += self._derivatives(np.full(count, code), bounds[code], bounds[code + 1], probabilities)[1]
        return float(gradient @ np.linalg.lstsq(information, gradient, rcond=1e-13)[0])

    def _derivatives(self, codes: Integers, lower: Floats, upper: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The gradient and the information. Each category involves only its own two alphas, and beta."""
        down, up, in_lower, between, in_upper = self.family.error_curvatures(lower, upper)
        scores = np.array([down, up]) * weights
        bends = np.array([[in_lower, between], [between, in_upper]]) * weights
        width, shared = self.own.shape[1], self.shared.shape[1]
        size = (self.cuts + 2) * width + shared  # with places for the far ends, which are dropped
        gradient, information = np.zeros(size), np.zeros((size, size))
        for code in np.unique(codes):
            rows = codes == code
            own, none, beta = self.own[rows], np.zeros_like(self.own[rows]), -self.shared[rows]
            ends = np.array([np.c_[own, none, beta], np.c_[none, own, beta]])
            places = np.r_[code * width : (code + 2) * width, size - shared : size]
            flat = ends.reshape(-1, len(places))
            gradient[places] += scores[:, rows].ravel() @ flat
            bent = np.einsum("abn,bnk->ank", bends[:, :, rows], ends).reshape(flat.shape)
            information[np.ix_(places, places)] += flat.T @ bent
        kept = np.r_[width : (self.cuts + 1) * width, size - shared : size]
        return gradient[kept], information[np.ix_(kept, kept)]
