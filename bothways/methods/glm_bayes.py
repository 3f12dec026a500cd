"""The exact posterior of a model of independent rows, in any family."""

from functools import partial

from bothways.checks.dispersion import dispersion
from bothways.inference import existence, tails
from bothways.inference.guided_chains import guided_kernel
from bothways.inference.prior_choice import choose_prior
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.model.approximations import cubic_bound, quick_gradient, quick_likelihood_gradient
from bothways.model.posterior import find_mode
from bothways.model.variational import refined
from bothways.numerics.hmc import chains_for
from bothways.numerics.independence import sample_near_normal
from bothways.numerics.target import Ellipsoid
from bothways.results import Fit


def fit(request: Request) -> Fit:
    chosen = choose_prior(request)
    if isinstance(chosen, Fit):
        return chosen
    model, likelihood, maximum, separation, notes = chosen
    statistics, dispersion_notes = dispersion(model, likelihood, maximum.point)

    posterior = chosen.posterior()
    mode = find_mode(posterior, maximum.point if maximum.settled and not len(model.reduction.aliased) else None)
    if mode.runaway:
        return existence.without_numbers(request, f"Not estimable: {existence.runaway(mode.runaway)}.")
    laplace = Ellipsoid(mode.point, mode.factor)
    sampling = Sampling(request, model, posterior.likelihood.parameters, posterior)
    if model.normal_prior.is_mixture:
        gradient = quick_likelihood_gradient(posterior.likelihood, laplace)
        chains = sampling.run(guided_kernel(request, model, posterior.likelihood, gradient, laplace, separation))
        orders = tails.moment_orders(model, likelihood, separation)
        return sampling.fit(chains, notes + dispersion_notes, tail_orders=orders, statistics=statistics)
    chains = sample_near_normal(
        posterior,
        refined(posterior, laplace, model.to_printed @ posterior.likelihood.to_working),
        sampling.run,
        request.rng,
        chains_for(posterior.likelihood.z.size * model.predictors),
        cubic_bound(posterior, laplace),
        partial(quick_gradient, posterior),
    )
    return sampling.fit(chains, notes + dispersion_notes, statistics=statistics)
