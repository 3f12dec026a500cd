"""The rough fits from which a generalised linear model's `auto` prior learns."""

import numpy as np

from bothways.arrays import Floats, row_norms
from bothways.inference.likelihood import Likelihood
from bothways.inference.mode import Mode, Posterior, find_mode
from bothways.priors.auto import AutoPrior, RoughFit
from bothways.records import Learnt

_PILOT_WIDTH = 3.0  # times the shared prior's; any wider, and many slopes together come near to separating the data
_STRETCH = 0.01


def learn_from(likelihood: Likelihood, basis: Floats, maximum: Mode, auto: AutoPrior) -> Learnt:
    """The working coefficients are basis @ theta, and `maximum` is the likelihood's. Any dispersion is held at 1."""
    null_space = auto.reduction.null_space
    null_space = null_space / row_norms((auto.root({})[:, : len(basis)] @ null_space).T)
    guess = maximum.theta if maximum.settled and not null_space.size else None
    padded = likelihood.padded(null_space.shape[1]) if null_space.size else likelihood
    to_working = np.kron(np.eye(len(likelihood.y)), np.c_[basis, null_space])

    def pilot(root: Floats, mean: Floats) -> RoughFit:
        posterior = Posterior(padded, root @ to_working / _PILOT_WIDTH, root @ mean / _PILOT_WIDTH)
        mode = find_mode(posterior, guess)
        slopes = mode.theta - np.linalg.solve(to_working, mean)
        return RoughFit(to_working @ mode.theta, to_working @ mode.factor, *_inflation(posterior, mode, slopes))

    return auto.learn(find_mode(Posterior.flat(likelihood.intercept_only())).theta, pilot)


def _inflation(posterior: Posterior, mode: Mode, slopes: Floats) -> tuple[float, float]:
    """The relative bias of the posterior mean along `slopes`, to first order, and the push behind it.

    Where larger slopes leave less information, the mode is biased outwards by half the fall in its log determinant over
    the curvature (Firth, 1993), and the mean lies as far again beyond the mode.
    """
    curvature = np.sum(np.linalg.solve(mode.factor, slopes) ** 2)
    stretched = posterior.likelihood.information(mode.theta + _STRETCH * slopes) + posterior.root.T @ posterior.root
    fall = (len(slopes) - np.sum(stretched @ mode.factor * mode.factor)) / _STRETCH
    return float(fall / max(curvature, 1.0)), float(fall / len(slopes))
