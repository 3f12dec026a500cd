"""A posterior under another prior by importance sampling, where the fit's likelihood can serve again."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from bothways.arrays import Floats
from bothways.inference.solution import Draws
from bothways.model.posterior import Posterior, find_mode
from bothways.model.priors import NormalPrior
from bothways.numerics.importance import efficiency
from bothways.numerics.independence import Proposal
from bothways.numerics.target import Ellipsoid, safe_log_density

_DRAWS, _PILOT = 4000, 500
# A heavy-tailed proposal visits the tails, so its weights show any region that it covers too thinly.
_DEGREES = 8
_LEAST_EFFICIENCY = 0.5
_WEIGHT_LIMIT = 30.0  # times the mean


class Refit(NamedTuple):
    draws: Floats
    """(parameter, chain, step), as printed."""
    log_weights: Floats | None = None


def importance_refit(fitted: Draws, prior: NormalPrior, rng: np.random.Generator) -> Refit | None:
    """From a t about the new mode. None if that does not cover the posterior, which then takes a whole fit."""
    if not isinstance(fitted.density, Posterior) or fitted.states is None or fitted.model.normal_prior.is_mixture:
        return None
    model = fitted.model.under(prior)
    posterior = Posterior.of(model, fitted.density.likelihood)
    try:
        mode = find_mode(posterior, fitted.states.mean(axis=0))
    except (FloatingPointError, np.linalg.LinAlgError):
        return None
    if not mode.converged or mode.runaway:
        return None
    points, log_proposal = Proposal((Ellipsoid(mode.point, mode.factor),), _DEGREES).draw(_DRAWS, rng)
    logs = np.zeros(0)
    for some in np.split(np.arange(_DRAWS), [_PILOT]):
        logs = np.r_[logs, safe_log_density(posterior, points[some]) - log_proposal[some]]
        if not (efficiency(logs) >= _LEAST_EFFICIENCY and softmax(logs).max() * len(logs) <= _WEIGHT_LIMIT):
            return None
    found = posterior.likelihood.parameters(points)
    printed = np.vstack([model.to_printed @ found.coefficients.T, *model.auxiliary(found).values()])
    return Refit(printed[:, None], logs) if np.isfinite(printed).all() else None
