"""Axes along which a Gaussian model's likelihood and its independent normal prior are both diagonal."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from bothways.arrays import Floats
from bothways.design.reduction import Reduction
from bothways.model.priors import NormalPrior
from bothways.numerics.gibbs import DiagonalModel


def diagonalised(reduction: Reduction, prior: NormalPrior, n: float) -> tuple[DiagonalModel, Floats]:
    """The model in theta, and the axes: gamma = origin + axes theta.

    The two blocks of the stacked problem's Q have the same right singular vectors, as Q'Q = I.
    """
    rank, k = reduction.r.shape
    shape, rate = _of_precision(reduction, prior, n)
    sigma = np.sqrt(rate / shape)  # puts the two blocks in the same units
    q, upper = np.linalg.qr(np.vstack([reduction.r / sigma, prior.root]))
    left, sizes, right = np.linalg.svd(q[:rank])
    prior_axes = q[rank:] @ right.T
    diagonal = DiagonalModel(
        np.pad(sizes * sigma, (0, k - rank)),
        np.pad(reduction.z @ left, (0, k - rank)),
        np.sum(prior_axes**2, axis=0),
        prior.root @ (prior.mean - reduction.origin) @ prior_axes,
        shape,
        rate,
    )
    return diagonal, solve_triangular(upper, right.T)


def at_power(own: DiagonalModel, power: float, reduction: Reduction, scaled: NormalPrior, n: float) -> DiagonalModel:
    """Under `scaled`, which is its prior raised to this power, and so has the same axes."""
    shape, rate = _of_precision(reduction, scaled, n)
    return replace(own, prior=power * own.prior, weighted_mean=power * own.weighted_mean, shape=shape, rate=rate)


def _of_precision(reduction: Reduction, prior: NormalPrior, n: float) -> tuple[float, float]:
    return (prior.a + n) / 2, (prior.b + reduction.rss) / 2
