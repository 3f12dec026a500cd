"""The checks that hold with absorbed fixed effects. Those on single residuals would need each row's leverage."""

import numpy as np
from scipy.special import stdtr

from bothways.arrays import Floats, Integers
from bothways.checks.fitted import Fitted, UnavailableError
from bothways.checks.linearised import orthonormal
from bothways.design.observations import Observations
from bothways.results.criticism import SIGNIFICANCE, Check

NO_RESIDUAL_CHECKS = "with absorbed effects, single residuals are not examined for spread, shape or influence"
_MOST_CELLS = 2_000_000
_FEWEST_CLUSTERS = 10


def curvature(estimate: Fitted) -> Check:
    """A test of each numeric predictor's square, beside the terms and the effects; Bonferroni over them all."""
    design = estimate.model.design
    if design.is_probability:
        raise UnavailableError("the noise in a binary model's fixed effects would pass for a curve")
    if design.outline.instrumented:
        raise UnavailableError("the square of an instrumented predictor would need instruments of its own")
    if design.rows * len(design.names) > _MOST_CELLS:
        raise UnavailableError("it would take too long with so many rows")
    clusters = design.absorbed_codes()[0]
    if clusters.max() + 1 < _FEWEST_CLUSTERS:
        raise UnavailableError(f"the first set of effects has fewer than {_FEWEST_CLUSTERS} levels")
    rows = Observations(design, np.arange(design.rows))
    pairs = zip(design.coding.variables, rows.variables, strict=True)
    numeric = {variable.text: values[:, 0] for variable, values in pairs if len(variable.centres) == 1}
    squares = np.column_stack([(values - values.mean()) ** 2 for values in numeric.values()])

    family, (eta,) = estimate.conditional(rows)
    information = family.information(eta).ravel()
    weights = design.vector("weights", 1.0) * information
    root = np.sqrt(weights)[:, None]
    residuals = root[:, 0] * family.score(rows.y[None], eta).ravel() / information
    kept = np.setdiff1d(np.arange(1, len(design.names)), estimate.model.reduction.aliased)
    if not len(kept):
        raise UnavailableError("the fixed effects absorb every predictor")
    within = root * design.projection().under(weights).residuals(np.c_[squares, rows.x[:, kept]])
    added, columns = np.split(within, [len(numeric)], axis=1)
    span = orthonormal(columns / np.linalg.norm(columns, axis=0))
    added = added - span @ (span.T @ added)

    has_room = np.linalg.norm(added, axis=0) > 1e-6 * np.linalg.norm(root * squares, axis=0)
    found = {
        name: _jackknife_p_value(column, residuals, clusters)
        for name, column, is_new in zip(numeric, added.T, has_room, strict=True)
        if is_new
    }
    if not found:
        raise UnavailableError("the model leaves no room for a squared term")
    name = min(found, key=found.__getitem__)
    p_value = min(found[name] * len(found), 1.0)
    return Check("curvature", p_value < SIGNIFICANCE, None, p_value, name)


def _jackknife_p_value(column: Floats, residuals: Floats, clusters: Integers) -> float:
    """The t test of the residuals' slope on a column, with its error from leaving out each cluster in turn."""
    products, squares = np.bincount(clusters, column * residuals), np.bincount(clusters, column**2)
    slope = products.sum() / squares.sum()
    shifts = (products - slope * squares) / (squares.sum() - squares)
    carrying = squares.sum() ** 2 / (squares @ squares)  # a square is large in few clusters, and only those count
    return float(2 * stdtr(min(carrying, len(shifts) - 1), -abs(slope) / np.linalg.norm(shifts)))
