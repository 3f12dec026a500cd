"""The rough fits from which a generalised linear model's `auto` prior learns."""

import numpy as np

from bothways.arrays import Floats
from bothways.model.likelihood import Likelihood
from bothways.model.posterior import Mode, Normal, Posterior, find_mode
from bothways.priors import unseen_directions
from bothways.priors.auto import AutoPrior, RoughFit
from bothways.records import Learnt

_PILOT_WIDTH = 3.0  # times the shared prior's; any wider, and many slopes together come near to separating the data
_STRETCH = 0.01


def learn_from(likelihood: Likelihood, maximum: Mode, auto: AutoPrior) -> Learnt:
    """`maximum` is the likelihood's, in which the family's parameters are held at their starting values."""
    aliased = len(auto.reduction.aliased)
    guess = maximum.point if maximum.settled and not aliased else None
    padded = likelihood.padded(unseen_directions(auto.reduction, auto.root({}))) if aliased else likelihood

    def pilot(root: Floats, mean: Floats) -> RoughFit:
        posterior = Posterior(padded, Normal.on_coefficients(padded, root / _PILOT_WIDTH, mean))
        mode = find_mode(posterior, guess)
        working = padded.working(mode.point)
        slopes = np.linalg.solve(padded.to_working, working - mean)
        return RoughFit(working, padded.to_working @ mode.factor, *_inflation(posterior, mode, slopes))

    level = likelihood.intercept_only()
    return auto.learn(level.working(find_mode(Posterior.flat(level)).point), pilot)


def _inflation(posterior: Posterior, mode: Mode, slopes: Floats) -> tuple[float, float]:
    """The relative bias of the posterior mean along `slopes`, to first order, and the push behind it.

    Where larger slopes leave less information, the mode is biased outwards by half the fall in its log determinant over
    the curvature (Firth, 1993), and the mean lies as far again beyond the mode.
    """
    curvature = np.sum(np.linalg.solve(mode.factor, slopes) ** 2)
    prior_rows = posterior.prior.curvature_rows(mode.point)
    stretched = posterior.likelihood.information(mode.point + _STRETCH * slopes) + prior_rows.T @ prior_rows
    fall = (len(slopes) - np.sum(stretched @ mode.factor * mode.factor)) / _STRETCH
    return float(fall / max(curvature, 1.0)), float(fall / len(slopes))
