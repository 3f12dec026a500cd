"""The Bayesian lasso of Park and Casella (2008), on centred columns of unit length and with a flat intercept."""

import numpy as np

from bothways.arrays import Floats
from bothways.inference import existence, gaussian, tabulate
from bothways.inference.penalised import problems
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling, predict_gaussian
from bothways.priors import auto_sigma_prior
from bothways.records import LASSO_HYPERPRIOR, Fit, PriorUsed
from bothways.sampling.laplace_prior import LaplaceKernel


def fit(request: Request) -> Fit:
    design, reduction, lead = request.design, request.reduction, int(request.design.coding.intercept)
    make, (factor,) = problems(request, folds=1, standardize=True)
    problem = make(factor)
    a, b = auto_sigma_prior(design, reduction)
    length = problem.factor[0, 0]  # of a column with unit variance
    df = design.n - lead + a

    def unpack(states: Floats) -> tuple[Floats, Floats]:
        sigma, penalty = states[-2:]
        values = problem.working(states[:-2].reshape(len(states) - 2, -1) / length).reshape(-1, *sigma.shape)
        values[0] += reduction.origin[0] + sigma * request.rng.standard_normal(sigma.shape) / length
        return values[1 - lead :], np.array([sigma, sigma**2, penalty])

    sampling = Sampling(request, unpack, [*tabulate.SIGMA, ("auxiliary", "", "lambda")])
    chains = sampling.run(LaplaceKernel(problem.x / length, problem.y, b, df, LASSO_HYPERPRIOR, request.rng))
    notes = existence.prior_dependence_notes(design, reduction) + gaussian.missing_moments_notes(df)
    return sampling.fit(chains, PriorUsed("laplace", a=a, b=b), predict_gaussian, notes, (df, df))
