"""The exact posterior of a generalised linear model under a normal or flat prior."""

import numpy as np

from bothways.arrays import Floats, row_norms
from bothways.checks.dispersion import dispersion
from bothways.data.design import NewRows
from bothways.inference import existence, tabulate
from bothways.inference.likelihood import Likelihood
from bothways.inference.mode import Posterior, find_mode
from bothways.inference.request import Request
from bothways.inference.sampled import runner, sampled_fit
from bothways.inference.separation import find_separation
from bothways.priors import coefficient_prior
from bothways.records import Fit
from bothways.sampling.choose import sample_smooth
from bothways.sampling.target import Ellipsoid


def fit(request: Request) -> Fit:
    design, reduction, classes = request.design, request.reduction, np.eye(len(request.design.outcomes))
    basis = reduction.basis * np.sqrt(reduction.total_weight)
    identified = Likelihood.of(design, basis)
    centres = find_mode(Posterior.flat(identified.intercept_only())).theta
    prior = coefficient_prior(design, reduction, request.options.prior, centres)
    if prior.flat and len(reduction.aliased):
        return existence.improper(design, existence.collinearity(design, reduction), prior.used)

    maximum = find_mode(Posterior.flat(identified))
    notes = existence.prior_dependence_notes(design, reduction)
    if separation := find_separation(identified, maximum):
        clause = separation.clause(design, np.kron(classes, reduction.to_printed @ basis))
        if prior.flat:
            return existence.improper(design, clause, prior.used)
        notes += (f"Here {clause}. How far these terms go depends on the prior alone.",)
    spread, spread_notes = dispersion(request, identified, maximum.theta)

    likelihood = identified
    if len(reduction.aliased):  # directions that only the prior sees, scaled to it
        unseen = reduction.null_space / row_norms((prior.root[:, : len(basis)] @ reduction.null_space).T)
        basis, likelihood = np.c_[basis, unseen], identified.padded(unseen.shape[1])
    posterior = Posterior(likelihood, prior.root @ np.kron(classes, basis), prior.root @ prior.mean)
    mode = find_mode(posterior)
    to_printed = np.kron(classes, reduction.to_printed @ basis)
    run = runner(request, lambda states: np.tensordot(to_printed, states, 1))
    kernel, chains = sample_smooth(posterior, Ellipsoid(mode.theta, mode.factor), run, request.rng)

    def simulate(rows: NewRows, states: Floats) -> tuple[Floats, Floats]:
        eta = states.T.reshape(-1, len(classes), len(basis)) @ (rows.x @ basis).T + rows.offset
        mean = likelihood.family.mean(eta).reshape(*states.shape[:0:-1], -1).T
        return mean, likelihood.family.simulate(mean, request.rng)

    keys = tabulate.coefficient_keys(design)
    return sampled_fit(request, kernel, chains, keys, simulate, prior.used, notes + spread_notes, statistics=spread)
