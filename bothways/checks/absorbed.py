"""The checks that hold with absorbed fixed effects. Those on single residuals would need each row's leverage."""

import numpy as np
from scipy.special import chdtrc, stdtr

from bothways.arrays import Floats, Integers
from bothways.checks.fitted import Fitted, UnavailableError
from bothways.design.design import Design
from bothways.design.observations import Observations
from bothways.products import orthonormal
from bothways.results.criticism import SIGNIFICANCE, Check

NO_RESIDUAL_CHECKS = "with absorbed effects, single residuals are not examined for spread, shape or influence"
_MOST_CELLS = 2_000_000
_FEWEST_CLUSTERS = 10
_LEAST_FACTOR = 1.1


def curvature(estimate: Fitted) -> Check:
    """A test of each numeric predictor's square, beside the terms and the effects; Bonferroni over them all."""
    design = estimate.model.design
    if design.is_probability:
        raise UnavailableError("the noise in a binary model's fixed effects would pass for a curve")
    if design.outline.instrumented:
        raise UnavailableError("the square of an instrumented predictor would need instruments of its own")
    clusters = design.absorbed_codes()[0]
    if clusters.max() + 1 < _FEWEST_CLUSTERS:
        raise UnavailableError(f"the first set of effects has fewer than {_FEWEST_CLUSTERS} levels")
    rows = _all_rows(design)
    pairs = zip(design.coding.variables, rows.variables, strict=True)
    numeric = {variable.text: values[:, 0] for variable, values in pairs if len(variable.centres) == 1}
    squares = np.column_stack([(values - values.mean()) ** 2 for values in numeric.values()])

    root, residuals, within = _within(estimate, rows, squares)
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


def dependence(estimate: Fitted) -> Check:
    """Each slope's variance clustered by the first set, over its variance by rows; Bonferroni over the slopes.

    With independent rows that is about chi-squared over its degrees of freedom, which are Satterthwaite's.
    """
    design = estimate.model.design
    if design.weighting == "frequency":
        raise UnavailableError("a row with a frequency is no single observation")
    rows = _all_rows(design)
    _, residuals, columns = _within(estimate, rows, np.empty((design.rows, 0)))
    columns /= np.linalg.norm(columns, axis=0)
    influences = np.linalg.pinv(columns) * residuals
    clusters = design.absorbed_codes()[0]
    sizes = np.bincount(clusters)
    lost = sizes / np.maximum(sizes - 1, 1)  # to each level's own effect
    found = []
    for influence in influences:
        by_rows = np.bincount(clusters, influence**2) * lost
        ratio = np.sum(np.bincount(clusters, influence) ** 2) / by_rows.sum()
        df = by_rows.sum() ** 2 / (by_rows @ by_rows)
        found.append((float(chdtrc(df, df * ratio)), float(np.sqrt(ratio))))
    least, factor = min(found)
    p_value = min(least * len(found), 1.0)
    return Check("dependence", p_value < SIGNIFICANCE and factor >= _LEAST_FACTOR, factor, p_value)


def _all_rows(design: Design) -> Observations:
    if design.rows * len(design.names) > _MOST_CELLS:
        raise UnavailableError("it would take too long with so many rows")
    return Observations(design, np.arange(design.rows))


def _within(estimate: Fitted, rows: Observations, added: Floats) -> tuple[Floats, Floats, Floats]:
    """The roots of the working weights and, times them, the residuals and what the effects leave of the columns.

    The `added` columns come before those of the slopes.
    """
    design = estimate.model.design
    family, (eta,) = estimate.conditional(rows)
    information = family.information(eta).ravel()
    weights = design.vector("weights", 1.0) * information
    root = np.sqrt(weights)[:, None]
    working = family.score(rows.y[None], eta).ravel() / information  # which in a linear model still has the effects
    kept = np.setdiff1d(np.arange(1, len(design.names)), estimate.model.reduction.aliased)
    if not len(kept):
        raise UnavailableError("the fixed effects absorb every predictor")
    within = root * design.projection().under(weights).residuals(np.c_[working, added, rows.x[:, kept]])
    return root, within[:, 0], within[:, 1:]


def _jackknife_p_value(column: Floats, residuals: Floats, clusters: Integers) -> float:
    """The t test of the residuals' slope on a column, with its error from leaving out each cluster in turn."""
    products, squares = np.bincount(clusters, column * residuals), np.bincount(clusters, column**2)
    slope = products.sum() / squares.sum()
    shifts = (products - slope * squares) / (squares.sum() - squares)
    carrying = squares.sum() ** 2 / (squares @ squares)  # a square is large in few clusters, and only those count
    return float(2 * stdtr(min(carrying, len(shifts) - 1), -abs(slope) / np.linalg.norm(shifts)))
