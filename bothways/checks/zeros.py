"""Are there more zeros than a count family allows? With a part for zeros, do the other counts vary too much?"""

import numpy as np
from scipy.special import chdtrc, gammainc

from bothways.arrays import Floats
from bothways.checks.dispersion import is_overdispersed
from bothways.checks.fitted import UnavailableError
from bothways.checks.linearised import Linearised
from bothways.families.base import CountFamily
from bothways.families.two_parts import TwoParts
from bothways.products import orthonormal, product
from bothways.results.criticism import SIGNIFICANCE, Check

_MOST_SUMMED = 40  # counts, in an expected information
_LEAST_EXCESS = 1.02


def excess_zeros(model: Linearised) -> Check:
    """The number of zeros against its expectation, less what the estimates can absorb of the difference."""
    family, (eta,) = model.estimate.conditional(model.rows)
    assert isinstance(family, CountFamily)
    y, none = model.rows.y[None], np.zeros((1, 1))
    chance = np.exp(family.log_zero(eta))[0]
    x = product(model.rows.x, model.basis)
    (score, others), (at_zero, others_at_zero) = family.scores(y, eta), family.scores(none, eta)
    # Each set of scores, its information, and its covariance with the number of zeros. Theta's is orthogonal to beta's.
    parts = [(score[0] @ x, (x.T * family.information(eta)[0, 0]) @ x, (chance * at_zero[0]) @ x)]
    for own, own_at_zero in zip(others, others_at_zero, strict=True):
        information = max(_summed_information(family, eta), np.sum(own**2))
        parts.append((own.sum(axis=1), np.array([[information]]), own_at_zero @ chance))
    zeros = np.sum(y == 0)
    excess, variance = zeros - chance.sum(), chance @ (1 - chance)
    for total, information_matrix, covariance in parts:
        slopes = np.linalg.lstsq(information_matrix, covariance)[0]
        excess -= slopes @ total
        variance -= slopes @ covariance
    if not variance > 1e-6 * chance.sum():
        raise UnavailableError("the model fits the number of zeros exactly")
    # A Poisson tail with this variance is the normal one where zeros are common, and holds where they are rare.
    p_value = float(gammainc(variance + excess, variance)) if variance + excess > 0 else 1.0
    ratio = float(zeros / max(chance.sum(), 1e-100))
    return Check("excess_zeros", p_value < SIGNIFICANCE and ratio > _LEAST_EXCESS, ratio, p_value)


def _summed_information(family: CountFamily, eta: Floats) -> float:
    """About theta, from the small counts. Where counts are large it falls short, and their own scores stand in."""
    total = 0.0
    for count in range(_MOST_SUMMED):
        y = np.full(eta.shape, float(count))
        chance = np.exp(family.log_probability(y, eta, np.ones(1)))
        total += chance @ family.parameter_scores(y, eta)[0][0] ** 2
    return total


def count_dispersion(model: Linearised) -> Check:
    """Given that they are above zero, the counts of either kind of model are truncated Poisson. This is Pearson's test
    of that, with each squared residual less its regression on the residual, on a chi-squared of the same variance.
    """
    family, (eta,) = model.estimate.conditional(model.rows)
    assert isinstance(family, TwoParts)
    above = model.rows.y > 0
    rate = np.maximum(np.exp(eta[0, above]), 1e-4)
    columns = orthonormal(product(model.rows.x[above], model.basis))
    df = above.sum() - columns.shape[1]
    if df < 1:
        raise UnavailableError("there are too few counts above zero")
    # The cumulants of the truncated count: each is the derivative in eta of the one before.
    mean = rate / -np.expm1(-rate)
    gap = 1 + rate - mean
    second = mean * gap
    third = second * gap + mean * (rate - second)
    fourth = third * gap + 2 * second * (rate - second) + mean * (rate - third)
    error = model.rows.y[above] - mean
    share = np.minimum(second, 1.0) / second
    total = share @ (error**2 - second - error * third / second)
    variance = share**2 @ (fourth + 2 * second**2 - third**2 / second)
    matched = min(variance / 2, df)
    p_value = float(chdtrc(matched, max(matched + total * np.sqrt(2 * matched / variance), 0.0)))
    ratio = float(np.sum(error**2 / second) / df)
    return Check("count_dispersion", is_overdispersed(ratio, p_value), ratio, p_value)
