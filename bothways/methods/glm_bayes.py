"""The exact posterior of a model of independent rows, in any family."""

from functools import partial

from bothways.checks.dispersion import dispersion
from bothways.inference import existence
from bothways.inference.pilot import learn_from
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.inference.separation import find_separation
from bothways.model.approximations import cubic_bound, quick_gradient
from bothways.model.likelihood import Likelihood
from bothways.model.posterior import Posterior, find_mode
from bothways.priors import normal_prior, unseen_directions
from bothways.records import Fit
from bothways.sampling.choose import sample_near_normal
from bothways.sampling.hmc import chains_for
from bothways.sampling.target import Ellipsoid


def fit(request: Request) -> Fit:
    design, reduction = request.design, request.reduction
    if design.outline.linear and not reduction.rss:
        return existence.without_numbers(request, f"Not estimable: {existence.EXACT_FIT}.")
    likelihood = Likelihood.of(request.model)
    maximum = find_mode(Posterior.flat(likelihood))
    learn = partial(learn_from, likelihood, maximum)
    prior = request.model.prior or normal_prior(design, reduction, request.options.prior, learn)
    model = request.model.under(prior)
    if prior.flat and len(reduction.aliased):
        return existence.improper(request, model, existence.collinearity(model))

    notes = existence.prior_dependence_notes(model)
    if separation := find_separation(likelihood, maximum):
        clause = separation.clause(model, likelihood)
        if prior.flat:
            return existence.improper(request, model, clause)
        notes += (f"Here {clause}. How far these terms go depends on the prior alone.",)
    statistics, dispersion_notes = dispersion(model, likelihood, maximum.point)

    posterior = Posterior.of(model, likelihood.padded(unseen_directions(reduction, prior.root)).freed())
    mode = find_mode(posterior, maximum.point if maximum.settled and not len(reduction.aliased) else None)
    if mode.runaway:
        return existence.improper(request, model, existence.runaway(mode.runaway))
    laplace = Ellipsoid(mode.point, mode.factor)
    sampling = Sampling(request, model, posterior.likelihood.parameters, posterior)
    chains = sample_near_normal(
        posterior,
        laplace,
        sampling.run,
        request.rng,
        chains_for(posterior.likelihood.z.size * model.predictors),
        cubic_bound(posterior, laplace),
        partial(quick_gradient, posterior),
    )
    return sampling.fit(chains, notes + dispersion_notes, statistics=statistics)
