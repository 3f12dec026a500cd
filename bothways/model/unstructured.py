"""A free covariance of the errors over the visits: sigma^2 L L', where sigma is the last visit's sd.

A sampler's point holds the logs of the other sds over sigma, the inverse hyperbolic tangents of the canonical partial
correlations, and then log sigma.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import gammaln, multigammaln

from bothways.arrays import Floats, row_norms
from bothways.design.stretches import Pattern
from bothways.model.groups import covariance_factor
from bothways.model.visit_terms import correlation_terms, sd_terms
from bothways.numerics.gaussian_block import whitener

SINGULAR = (
    "Too few units may have some times, or one time may copy another. Leave such times out with `subset`, or use `ar` "
    "or group terms in place of `covariance`."
)
_LEAST_INNOVATION = 1e-4  # its sd, as a share of its visit's


def printed(covariance: Floats) -> Floats:
    """(batch, visit, visit) -> (batch, term)."""
    sds = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    one, other = np.triu_indices(sds.shape[1], 1)
    return np.c_[sds, covariance[:, one, other] / (sds[:, one] * sds[:, other])]


def covariance_of(visits: Sequence[str], values: Mapping[str, float]) -> Floats:
    """The inverse of `printed`, for one estimate."""
    upper = np.zeros((len(visits), len(visits)))
    upper[np.triu_indices(len(visits), 1)] = [values[term] for term in correlation_terms(visits)]
    sds = np.array([values[term] for term in sd_terms(visits)])
    return (upper + upper.T + np.eye(len(visits))) * np.outer(sds, sds)


def is_regular(root: Floats) -> bool:
    """Whether no visit follows from the earlier ones."""
    return bool(np.all(np.diag(root) > _LEAST_INNOVATION * row_norms(root)))


def whiteners(roots: Floats, patterns: Sequence[Pattern]) -> list[Floats]:
    """`roots` is L, (batch, visit, visit)."""
    covariance = roots @ roots.mT
    return [whitener(covariance[:, pattern.times[:, None], pattern.times]) for pattern in patterns]


def roots_at(points: Floats, visits: int) -> Floats:
    ratios, partials = _split(points, visits)
    below = np.zeros((len(points), visits, visits))
    below[:, *np.tril_indices(visits, -1)] = partials
    return covariance_factor(np.c_[ratios, np.zeros(len(points))], below)


def slopes_at(points: Floats, roots: Floats, by_covariance: Floats) -> Floats:
    """The chain rule, from a function's gradient in L L' to that in all but the last coordinate of the points."""
    visits = roots.shape[1]
    below = np.tril_indices(visits, -1)
    by_root = 2 * by_covariance @ roots

    def from_column_on(values: Floats) -> Floats:
        return np.cumsum(values[:, :, ::-1], axis=2)[:, :, ::-1]

    # A partial correlation sets its own entry's share of what is left of the row, and shrinks the entries after it.
    scaling = from_column_on(by_root * roots)
    own = (by_root * np.sqrt(from_column_on(roots**2)))[:, *below]
    partials = _split(points, visits)[1]
    return np.c_[
        scaling[:, :-1, 0], own / np.cosh(partials) ** 2 - np.tanh(partials) * scaling[:, below[0], below[1] + 1]
    ]


def log_prior(points: Floats, visits: int, a: float, b: float) -> Floats:
    """Every other sd has sigma's prior, and each correlation is uniform (Barnard, McCulloch and Meng, 2000).

    R is the correlation matrix of an inverse Wishart on T + 1 degrees of freedom, whose density is proportional to
    |R|^-(T + 1) times the product of diag(R^-1)^-(T + 1)/2. An LKJ prior would shrink harder with every further visit.
    """
    ratios, partials = _split(points, visits)
    log_sds, half = ratios + points[:, -1:], (visits + 1) / 2
    total = np.sum(-a * log_sds - b / 2 * np.exp(-2 * log_sds), axis=1)
    if a and b:
        total += (visits - 1) * (np.log(2) + a / 2 * np.log(b / 2) - gammaln(a / 2))
    inverse = _correlations(points, visits)[1]
    total += 2 * (np.log(2) - np.logaddexp(partials, -partials)) @ _powers(visits)
    total -= half * np.log(np.diagonal(inverse, axis1=1, axis2=2)).sum(axis=1)
    return total + visits * gammaln(half) - multigammaln(half, visits)


def prior_slopes(points: Floats, visits: int, a: float, b: float) -> Floats:
    ratios, partials = _split(points, visits)
    by_sd = b * np.exp(-2 * (ratios + points[:, -1:])) - a
    roots, inverse = _correlations(points, visits)
    by_matrix = (visits + 1) / 2 * (inverse / np.diagonal(inverse, axis1=1, axis2=2)[:, None]) @ inverse
    by_partial = slopes_at(points, roots, by_matrix)[:, visits - 1 :] - 2 * np.tanh(partials) * _powers(visits)
    return np.c_[by_sd, by_partial, by_sd.sum(axis=1)]


def _correlations(points: Floats, visits: int) -> tuple[Floats, Floats]:
    """R's root, and its inverse."""
    roots = roots_at(points, visits)
    roots /= row_norms(roots)[:, :, None]
    whitening = whitener(roots @ roots.mT)
    return roots, whitening.mT @ whitening


def _powers(visits: int) -> Floats:
    """Of 1 - r^2 for each partial correlation r: from the Jacobian, and from |R|, which is their product."""
    return (visits - np.tril_indices(visits, -1)[1]) / 2 - (visits + 1)


def _split(points: Floats, visits: int) -> tuple[Floats, Floats]:
    return points[:, : visits - 1], points[:, visits - 1 : visits * (visits + 1) // 2 - 1]
