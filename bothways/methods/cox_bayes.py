"""The posterior of Cox's model, with the partial likelihood as its likelihood."""

from functools import partial

import numpy as np

from bothways.arrays import Floats
from bothways.inference import existence, monotone
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.model.partial_likelihood import PartialLikelihood, PartialMaximum
from bothways.model.posterior import Normal, Posterior, find_mode
from bothways.model.priors import normal_prior, unseen_directions
from bothways.model.priors.auto import AutoPrior, RoughFit
from bothways.numerics.hmc import chains_for
from bothways.numerics.independence import sample_near_normal
from bothways.numerics.target import Ellipsoid
from bothways.results import Fit, Learnt

_PILOT_WIDTH = 3.0  # times the shared prior's


def fit(request: Request) -> Fit:
    design, reduction = request.design, request.reduction
    likelihood = PartialLikelihood.of(request.model)
    learn = partial(_learn_from, likelihood)
    prior = request.model.prior or normal_prior(design, reduction, request.options.prior, learn)
    model = request.model.under(prior)
    maximum = PartialMaximum.of(likelihood)
    clauses = monotone.clauses(model, likelihood, maximum)
    if prior.flat and len(reduction.aliased):
        return existence.improper(request, model, existence.collinearity(model))
    if prior.flat and (clauses or not maximum.mode.converged):
        return existence.improper(request, model, "; ".join(clauses) or "the partial likelihood has no maximum")
    notes = existence.prior_dependence_notes(model)
    notes += tuple(f"Here {clause}. How far these terms go depends on the prior alone." for clause in clauses)

    posterior = Posterior.of(model, likelihood.padded(unseen_directions(reduction, prior.root)))
    mode = find_mode(posterior)
    sampling = Sampling(request, model, posterior.likelihood.parameters, posterior)
    chains = sample_near_normal(
        posterior, Ellipsoid(mode.point, mode.factor), sampling.run, request.rng, chains_for(likelihood.z.size)
    )
    return sampling.fit(chains, notes)


def _learn_from(likelihood: PartialLikelihood, auto: AutoPrior) -> Learnt:
    padded = likelihood.padded(unseen_directions(auto.reduction, auto.root({})))

    def pilot(root: Floats, mean: Floats) -> RoughFit:
        mode = find_mode(Posterior(padded, Normal.on_coefficients(padded, root / _PILOT_WIDTH, mean)))
        return RoughFit(padded.working(mode.point), padded.to_working @ mode.factor)

    return auto.learn(np.zeros(1), pilot)
