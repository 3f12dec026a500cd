"""The maximum likelihood of models that leave out some of a full model's columns."""

from collections.abc import Iterator, Sequence

import numpy as np

from bothways import progress
from bothways.arrays import Floats
from bothways.inference.likelihood import Likelihood
from bothways.inference.mode import Mode, Posterior, find_mode
from bothways.sampling.target import safe_log_density

_CELLS_AT_ONCE = 1 << 22
_MOST_ITERATIONS = 30
_DECREMENT = 1e-13  # below Newton's, as the curvature here is only an estimate


def maxima(likelihood: Likelihood, mode: Mode, bases: Sequence[Floats]) -> Iterator[float]:
    """Within each basis, (k, rank). Under separation it is the supremum, and NaN where it is not found."""
    size = max(_CELLS_AT_ONCE // likelihood.dimension**2, 1)
    for start in range(0, len(bases), size):
        some = bases[start : start + size]
        together = _climbed_together(likelihood, mode, some) if mode.settled else np.full(len(some), np.nan)
        for basis, value in zip(some, together, strict=True):
            yield float(value) if np.isfinite(value) else _by_newton(likelihood, basis)


def _climbed_together(likelihood: Likelihood, mode: Mode, bases: Sequence[Floats]) -> Floats:
    """BFGS from the full model's quadratic approximation. One pass over the rows moves every model a step."""
    root, classes = np.linalg.inv(mode.factor), np.eye(len(likelihood.y))
    spans = [mode.factor @ np.linalg.qr(root @ np.kron(classes, basis))[0] for basis in bases]
    inverses = np.array([span @ span.T for span in spans])
    points = inverses @ (root.T @ (root @ mode.theta))
    climbing, steps, slopes = np.arange(len(bases)), np.zeros_like(points), np.zeros_like(points)
    with np.errstate(all="ignore"):
        for iteration in range(_MOST_ITERATIONS):
            progress.report("smaller models, step", iteration + 1)
            for model, slope in zip(climbing, likelihood.gradient(points[climbing]), strict=True):
                if iteration:
                    _update(inverses[model], steps[model], slopes[model] - slope)
                steps[model], slopes[model] = inverses[model] @ slope, slope
            points[climbing] += steps[climbing]
            decrements = np.abs(np.vecdot(steps[climbing], slopes[climbing]))
            if not len(climbing := climbing[decrements > _DECREMENT * min(likelihood.weights.min(), 1.0)]):
                break
        # A wild step can spoil the estimated curvature, so the full model's must agree that this is the top.
        left = [np.linalg.norm(slope @ span) for slope, span in zip(slopes, spans, strict=True)]
    return np.where(np.array(left) < 1e-5, safe_log_density(likelihood, points), np.nan)


def _update(inverse: Floats, step: Floats, fall: Floats) -> None:
    """The BFGS update of the inverse curvature, from the gradient's fall along the last step."""
    share, image = step / (step @ fall), inverse @ fall
    inverse += np.outer(share, step + (fall @ image) * share - image) - np.outer(image, share)


def _by_newton(likelihood: Likelihood, basis: Floats) -> float:
    if not basis.shape[1]:
        return float(likelihood.log_density(np.zeros((1, likelihood.dimension)))[0])
    smaller = likelihood.restricted(slice(None), basis)
    found = find_mode(Posterior.flat(smaller))
    return float(smaller.log_density(found.theta[None])[0]) if found.converged else np.nan
