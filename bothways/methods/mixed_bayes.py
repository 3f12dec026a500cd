"""The posterior of a linear mixed model. Only the variances are sampled, so one near zero slows nothing.

The priors apply to the standardised effects: each sd is exponential with mean sd(y), and correlations are LKJ(1).
"""

from dataclasses import replace

import numpy as np

from bothways import progress
from bothways.arrays import Floats
from bothways.data.design import Design, NewRows
from bothways.inference import components, existence, gaussian, mixed, tabulate
from bothways.inference.integrated import Coordinates, MarginalPosterior, in_chunks
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.inference.solution import Draws, summary
from bothways.priors import gaussian_prior, response_sd
from bothways.records import LKJ_SHAPE, Fit
from bothways.sampling import diagnostics

_STORED_EFFECTS = 10_000_000
_MOST_DIAGNOSED = 1000
_SUMMARISED_AT_ONCE = 100


def fit(request: Request) -> Fit:
    design, reduction, rng = request.design, request.reduction, request.rng
    prior, scale = gaussian_prior(design, reduction, request.options.prior), response_sd(design, reduction)
    prior = replace(prior, used=replace(prior.used, group_scale=scale))
    if cause := gaussian.impropriety(request, prior):
        return existence.improper(design, cause, prior.used)
    model = mixed.MixedModel(coordinates := Coordinates.of(request, prior))
    if not prior.used.b and components.fits_exactly(model):
        return existence.improper(design, components.EXACT_FIT, prior.used)

    def factors(points: Floats) -> list[Floats]:
        return [scale * factor for factor in components.factors_from(design, points, covariance_factor)]

    def condition(points: Floats, prior_gram: Floats) -> mixed.Mixture:
        return model.given([factor * np.exp(-points[:, -1, None, None]) for factor in factors(points)], prior_gram)

    posterior = MarginalPosterior(
        coordinates, prior, condition, lambda points: variance_log_prior(design, points), model.cells
    )
    count, kept = sum(levels * p for levels, p in model.shapes), _Kept()

    def unpack(states: Floats) -> tuple[Floats, Floats]:
        """Draws all that was integrated out. The group effects are kept for as many steps as memory allows."""
        points, (chains, steps) = states.T.reshape(-1, len(states)), states.shape[1:]
        stored, theta, effects = min(max(_STORED_EFFECTS // count // chains, 25), steps) * chains, list[Floats](), []
        for some in in_chunks(points, model.cells + 8 * count):
            mixture, sigma = posterior.given(some), np.exp(some[:, -1])
            assert isinstance(mixture, mixed.Mixture)
            dense = mixture.block.draw(sigma, rng)
            if sum(map(len, theta)) < stored:
                noise = sigma[:, None] * rng.standard_normal((model.shapes[0][1], len(some), model.shapes[0][0]))
                effects.append(mixture.effects(dense, noise))
            theta.append(dense[:, model.others :])
        gamma = coordinates.working(np.concatenate(theta))
        kept.points, kept.gamma, kept.chains = points[:stored], gamma[:stored], chains
        kept.effects = [np.concatenate(parts)[:stored] for parts in zip(*effects, strict=True)]
        auxiliary = np.r_[np.exp(points[:, -1:] * [1, 2]).T, components.printed_components(design, factors(points))]
        return kept.by_chain(gamma.T), kept.by_chain(auxiliary)

    def predict(rows: NewRows, draws: Draws, _: Floats, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        unseen, omitted = mixed.unexplained(model, factors(kept.points), rows)
        first, second = rng.standard_normal((2, len(kept.points), 1))
        mean = (
            kept.gamma @ rows.x.T
            + rows.offset
            + mixed.known_effects(model, kept.effects, rows)
            + np.sqrt(unseen) * first
        )
        new = mean + np.sqrt(omitted + np.exp(2 * kept.points[:, -1:]) / rows.precision) * second
        return draws.bands(kept.by_chain(mean.T), kept.by_chain(new.T), errors)

    sampling, df = (
        Sampling(request, unpack, tabulate.auxiliary_keys(design)),
        gaussian.degrees_of_freedom(request, prior),
    )
    log_sigma = np.log((reduction.rss + (prior.used.b or 0.0)) / design.n) / 2
    chains = posterior.sample(np.r_[-components.diagonal_parameters(design), log_sigma - 0.5][None], sampling.run)
    notes = existence.prior_dependence_notes(design, reduction) + gaussian.missing_moments_notes(df)
    found = sampling.fit(chains, prior.used, predict, notes, (df if prior.flat else np.inf, df))
    if not design.group_effects:
        return found
    effects, keys = components.printed_effects(design, kept.effects), components.group_keys(design)
    # Given the variances the effects are drawn afresh, so they mix at least as fast as the slowest term.
    least_share = (
        min(chains.diagnostics["ess_bulk"].min(), chains.diagnostics["ess_tail"].min()) / chains.reported[0].size
    )
    least_ess = min(least_share, 1.0) * len(kept.points)
    for start in range(0, count, _SUMMARISED_AT_ONCE):
        progress.report("group effect", start, count)
        some = kept.by_chain(effects[start : start + _SUMMARISED_AT_ONCE])
        if count <= _MOST_DIAGNOSED:
            columns = summary(some, request.level) | diagnostics.convergence(some)
        else:
            columns = diagnostics.summary_given(some, request.level, least_ess)
        found = replace(found, estimates=found.estimates + tabulate.estimates(keys[start : start + len(some)], columns))
    return found


class _Kept:
    """Joint draws, with all chains' first step, then their second, and so on."""

    points: Floats
    gamma: Floats
    effects: list[Floats]
    chains: int

    def by_chain(self, values: Floats) -> Floats:
        return np.ascontiguousarray(values.reshape(len(values), -1, self.chains).mT)


def covariance_factor(log_sds: Floats, below: Floats) -> Floats:
    """`below` holds the inverse hyperbolic tangents of the canonical partial correlations."""
    partial = np.tanh(below) + np.eye(below.shape[1])
    left = np.cumprod(np.concatenate([np.ones_like(below[:, :, :1]), 1 / np.cosh(below[:, :, :-1])], axis=2), axis=2)
    return np.exp(log_sds)[:, :, None] * partial * left


def variance_log_prior(design: Design, points: Floats) -> Floats:
    """Under LKJ, the partial correlations in column j are independent and beta on (-1, 1)."""
    total = np.zeros(len(points))
    for _, effects, parameters in components.blocks(design):
        size = effects.stop - effects.start
        log_sds, partials = np.split(points[:, parameters], [size], axis=1)
        shapes = LKJ_SHAPE + (size - 2 - np.tril_indices(size, -1)[1]) / 2
        total += np.sum(log_sds - np.exp(log_sds), axis=1) - 2 * np.logaddexp(partials, -partials) @ shapes
    return total
