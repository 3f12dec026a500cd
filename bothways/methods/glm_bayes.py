"""The exact posterior of a generalised linear model under a normal or flat prior."""

from functools import partial

import numpy as np

from bothways.arrays import Floats
from bothways.checks.dispersion import dispersion
from bothways.data.design import NewRows
from bothways.families import Dispersed
from bothways.inference import existence, tabulate
from bothways.inference.dispersed import DispersedPosterior
from bothways.inference.expansion import squeeze_for
from bothways.inference.force import quick_force
from bothways.inference.likelihood import Likelihood
from bothways.inference.mode import Posterior, find_mode
from bothways.inference.pilot import learn_from
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.inference.separation import find_separation
from bothways.inference.solution import Draws
from bothways.priors import normal_prior, unseen_directions
from bothways.records import Fit
from bothways.sampling.choose import sample_near_normal
from bothways.sampling.hmc import chains_for
from bothways.sampling.target import Ellipsoid, Target


def fit(request: Request) -> Fit:
    design, reduction, classes = request.design, request.reduction, np.eye(len(request.design.outcomes))
    basis = reduction.basis * np.sqrt(reduction.total_weight)
    likelihood = Likelihood.of(design, basis)
    maximum = find_mode(Posterior.flat(likelihood))
    prior = normal_prior(design, reduction, request.options.prior, partial(learn_from, likelihood, basis, maximum))
    if prior.flat and len(reduction.aliased):
        return existence.improper(design, existence.collinearity(design, reduction), prior.used)

    notes = existence.prior_dependence_notes(design, reduction)
    if separation := find_separation(likelihood, maximum):
        clause = separation.clause(design, np.kron(classes, reduction.to_printed @ basis))
        if prior.flat:
            return existence.improper(design, clause, prior.used)
        notes += (f"Here {clause}. How far these terms go depends on the prior alone.",)
    spread, spread_notes = dispersion(request, likelihood, maximum.theta)

    if len(reduction.aliased):
        basis, likelihood = np.c_[basis, unseen_directions(reduction, prior)], likelihood.padded(len(reduction.aliased))
    to_working, family = np.kron(classes, basis), likelihood.family
    posterior = Posterior(likelihood, prior.root @ to_working, prior.root @ prior.mean)
    target: Target = posterior
    guess = maximum.theta if maximum.settled and not len(reduction.aliased) else None
    if isinstance(family, Dispersed):
        target = DispersedPosterior(posterior, family)
    mode = target.mode() if isinstance(target, DispersedPosterior) else find_mode(posterior, guess)
    if mode is None:
        return existence.improper(design, existence.EXACT_FIT, prior.used)

    def unpack(states: Floats) -> tuple[Floats, Floats]:
        return np.tensordot(to_working, states[: len(to_working)], 1), np.exp(states[len(to_working) :])

    def predict(
        rows: NewRows, draws: Draws, auxiliary: Floats, errors: bool
    ) -> tuple[tabulate.Columns, tabulate.Columns]:
        eta = draws.values.T.reshape(-1, len(classes), len(basis)) @ rows.x.T + rows.offset
        mean = family.mean(eta).reshape(*draws.values.shape[:0:-1], -1).T
        own = family.at(np.log(auxiliary * rows.precision[:, None, None])) if isinstance(family, Dispersed) else family
        return draws.bands(mean, own.simulate(mean, request.rng), errors, design.discrete)

    sampling = Sampling(request, unpack, tabulate.auxiliary_keys(design))
    laplace = Ellipsoid(mode.theta, mode.factor)
    quick = (squeeze_for(posterior, laplace), partial(quick_force, posterior)) if target is posterior else ()
    hmc_chains = chains_for(likelihood.z.size * len(classes))
    chains = sample_near_normal(target, laplace, sampling.run, request.rng, hmc_chains, *quick)
    return sampling.fit(chains, prior.used, predict, notes + spread_notes, **spread)  # type: ignore[arg-type]
