"""Polynomial and spline bases, with the columns of R's poly, bs and ns."""

import numpy as np

from bothways import limits
from bothways.arrays import Floats
from bothways.errors import InputError
from bothways.formula.arguments import FALSE, Context, constants, flag, one_column, whole
from bothways.formula.values import Value

LINEAR, CUBIC = np.array(1.0), np.array(3.0)


def poly(context: Context, x: Value, degree: object = LINEAR, *, raw: object = FALSE) -> Floats:
    numbers, order = one_column(x), whole(degree, "degree", 1, limits.POLYNOMIAL_DEGREE)
    if flag(raw, "raw"):
        return numbers[:, None] ** np.arange(1, order + 1)
    recurrence: list[tuple[float, float]] = context.learn(list)
    if not recurrence and len(np.unique(numbers)) <= order:
        raise InputError(f"the degree must be below the number of distinct values, {len(np.unique(numbers))}.")
    if not recurrence:
        recurrence.append((context.mean(numbers), float(np.sqrt(context.counts(numbers).sum()))))
    # Orthonormal polynomials: norm[j+1] p[j+1] = (x - centre[j+1]) p[j] - norm[j] p[j-1].
    centred = numbers - recurrence[0][0]
    columns = [np.zeros_like(numbers), np.full_like(numbers, 1 / recurrence[0][1])]
    for j in range(order):
        column = centred * columns[-1] - recurrence[j][1] * columns[-2]
        if len(recurrence) == j + 1:
            counts = context.counts(numbers)
            centre = float(counts @ (column * columns[-1]))
            recurrence.append((centre, float(np.sqrt(counts @ (column - centre * columns[-1]) ** 2))))
        centre, norm = recurrence[j + 1]
        columns.append((column - centre * columns[-1]) / norm)
    return np.column_stack(columns[2:])


def bs(
    context: Context,
    x: Value,
    df: object = None,
    knots: object = None,
    degree: object = CUBIC,
    *,
    boundary_knots: object = None,
) -> Floats:
    from scipy.interpolate import BSpline  # slow to import and seldom needed

    numbers = one_column(x)
    order = whole(degree, "degree", 1, limits.POLYNOMIAL_DEGREE)
    count = 0 if df is None else whole(df, "df", order, limits.COEFFICIENTS) - order
    sequence = context.learn(lambda: _knot_sequence(context, numbers, knots, count, boundary_knots, order))
    return BSpline.design_matrix(numbers, sequence, order, extrapolate=True).toarray()[:, 1:]


def ns(context: Context, x: Value, df: object = None, knots: object = None, *, boundary_knots: object = None) -> Floats:
    """Cubic B-splines, combined so that they do not bend at the boundary knots, and straight beyond them."""
    from scipy.interpolate import BSpline

    numbers = one_column(x)
    count = 0 if df is None else whole(df, "df", 1, limits.COEFFICIENTS) - 1
    sequence = context.learn(lambda: _knot_sequence(context, numbers, knots, count, boundary_knots, 3))
    ends = sequence[[0, -1]]
    splines = BSpline(sequence, np.eye(len(sequence) - 4)[:, 1:], 3)
    unbent = np.linalg.qr(splines(ends, nu=2).T, mode="complete").Q[:, 2:]
    inside = np.clip(numbers, *ends)
    slopes = np.where((numbers < inside)[:, None], *splines(ends, nu=1) @ unbent)
    return BSpline.design_matrix(inside, sequence, 3)[:, 1:] @ unbent + (numbers - inside)[:, None] * slopes


def _knot_sequence(
    context: Context, numbers: Floats, knots: object, count: int, boundary_knots: object, degree: int
) -> Floats:
    """Without `knots`, the `count` inner ones lie at evenly spaced quantiles."""
    if boundary_knots is None:
        ends = np.array([numbers.min(), numbers.max()])
    else:
        ends = constants(boundary_knots, "Boundary.knots")
    if knots is None:
        inside = np.where((numbers >= ends[0]) & (numbers <= ends[-1]), numbers, np.nan)
        inner = context.quantiles(inside, np.linspace(0, 1, count + 2)[1:-1])
    else:
        inner = np.sort(constants(knots, "knots"))
    if len(ends) != 2 or not (ends[0] < ends[1] and np.all((ends[0] < inner) & (inner < ends[1]))):
        raise InputError("its knots must lie strictly inside the column's range. Lower `df` or give `knots`.")
    return np.concatenate([np.repeat(ends[0], degree + 1), inner, np.repeat(ends[1], degree + 1)])
