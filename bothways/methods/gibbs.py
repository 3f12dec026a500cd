"""The Gaussian model with beta ~ N(m, V) independent of phi ~ Gamma(a/2, b/2), by Gibbs sampling."""

import numpy as np
from scipy.linalg import solve_triangular

from bothways.arrays import Floats
from bothways.inference import existence, gaussian, tabulate
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling, predict_gaussian
from bothways.priors import NormalPrior, gaussian_prior
from bothways.records import Fit
from bothways.sampling.normal_gamma import DiagonalModel, GibbsKernel


def fit(request: Request) -> Fit:
    design, reduction = request.design, request.reduction
    prior = gaussian_prior(design, reduction, request.options.prior)
    if cause := gaussian.impropriety(request, prior):
        return existence.improper(design, cause, prior.used)
    model, axes = diagonalised(request, prior)

    def unpack(states: Floats) -> tuple[Floats, Floats]:
        gamma = np.tensordot(axes, states[:-1], 1) + reduction.origin[:, None, None]
        return gamma, np.array([states[-1] ** -0.5, 1 / states[-1]])

    kernel = GibbsKernel(model, request.options.ess or 0, request.rng, request.frugal)
    sampling = Sampling(request, unpack, tabulate.SIGMA)
    df = gaussian.degrees_of_freedom(request, prior)
    notes = existence.prior_dependence_notes(design, reduction) + gaussian.missing_moments_notes(df)
    if kernel.grid.multimodal:
        notes += ("The prior conflicts with the data: the posterior has one mode near each.",)
    return sampling.fit(sampling.run(kernel), prior.used, predict_gaussian, notes, (df if prior.flat else np.inf, df))


def diagonalised(request: Request, prior: NormalPrior) -> tuple[DiagonalModel, Floats]:
    """Axes along which prior and likelihood are both diagonal: gamma = origin + axes theta.

    The two blocks of the stacked problem's Q have the same right singular vectors, as Q'Q = I.
    """
    reduction, a, b = request.reduction, prior.used.a or 0.0, prior.used.b or 0.0
    rank, k = reduction.r.shape
    sigma = np.sqrt((b + reduction.rss) / (a + request.design.n))  # puts the two blocks in the same units
    q, upper = np.linalg.qr(np.vstack([reduction.r / sigma, prior.root]))
    left, sizes, right = np.linalg.svd(q[:rank])
    prior_axes = q[rank:] @ right.T
    model = DiagonalModel(
        gain=np.pad(sizes * sigma, (0, k - rank)),
        target=np.pad(reduction.z @ left, (0, k - rank)),
        prior=np.sum(prior_axes**2, axis=0),
        pull=prior.root @ (prior.mean - reduction.origin) @ prior_axes,
        shape=(a + request.design.n) / 2,
        rate=(b + reduction.rss) / 2,
    )
    return model, solve_triangular(upper, right.T)
