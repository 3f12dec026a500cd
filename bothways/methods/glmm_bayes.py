"""The exact posterior of a model with group terms, in any family with one linear predictor for the mean."""

from dataclasses import replace
from functools import partial

import numpy as np

from bothways.inference import existence, tails
from bothways.inference.group_chains import GroupKernel
from bothways.inference.group_draws import group_rows
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.inference.separation import find_separation
from bothways.inference.thresholds import parting
from bothways.methods.glm_bayes import learn_from
from bothways.model.group_posterior import GroupPosterior
from bothways.model.grouped import GroupColumns
from bothways.model.likelihood import Likelihood
from bothways.model.posterior import Posterior, find_mode
from bothways.model.priors import normal_prior, unseen_directions
from bothways.numerics.hmc import CHAINS, chains_for
from bothways.results import Fit

_LONG_RUN = 2000  # effective draws; for fewer, further chains would only make R-hat ask for more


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

    # The effects have a proper prior, so only what the fixed terms separate is left without bounds.
    notes = existence.prior_dependence_notes(model)
    if separation := find_separation(likelihood, maximum):
        clause = separation.clause(model, likelihood)
        if prior.flat:
            return existence.improper(request, model, clause)
        notes += (f"Here {clause}. How far these terms go depends on the prior alone.",)
    elif separation := parting(likelihood):
        notes += (f"Here {separation.clause(model, likelihood.freed())}. How far these go depends on the prior alone.",)

    orders = tails.moment_orders(model, likelihood, separation)
    if reason := tails.beyond_hamiltonian(orders):
        return replace(existence.without_numbers(request, reason), prior=prior.used)

    ungrouped = Posterior.of(model, likelihood.padded(unseen_directions(reduction, prior.root)).freed())
    groupings = [GroupColumns.of(design, index) for index in range(len(design.groupings))]
    posterior = GroupPosterior(model, ungrouped, groupings)
    count = chains_for(likelihood.z.size) if (request.options.ess or 0) >= _LONG_RUN else CHAINS
    kernel = GroupKernel(posterior, count, request.rng)
    sampling = Sampling(request, model, posterior.parameters)
    chains = sampling.run(kernel, kernel.unmixed_effects)
    kept = kernel.with_effects()
    found = sampling.fit(chains, notes, with_effects=kept, tail_orders=orders)
    slowest = np.min([chains.diagnostics["ess_bulk"], chains.diagnostics["ess_tail"]])
    ess = min(len(kept), slowest * kept.chains / kernel.chains)
    return replace(found, estimates=found.estimates + group_rows(request, model, sampling.parameters, kept, ess))
