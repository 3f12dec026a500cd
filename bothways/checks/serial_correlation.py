"""Whether each residual resembles the one before it in its series."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import stdtr

from bothways.arrays import Floats, Integers
from bothways.checks.fitted import Fitted, UnavailableError
from bothways.checks.linearised import Linearised
from bothways.design.observations import MOST_EXAMINED, Observations
from bothways.model.cross_products import indicator_matrix
from bothways.products import orthonormal
from bothways.results.criticism import GAPS, INNOVATIONS, LEAST_SERIAL_CORRELATION, SIGNIFICANCE, Check

_STRETCHES = 20
_LEAST_DF = 5
_MOST_CELLS = 5_000_000

Bases = list[Any]
"""Dense or sparse blocks of columns, orthonormal all together: Q. M = I - Q Q' takes them out of a vector."""


def serial_correlation(estimate: Fitted, basis: Floats) -> Check:
    """Breusch and Godfrey's score test, which adds the previous residual L u as a column.

    Fitting biases u'L u by about the number of coefficients, which matters with a level for each short series.
    So the score is centred on its mean, and its variance has the exact terms of a normal quadratic form.
    """
    design = estimate.model.design
    if design.weighting == "frequency":
        raise UnavailableError("a row with a frequency has no single place in the order")
    rows = Observations(design, _stretches(design.rows, MOST_EXAMINED // len(design.outcomes)))
    model = Linearised(estimate, rows, basis)
    follows = np.flatnonzero((np.diff(rows.index) == 1) & (np.diff(rows.read("series")) == 0))
    previous = sparse.csr_array((np.ones(len(follows)), (follows + 1, follows)), shape=(len(rows), len(rows)))
    shift = sparse.kron(previous, sparse.eye_array(model.pearson.shape[1]), format="csr")

    errors = _earlier_errors(estimate, rows)
    if design.ar and np.count_nonzero(errors[:, -1]) < _LEAST_DF:
        raise UnavailableError(f"too few rows have {design.ar + 1} consecutive periods before them")
    bases = _bases(model, errors[:, :-1])
    df = len(rows) * len(design.outcomes) - round(sum((part * part).sum() for part in bases))
    if min(df, len(follows)) < _LEAST_DF:
        raise UnavailableError("too few residuals follow one another")
    residuals = _unexplained(bases, model.pearson.ravel())
    variance = residuals @ residuals / df
    # Under `ar: P` the fit has used up lags 1 to P, and what is left to test is the next.
    added = _unexplained(bases, errors[:, -1] if design.ar else shift @ residuals)
    bias = correction = 0.0
    if not design.ar and not design.store.read("response_lags").size:  # the moments hold for fixed columns only
        bias, correction = _moments(bases, shift, df)
    score = added @ residuals - bias * variance
    plain = variance * (added @ added)
    exact = plain + correction * variance**2
    if abs(exact) <= 1e-8 * plain:
        raise UnavailableError("the series are too short to tell it from the model's own terms")
    sandwich = np.sum((added * residuals).reshape(len(rows), -1).sum(axis=1) ** 2)
    statistic = score / np.sqrt(max(plain, exact, sandwich))
    p_value = float(2 * stdtr(df - 1, -abs(statistic)))

    partial = score / np.sqrt(plain * df)
    failed = bool(p_value < SIGNIFICANCE and abs(partial) >= LEAST_SERIAL_CORRELATION)
    if design.ar:
        return Check("serial_correlation", failed, float(partial), p_value, INNOVATIONS)
    single = not design.store.read("series", design.rows - 1).any()
    correlation = added @ residuals / (residuals @ residuals) if single else np.clip(partial, -1, 1)
    unbroken = "periods" in design.store.slots and np.all(np.diff(design.store.read("periods")) == 1)
    return Check("serial_correlation", failed, float(correlation), p_value, "" if unbroken else GAPS)


def _stretches(rows: int, most: int) -> Integers:
    """All rows, or runs of neighbours that are spread evenly over them."""
    if rows <= most:
        return np.arange(rows)
    length = most // _STRETCHES
    starts = np.linspace(0, rows - length, _STRETCHES).astype(np.int64)
    return (starts[:, None] + np.arange(length)).ravel()


def _earlier_errors(estimate: Fitted, rows: Observations) -> Floats:
    """With `ar: P`, the regression's errors at lags 1 to P + 1, over sigma. They are zero across a start or a gap."""
    if not rows.design.ar:
        return np.empty((len(rows), 0))
    columns = []
    for lag in range(1, rows.design.ar + 2):
        earlier = Observations(rows.design, np.maximum(rows.index - lag, 0))
        unbroken = (earlier.read("series") == rows.read("series")) & (rows.index >= lag)
        unbroken &= rows.read("periods") - earlier.read("periods") == lag
        columns.append((earlier.y - estimate.model.eta(estimate.parameters, earlier)[0, 0]) * unbroken)
    return np.column_stack(columns) / estimate.parameters.further["sigma"][0]


def _bases(model: Linearised, errors: Floats) -> Bases:
    """What was fitted: the design's columns, any earlier `errors`, and each group's effects as if they were fixed."""
    if errors.size:
        return [orthonormal(np.c_[model.span, errors / np.linalg.norm(errors, axis=0)])]
    if not model.rows.design.groupings:
        return [model.span]
    grouped, groupings = model.rows.grouped, model.rows.design.groupings
    effects = np.split(grouped.effects * model.root[:, 0], np.cumsum([len(g.effects) for g in groupings])[:-1], axis=1)
    largest, *others = map(_group_basis, effects, grouped.groups.T)
    if len(model.rows) * sum(other.shape[1] for other in others) > _MOST_CELLS:
        raise UnavailableError("it would take too long with so many crossed groups")
    rest = np.hstack([model.span, *(other.toarray() for other in others)])
    return [largest, orthonormal(_unexplained([largest], rest), size=1.0)]


def _group_basis(effects: Floats, groups: Integers) -> sparse.csr_array:
    """Gram-Schmidt within every group at once."""
    present, groups = np.unique(groups, return_inverse=True)
    done: list[Floats] = []
    for column in effects.T:
        size = np.sqrt(np.bincount(groups, column**2))[groups]
        for earlier in done:
            column = column - earlier * np.bincount(groups, earlier * column)[groups]
        left = np.sqrt(np.bincount(groups, column**2))[groups]
        done.append(column / np.where(left > 1e-7 * size, left, np.inf))
    return indicator_matrix(groups, np.column_stack(done), len(present))


def _unexplained(bases: Bases, values: Floats) -> Floats:
    return values - sum(part @ (part.T @ values) for part in bases)


def _moments(bases: Bases, shift: sparse.csr_array, df: int) -> tuple[float, float]:
    """In units of sigma: the mean of u'L u, tr(M L), and what its variance has beyond that of a fixed column."""
    blocks = [[left.T @ (shift @ right) for right in bases] for left in bases]  # Q'L Q
    mean = -sum(blocks[i][i].trace() for i in range(len(bases)))
    squared = sum((blocks[i][j] * blocks[j][i].T).sum() for i in range(len(bases)) for j in range(len(bases)))
    twice = sum((part * (shift @ (shift @ part))).sum() for part in bases)
    return float(mean), float(squared - 2 * twice - 2 * mean**2 / df)
