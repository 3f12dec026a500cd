"""The Bayesian lasso of Park and Casella (2008), on centred columns of unit length and with a flat intercept."""

from bothways.arrays import Floats
from bothways.inference import gaussian
from bothways.inference.penalised import problems
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.model.parameters import Parameters
from bothways.model.priors import auto_sigma_prior
from bothways.numerics.gibbs import LaplaceKernel
from bothways.results import LASSO_HYPERPRIOR, Fit, PriorUsed


def fit(request: Request) -> Fit:
    design, reduction = request.design, request.reduction
    intercepts = int(design.coding.intercept)
    make, (factor,) = problems(request, folds=1, standardize=True)
    problem = make(factor)
    a, b = auto_sigma_prior(design, reduction)
    length = problem.factor[0, 0]  # of a column with unit variance
    df = design.n - intercepts + a

    def unpack(states: Floats) -> Parameters:
        sigma, penalty = states[:, -2:].T
        working = problem.working(states[:, :-2].T / length)
        working[0] += reduction.origin[0] + sigma * request.rng.standard_normal(len(sigma)) / length
        return Parameters(working[1 - intercepts :].T, {"sigma": sigma, "lambda": penalty})

    sampling = Sampling(request, request.model, unpack, hyperparameters=["lambda"])
    chains = sampling.run(LaplaceKernel(problem.x / length, problem.y, b, df, LASSO_HYPERPRIOR, request.rng))
    notes = gaussian.posterior_notes(request.model, df)
    return sampling.fit(chains, notes, moment_limits=(df, df), prior=PriorUsed("laplace", a=a, b=b))
