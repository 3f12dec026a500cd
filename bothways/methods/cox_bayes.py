"""The posterior of Cox's model, with the partial likelihood as its likelihood."""

from dataclasses import replace
from functools import partial

import numpy as np

from bothways.arrays import Floats
from bothways.inference import existence, monotone, tails
from bothways.inference.guided_chains import guided_kernel
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.model.approximations import cubic_bound
from bothways.model.partial_likelihood import PartialLikelihood, PartialMaximum
from bothways.model.posterior import Normal, Posterior, find_mode
from bothways.model.priors import normal_prior, unseen_directions
from bothways.model.priors.auto import AutoPrior, RoughFit
from bothways.model.priors.horseshoe import InterceptOnly
from bothways.numerics.hmc import chains_for
from bothways.numerics.independence import sample_near_normal
from bothways.numerics.target import Ellipsoid
from bothways.results import Fit, Learnt

_PILOT_WIDTH = 3.0  # times the shared prior's


def fit(request: Request) -> Fit:
    design, reduction = request.design, request.reduction
    likelihood = PartialLikelihood.of(request.model)
    learn = partial(_learn_from, likelihood)
    level = InterceptOnly(np.zeros(1), float(likelihood.events.sum()))  # each event tells 1 of a standardised slope
    prior = request.model.prior or normal_prior(design, reduction, request.options.prior, learn, level=lambda: level)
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
    laplace = Ellipsoid(mode.point, mode.factor)
    if prior.is_mixture:
        unbounded = monotone.unbounded(maximum)
        orders = tails.moment_orders(model, likelihood, unbounded)
        if reason := tails.too_heavy(orders):  # the risks would underflow, which would cut the tail off
            return replace(existence.without_numbers(request, reason), prior=prior.used)
        padded = posterior.likelihood
        chains = sampling.run(guided_kernel(request, model, padded, padded.gradient, laplace, unbounded))
        return sampling.fit(chains, notes, tail_orders=orders)
    bound = cubic_bound(posterior, laplace)
    chains = sample_near_normal(posterior, laplace, sampling.run, request.rng, chains_for(likelihood.z.size), bound)
    return sampling.fit(chains, notes)


def _learn_from(likelihood: PartialLikelihood, auto: AutoPrior) -> Learnt:
    padded = likelihood.padded(unseen_directions(auto.reduction, auto.root({})))

    def pilot(root: Floats, mean: Floats) -> RoughFit:
        mode = find_mode(Posterior(padded, Normal.on_coefficients(padded, root / _PILOT_WIDTH, mean)))
        return RoughFit(padded.working(mode.point), padded.to_working @ mode.factor)

    return auto.learn(np.zeros(1), pilot)
