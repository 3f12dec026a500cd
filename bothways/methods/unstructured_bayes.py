"""The posterior of a regression with a free covariance over visits. The coefficients are integrated out."""

import numpy as np

from bothways.arrays import Floats, row_norms
from bothways.design.design import NO_VISIT, NewRows
from bothways.inference import existence, gaussian, tabulate
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.inference.solution import Draws
from bothways.model import unstructured
from bothways.model.parameters import Parameters
from bothways.model.visits import VisitPosterior
from bothways.results import Fit


def fit(request: Request) -> Fit:
    model = request.gaussian_model()
    if cause := gaussian.impropriety(model):
        return existence.improper(request, model, cause)
    posterior = VisitPosterior.of(model)
    if not model.normal_prior.b and (cause := posterior.system.exact_fit()):
        return existence.without_numbers(request, f"Not estimable: {cause}.")
    mode = posterior.mode()
    if not unstructured.is_regular(unstructured.roots_at(mode[None], posterior.system.visits)[0]):
        failure = "Not estimable: the posterior piles up at a singular covariance."
        return existence.without_numbers(request, f"{failure} {unstructured.SINGULAR}")

    def unpack(states: Floats) -> Parameters:
        working = posterior.coordinates.working(posterior.draw(states, request.rng))
        roots = unstructured.roots_at(states, posterior.system.visits)
        return Parameters(working, {"sigma": np.exp(states[:, -1])}, visit_roots=roots)

    sampling = Sampling(request, model, unpack, posterior)
    chains = posterior.sample(mode, sampling.run, request.rng, request.options.ess)
    return sampling.fit(chains, existence.prior_dependence_notes(model), _predict)


def _predict(draws: Draws, rows: NewRows, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
    parameters = draws.parameters
    assert parameters.visit_roots is not None
    mean = draws.model.eta(parameters, rows)[:, 0].T
    spread = row_norms(parameters.visit_roots).T[rows.horizon]
    of_mean, of_new = draws.bands(mean, draws.with_noise(mean, spread), errors)
    without_visit = tabulate.blanked(of_new, rows.horizon == NO_VISIT)
    return of_mean, without_visit | {name: of_new[name] for name in ("estimate", "mcse") if name in of_new}
