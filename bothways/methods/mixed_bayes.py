"""The posterior of a linear mixed model. Only the variances are sampled, so one near zero slows nothing."""

from dataclasses import replace

import numpy as np

from bothways.arrays import Floats
from bothways.design.design import NewRows
from bothways.inference import existence, gaussian, tabulate
from bothways.inference.group_draws import group_rows
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.inference.solution import Draws
from bothways.model import groups, mixed
from bothways.model.integrated import Coordinates, MarginalPosterior, in_chunks
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.results import Fit

_STORED_EFFECTS = 10_000_000


def fit(request: Request) -> Fit:
    model = request.gaussian_model()
    if cause := gaussian.impropriety(model):
        return existence.improper(request, model, cause)
    joint = _Joint(model, request.rng)
    if not model.normal_prior.b and joint.system.fits_exactly():
        return existence.improper(request, model, mixed.EXACT_FIT)

    sampling = Sampling(request, model, joint.unpack, joint.posterior)
    start = np.r_[-groups.scale_parameters(model.design), np.log(joint.system.coordinates.sigma) - 0.5]
    chains = joint.posterior.sample(start, sampling.run, request.rng, request.options.ess)
    joint.draw_effects(sampling.parameters)
    notes = gaussian.posterior_notes(model, gaussian.degrees_of_freedom(model))
    found = sampling.fit(chains, notes, joint.predict, gaussian.moment_limits(model))
    # Given the variances the effects are drawn afresh, so they mix at least as fast as the slowest term.
    slowest = min(chains.diagnostics["ess_bulk"].min(), chains.diagnostics["ess_tail"].min())
    ess = min(slowest / chains.reported[0].size, 1.0) * len(joint.kept)
    kept = replace(joint.kept, effects=tuple(joint.effects))
    return replace(found, estimates=found.estimates + group_rows(request, model, sampling.parameters, kept, ess))


class _Joint:
    """Draws of what was integrated out: the coefficients at every step, and the group effects where memory allows."""

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self.design, self.rng = model.design, rng
        self.scale = model.normal_prior.used.group_scale
        self.system = mixed.MixedSystem(Coordinates.of(model))
        self.count = sum(levels * p for levels, p in self.system.shapes)
        self.posterior = MarginalPosterior(
            self.system.coordinates,
            lambda points, prior_gram: self.system.given(self._relative_factors(points), prior_gram),
            lambda points: groups.log_prior(self.design, points),
            self.system.cells,
        )

    def _factors(self, points: Floats) -> tuple[Floats, ...]:
        return tuple(self.scale * found for found in groups.factors_from(self.design, points, groups.covariance_factor))

    def _relative_factors(self, points: Floats) -> list[Floats]:
        return [factor * np.exp(-points[:, -1, None, None]) for factor in self._factors(points)]

    def unpack(self, states: Floats) -> Parameters:
        self.dense = self.posterior.draw(states, self.rng)
        working = self.system.coordinates.working(self.dense[:, self.system.others :])
        return Parameters(working, {"sigma": np.exp(states[:, -1])}, factors=self._factors(states))

    def draw_effects(self, parameters: Parameters) -> None:
        """For the first steps of every chain."""
        steps = min(max(_STORED_EFFECTS // self.count // parameters.chains, 25), parameters.steps)
        chosen = parameters.by_chain(np.arange(len(parameters)))[:, :steps].ravel()
        self.kept = parameters.part(chosen, parameters.chains)
        parts = []
        for some in in_chunks(chosen, 8 * self.count):
            sigma = parameters.further["sigma"][some]
            relative = [factor[some] / sigma[:, None, None] for factor in parameters.factors]
            levels, p = self.system.shapes[0]
            noise = sigma[:, None] * self.rng.standard_normal((p, len(some), levels))
            parts.append(self.system.effects(relative, self.dense[some], noise))
        self.effects = [np.concatenate(part) for part in zip(*parts, strict=True)]

    def predict(self, draws: Draws, rows: NewRows, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        kept = self.kept
        unseen, omitted = mixed.unexplained(self.system, kept.factors, rows)
        first, second = self.rng.standard_normal((2, len(kept), 1))
        mean = draws.model.eta(kept, rows)[:, 0] + mixed.known_effects(self.system, self.effects, rows)
        mean += np.sqrt(unseen) * first
        new = mean + np.sqrt(omitted + kept.further["sigma"][:, None] ** 2 / rows.precision) * second
        return replace(draws, parameters=kept).bands(mean.T, new.T, errors)
