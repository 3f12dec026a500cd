"""The linear predictor of a model whose fixed effects are absorbed."""

import numpy as np

from bothways.arrays import Floats
from bothways.design.absorbed_newton import Point, maximise, stored_point
from bothways.design.level_equations import NotConvergedError
from bothways.model.model import Model


def linear_predictor(model: Model, working: Floats) -> Floats:
    """Of each row, with its offset and with the effects that fit best beside these coefficients."""
    design = model.design
    slopes = np.r_[0.0, working[1:]]
    if design.outline.linear:
        residuals = np.concatenate([block.y - block.x @ slopes for block in design.within_blocks()])
        return design.store.read("y") - residuals
    best = stored_point(design) or maximise(design).point
    shift = np.concatenate([block.x @ (slopes - best.coefficients) for block in design.within_blocks()])
    found = maximise(design, start=Point(slopes, best.eta + shift), slopes=False)
    if not found.converged:
        raise NotConvergedError
    return found.point.eta
