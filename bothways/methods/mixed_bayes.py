"""The posterior of a linear mixed model. Variances move with effects integrated out, so one near zero slows nothing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats
from bothways.design.design import NewRows
from bothways.inference import existence, gaussian, tabulate
from bothways.inference.crossed_chains import CrossedKernel, sweep_cost
from bothways.inference.group_draws import group_rows
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.inference.solution import Draws
from bothways.model import groups, mixed
from bothways.model.integrated import Coordinates, MarginalPosterior, in_chunks
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.numerics.driver import Chains
from bothways.results import Fit

_STORED_EFFECTS = 10_000_000
_MARGIN = 8  # independent draws are the safer, so Gibbs must promise to be this many times as fast


def fit(request: Request) -> Fit:
    model = request.gaussian_model()
    if cause := gaussian.impropriety(model):
        return existence.improper(request, model, cause)
    joint = _Joint(model, request.rng)
    if not model.normal_prior.b and joint.system.fits_exactly():
        return existence.improper(request, model, mixed.EXACT_FIT)

    start = np.r_[-groups.scale_parameters(model.design), np.log(joint.system.coordinates.sigma) - 0.5]
    sampling, chains, ess = _by_gibbs(request, model, joint, start) or _integrated(request, model, joint, start)
    notes = gaussian.posterior_notes(model, gaussian.degrees_of_freedom(model))
    with_effects = joint.kept if isinstance(chains.kernel, CrossedKernel) or model.normal_prior.is_mixture else None
    found = sampling.fit(chains, notes, joint.predict, gaussian.moment_limits(model), with_effects)
    return replace(found, estimates=found.estimates + group_rows(request, model, sampling.parameters, joint.kept, ess))


class _Run(NamedTuple):
    sampling: Sampling
    chains: Chains
    effects_ess: float


def _integrated(request: Request, model: Model, joint: "_Joint", start: Floats) -> _Run:
    sampling = Sampling(request, model, joint.unpack, joint.posterior)
    chains = joint.posterior.sample(start, sampling.run, request.rng, request.options.ess)
    joint.draw_effects(sampling.parameters)
    # Given the variances the effects are drawn afresh, so they mix at least as fast as the slowest term.
    return _Run(sampling, chains, _efficiency(chains) * len(joint.kept))


def _by_gibbs(request: Request, model: Model, joint: "_Joint", start: Floats) -> _Run | None:
    """None if it would be the slower, as judged from the model's sizes and then from its warm-up."""
    system, size = joint.system, joint.system.coordinates.size
    rival = _integrated_cost(system)
    if not system.others or rival < _MARGIN * sweep_cost(system):
        return None
    kernel = CrossedKernel(system, start, _STORED_EFFECTS, rival, request.rng)
    if kernel.draws_per_ess * kernel.cost > rival:
        return None

    def unpack(states: Floats) -> Parameters:
        return joint.parameters(states[:, :size], states[:, size:])

    sampling = Sampling(request, model, unpack, joint.posterior)
    chains = sampling.run(kernel, kernel.unmixed_effects)
    sampling.states = sampling.states[:, size:]  # the points of the density
    states, effects = kernel.with_effects()
    joint.kept = replace(unpack(states), chains=kernel.kept.chains, effects=tuple(effects))
    slowest = _efficiency(chains) * kernel.kept.chains * kernel.kept.steps
    return _Run(sampling, chains, min(len(states), slowest, kernel.effects_ess()))


def _integrated_cost(system: mixed.MixedSystem) -> float:
    """Of an effective draw, which takes some four factorisations. The unit is that of `sweep_cost`."""
    return 4 * system.cells / 500


def _efficiency(chains: Chains) -> float:
    """Effective draws to a draw, of the slowest term."""
    slowest = min(chains.diagnostics["ess_bulk"].min(), chains.diagnostics["ess_tail"].min())
    return float(min(slowest / chains.reported[0].size, 1.0))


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
        return self.parameters(self.dense[:, self.system.others :], states)

    def parameters(self, theta: Floats, points: Floats) -> Parameters:
        working = self.system.coordinates.working(theta)
        return Parameters(working, {"sigma": np.exp(points[:, -1])}, factors=self._factors(points))

    def draw_effects(self, parameters: Parameters) -> None:
        """For the first steps of every chain."""
        steps = min(max(_STORED_EFFECTS // self.count // parameters.chains, 25), parameters.steps)
        chosen = parameters.by_chain(np.arange(len(parameters)))[:, :steps].ravel()
        parts = []
        for some in in_chunks(chosen, 8 * self.count):
            sigma = parameters.further["sigma"][some]
            relative = [factor[some] / sigma[:, None, None] for factor in parameters.factors]
            levels, p = self.system.shapes[0]
            noise = sigma[:, None] * self.rng.standard_normal((p, len(some), levels))
            parts.append(self.system.effects(relative, self.dense[some], noise))
        effects = tuple(np.concatenate(part) for part in zip(*parts, strict=True))
        self.kept = replace(parameters.part(chosen, parameters.chains), effects=effects)

    def predict(self, draws: Draws, rows: NewRows, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        kept = self.kept
        unseen, omitted = mixed.unexplained(self.system, kept.factors, rows)
        first, second = self.rng.standard_normal((2, len(kept), 1))
        mean = draws.model.eta(kept, rows)[:, 0] + mixed.known_effects(self.system, kept.effects, rows)
        mean += np.sqrt(unseen) * first
        new = mean + np.sqrt(omitted + kept.further["sigma"][:, None] ** 2 / rows.precision) * second
        return replace(draws, parameters=kept).bands(mean.T, new.T, errors)
