"""The exact posterior of a model with group terms, in any family with one linear predictor for the mean."""

from dataclasses import replace

import numpy as np

from bothways.arrays import Floats
from bothways.design.design import Design
from bothways.errors import listing
from bothways.inference import existence, tails
from bothways.inference.group_chains import GroupKernel
from bothways.inference.group_draws import group_rows
from bothways.inference.prior_choice import choose_prior
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.model.group_posterior import GroupPosterior
from bothways.model.grouped import GroupColumns
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.posterior import normal_rows
from bothways.numerics.hmc import CHAINS, chains_for
from bothways.results import Fit

_LONG_RUN = 2000  # effective draws; for fewer, further chains would only make R-hat ask for more


def fit(request: Request) -> Fit:
    chosen = choose_prior(request)
    if isinstance(chosen, Fit):
        return chosen
    model, likelihood, _, separation, notes = chosen
    design = model.design
    orders = tails.moment_orders(model, likelihood, separation)
    if reason := tails.too_heavy(orders):  # the kernel takes its steps from a covariance, and there is none
        return replace(existence.without_numbers(request, reason), prior=model.normal_prior.used)

    ungrouped = chosen.posterior()
    groupings = [GroupColumns.of(design, index) for index in range(len(design.groupings))]
    notes += _unvarying_notes(design, groupings)
    posterior = GroupPosterior(model, ungrouped, groupings)
    count = chains_for(likelihood.z.size) if (request.options.ess or 0) >= _LONG_RUN else CHAINS
    kernel = GroupKernel(posterior, _starts(model, ungrouped.likelihood), count, request.rng)
    sampling = Sampling(request, model, posterior.parameters)
    chains = sampling.run(kernel, kernel.unmixed_effects)
    chains = replace(chains, failures=(*chains.failures, *kernel.missed_modes(sampling.states)))
    kept = kernel.with_effects()
    found = sampling.fit(chains, notes, with_effects=kept, tail_orders=orders)
    slowest = np.min([chains.diagnostics["ess_bulk"], chains.diagnostics["ess_tail"]])
    ess = min(len(kept), slowest * kept.chains / kernel.chains)
    return replace(found, estimates=found.estimates + group_rows(request, model, sampling.parameters, kept, ess))


def _starts(model: Model, likelihood: Likelihood) -> list[Floats]:
    """A prior with heavy tails that conflicts with the data can leave one mode near each."""
    near_data = likelihood.start()
    if not model.normal_prior.is_mixture:
        return [near_data]
    rows, size = normal_rows(model, likelihood), likelihood.mean_dimension
    return [near_data, np.r_[np.linalg.solve(rows.root, rows.target)[:size], near_data[size:]]]


def _unvarying_notes(design: Design, groupings: list[GroupColumns]) -> tuple[str, ...]:
    """Where every group's rows are all events or all not, the likelihood rises with their sd for ever."""
    if not design.outline.has("events"):
        return ()
    y = design.store.read("y")
    names = []
    for grouping, columns in zip(design.groupings, groupings, strict=True):
        if not np.any((columns.sums(y) > 0) & (columns.sums(1 - y) > 0)):
            names.append(grouping.name)
    if not names:
        return ()
    return (
        f"Here the response never varies within a level of {listing(names)}, so the data set no upper bound on its sd. "
        "How far that and the coefficients go depends on the prior alone.",
    )
