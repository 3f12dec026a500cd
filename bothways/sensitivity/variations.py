"""Weaker and stronger versions of each of a fit's priors, and the importance weights that lead to them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from bothways.arrays import Floats, row_norms
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.model.posterior import Normal, log_prior
from bothways.model.priors import NormalPrior, mixtures
from bothways.model.priors.base import GLOBAL_SCALE
from bothways.numerics.scales import HorseshoeScales
from bothways.results.explanation import GROUP_SDS, THRESHOLDS


def power_scaled(prior: NormalPrior, power: float) -> NormalPrior:
    """The coefficients' prior, and sigma's. A power of a t may be improper, so its squared scale is divided instead.

    The horseshoe's is that of its global scale, as the others only follow it (Kallioinen and others, 2024).
    """
    used = _sigma_scaled(prior, power).used
    if not power:
        return replace(prior, root=prior.root[:0], used=replace(used, dfs=(), horseshoe=None))
    if used.horseshoe:
        scaled = replace(used.horseshoe, global_scale=used.horseshoe.global_scale / power**0.5)
        return replace(prior, used=replace(used, horseshoe=scaled))
    return replace(prior, root=prior.root * power**0.5, used=used)


def variance_priors(model: Model) -> dict[str, Callable[[float], NormalPrior]]:
    """By name, each proper prior of a spread or shape, as a function of the power to which it alone is raised."""
    prior, found = model.normal_prior, dict[str, Callable[[float], NormalPrior]]()
    if model.design.groupings:
        found[GROUP_SDS] = partial(_groups_scaled, prior)
    if prior.a or prior.b:
        found["sigma"] = partial(_sigma_scaled, prior)
    if model.threshold_terms and prior.used.log_normal:
        found[THRESHOLDS] = partial(_parameters_scaled, prior, list(prior.used.log_normal))
    else:
        found |= {name: partial(_parameters_scaled, prior, [name]) for name in prior.used.log_normal}
    return found


def _groups_scaled(prior: NormalPrior, power: float) -> NormalPrior:
    return replace(prior, used=replace(prior.used, group_scale=prior.used.group_scale / power))


def _sigma_scaled(prior: NormalPrior, power: float) -> NormalPrior:
    a, b = (None if value is None else power * value for value in (prior.used.a, prior.used.b))
    return replace(prior, used=replace(prior.used, a=a, b=b))


def _parameters_scaled(prior: NormalPrior, names: Iterable[str], power: float) -> NormalPrior:
    moments = dict(prior.used.log_normal)
    for name in names:
        mean, sd = moments[name]
        moments[name] = mean, sd / power**0.5
    return replace(prior, used=replace(prior.used, log_normal=moments))


def log_weights(model: Model, other: NormalPrior, draws: Parameters) -> Floats:
    """(chain, step): from the posterior under the model's prior to that under another, up to a constant."""
    return draws.by_chain(_log_density(model.under(other), draws) - _log_density(model, draws))


def _log_density(model: Model, draws: Parameters) -> Floats:
    """Only the terms that a variation can change. Under the horseshoe, the coefficients' are not among them."""
    prior, total = model.normal_prior, np.zeros(len(draws))
    sigma = draws.further["sigma"] if model.normal_errors else np.ones(len(draws))
    sds = sigma[:, None] if draws.visit_roots is None else sigma[:, None] * row_norms(draws.visit_roots)
    total -= np.sum(prior.a * np.log(sds) + prior.b / (2 * sds**2), axis=1)
    if prior.used.horseshoe:
        scales = mixtures.scales(model.design, prior)
        assert isinstance(scales, HorseshoeScales)
        total += scales.log_global_prior(np.log(draws.further[GLOBAL_SCALE]), np.log(sigma))
    else:
        centred = Normal(prior.root, np.zeros(len(prior.root)))
        total += log_prior(prior, centred).log_density(draws.coefficients - prior.mean)
    for factor in draws.factors:
        total -= row_norms(factor).sum(axis=1) / prior.used.group_scale
    for name, (root, mean) in zip(prior.used.log_normal, model.parameter_priors(), strict=True):
        values = draws.further[name] if name in model.submodels else np.log(draws.further[name])[:, None]
        total += Normal(root, root @ mean).log_density(values)
    return total
