"""The gradient that steers Hamiltonian chains, in single precision where that is close enough. It is twice as fast."""

from dataclasses import replace
from typing import Literal

import numpy as np

from bothways.arrays import Floats
from bothways.inference.mode import Posterior
from bothways.sampling.target import Ellipsoid, Force, standard_force

_TOLERANCE = 0.01  # in standard errors
_MOST_CELLS_COPIED = 1 << 26


def quick_force(posterior: Posterior, shape: Ellipsoid) -> Force:
    likelihood, exact = posterior.likelihood, standard_force(posterior, shape)
    if likelihood.z.size > _MOST_CELLS_COPIED:
        return exact
    with np.errstate(all="ignore"):
        single, probes = _single(posterior, shape), np.outer([-2, 0, 2], np.ones(len(shape.centre)))
        return single if np.allclose(single(probes), exact(probes), rtol=_TOLERANCE, atol=_TOLERANCE) else exact


def _single(posterior: Posterior, shape: Ellipsoid) -> Force:
    likelihood, root = posterior.likelihood, posterior.root @ shape.factor
    precision, pull = _rounded(root.T @ root), _rounded((posterior.pull - posterior.root @ shape.centre) @ root)
    z, offset, several = likelihood.z, likelihood.offset, len(likelihood.y) > 1
    if not several:  # the shape then folds into the columns
        z, offset = z @ shape.factor, likelihood.eta(shape.centre)[0]
    rough = replace(likelihood, z=_rounded(z, "F"), y=_rounded(likelihood.y), offset=_rounded(offset))
    gradient = (
        standard_force(rough, Ellipsoid(_rounded(shape.centre), _rounded(shape.factor))) if several else rough.gradient
    )

    def force(standard: Floats) -> Floats:
        standard = standard.astype(np.float32)
        return gradient(standard) + (pull - standard @ precision)

    return force


def _rounded(values: Floats, order: Literal["C", "F"] = "C") -> Floats:
    return values.astype(np.float32, order=order)
