"""The only functions a formula may call, with R's arguments and results.

Each takes a Context first. What a function learns from the data goes through `Context.learn`,
so that new rows get the same transform. An argument is positional only where R has it in the same place.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from bothways import limits
from bothways.arrays import Floats
from bothways.errors import InputError
from bothways.formula import categories
from bothways.formula.dates import days_of
from bothways.formula.values import (
    FALSE,
    LOGICAL_LEVELS,
    TRUE,
    Context,
    Labels,
    Value,
    as_labels,
    as_numbers,
    as_words,
    constants,
    flag,
    is_missing,
    logical,
    one_column,
    whole,
)

LINEAR, CUBIC = np.array(1.0), np.array(3.0)


def _elementwise(function: Callable[[Floats], Floats]) -> Callable[..., Floats]:
    return lambda _, x: function(as_numbers(x))


def aligned(operands: list[Floats]) -> list[Floats]:
    if len({operand.shape for operand in operands if operand.ndim}) > 1:
        raise InputError("its parts have different numbers of columns.")
    return operands


def _parallel(function: Callable[[Floats, Floats], Floats]) -> Callable[..., Floats]:
    return lambda _, x, *others: reduce(function, aligned([as_numbers(one) for one in (x, *others)]))


def _combine(_: Context, *items: object) -> tuple[object, ...]:
    return tuple(part for item in items for part in (item if isinstance(item, tuple) else (item,)))


def sequence(start: Floats, stop: Floats) -> tuple[Floats, ...]:
    """R's start:stop."""
    if start.ndim or stop.ndim:
        raise InputError("here : makes a range of numbers, such as 5:10. To multiply columns, write *.")
    if not abs(stop - start) < limits.FACTOR_LEVELS:
        raise InputError(f"the range is longer than the limit of {limits.FACTOR_LEVELS:,}. Compare with >= and <=.")
    steps = np.arange(int(abs(stop - start) + 1e-10) + 1)
    return tuple(map(np.array, start + np.sign(stop - start) * steps))


def _log(_: Context, x: Value, base: Value | None = None) -> Floats:
    if base is None:
        return np.log(as_numbers(x))
    numbers, radix = aligned([as_numbers(x), as_numbers(base)])
    # A quotient of logarithms would put log(1000, 10) just below 3.
    return np.select([radix == 10, radix == 2], [np.log10(numbers), np.log2(numbers)], np.log(numbers) / np.log(radix))


def _as_numeric(_: Context, x: Value) -> Floats:
    if isinstance(x, Labels) and x.numbers is None:
        raise InputError(
            "it is given labels, for which R would give the levels' positions. "
            'Give each its score, as in ifelse(dose == "low", 1, 2).'
        )
    return as_numbers(x)


def _as_date(_: Context, x: Value | str) -> Floats:
    return days_of(x) if isinstance(x, str) else np.floor(as_numbers(x))


def _ifelse(_: Context, test: Value, yes: Value | str, no: Value | str) -> Value:
    truth = one_column(test)
    if all(isinstance(side, Labels) and side.levels == LOGICAL_LEVELS for side in (yes, no)):
        return logical(_chosen(truth, as_numbers(yes), as_numbers(no), np.nan))
    if not any(isinstance(side, str) or (isinstance(side, Labels) and side.numbers is None) for side in (yes, no)):
        truth, if_true, if_false = aligned([truth, as_numbers(yes), as_numbers(no)])
        return _chosen(truth, if_true, if_false, np.nan)
    first, second = _as_text(yes), _as_text(no)
    levels = sorted({*first.levels, *second.levels}, key=lambda level: (level.casefold(), level.swapcase()))
    return Labels(_chosen(truth, first.recoded(levels).codes, second.recoded(levels).codes, -1), tuple(levels))


def _chosen(truth: Floats, yes: np.ndarray, no: np.ndarray, missing: float) -> np.ndarray:
    return np.where(np.isnan(truth), missing, np.where(truth != 0, yes, no))


def _as_text(side: Value | str) -> Labels:
    if isinstance(side, Labels):
        return side
    if isinstance(side, str) or not as_numbers(side).ndim:
        return Labels(np.array(0, np.int32), as_words(side))
    return as_labels(one_column(side))


def _mean(context: Context, x: Value, *, na_rm: object = None) -> Floats:
    return np.array(context.learn(lambda: context.mean(one_column(x))))


def _quantile(context: Context, x: Value, probs: object, na_rm: object = None) -> Floats | tuple[Floats, ...]:
    shares = constants(probs, "probs")
    if not np.all((shares >= 0) & (shares <= 1)):
        raise InputError("`probs` must lie between 0 and 1.")
    if is_missing(one_column(x)).all():
        raise InputError("the column has no values.")
    found = tuple(map(np.array, context.learn(lambda: context.quantiles(one_column(x), shares))))
    return found if len(found) != 1 else found[0]


def _sd(context: Context, x: Value, na_rm: object = None) -> Floats:
    return np.array(context.learn(lambda: context.root_mean_square(one_column(x) - context.mean(one_column(x)))))


def _scale(context: Context, x: Value, center: object = TRUE, scale: object = TRUE) -> Floats:
    numbers = one_column(x)

    def setting(given: object, name: str, learnt: Callable[[], float], neutral: float) -> float:
        if isinstance(given, Labels):
            return learnt() if flag(given, name) else neutral
        return float(constants(given, name)[0])

    def learn() -> tuple[float, float]:
        shift = setting(center, "center", lambda: context.mean(numbers), 0.0)
        unit = setting(scale, "scale", lambda: context.root_mean_square(numbers - shift), 1.0)
        if not unit > 0:
            raise InputError("the column is constant, so it cannot be scaled.")
        return shift, unit

    shift, unit = context.learn(learn)
    return (numbers - shift) / unit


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


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": lambda _, x: x,
    "lag": lambda _, x: x,  # the parser has shifted the columns in x
    "c": _combine,
    "factor": categories.factor,
    "as.factor": categories.as_factor,
    "ordered": categories.ordered,
    "as.ordered": lambda context, x: categories.ordered(context, x),
    "relevel": categories.relevel,
    "C": categories.with_contrast,
    "interaction": categories.interaction,
    "cut": categories.cut,
    "as.numeric": _as_numeric,
    "as.integer": lambda context, x: np.trunc(_as_numeric(context, x)),
    "as.Date": _as_date,
    "log": _log,
    "log2": _elementwise(np.log2),
    "log10": _elementwise(np.log10),
    "log1p": _elementwise(np.log1p),
    "exp": _elementwise(np.exp),
    "sqrt": _elementwise(np.sqrt),
    "abs": _elementwise(np.abs),
    "sin": _elementwise(np.sin),
    "cos": _elementwise(np.cos),
    "floor": _elementwise(np.floor),
    "ceiling": _elementwise(np.ceil),
    "pmin": _parallel(np.minimum),
    "pmax": _parallel(np.maximum),
    "ifelse": _ifelse,
    "offset": lambda _, x: one_column(x),
    "is.na": lambda _, x: logical(is_missing(x if isinstance(x, Labels) else one_column(x))),
    "mean": _mean,
    "median": lambda context, x, na_rm=None: _quantile(context, x, np.array(0.5)),
    "min": lambda context, x, *, na_rm=None: _quantile(context, x, np.array(0.0)),
    "max": lambda context, x, *, na_rm=None: _quantile(context, x, np.array(1.0)),
    "quantile": _quantile,
    "sd": _sd,
    "scale": _scale,
    "poly": poly,
    "bs": bs,
    "ns": ns,
}
