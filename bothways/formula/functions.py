"""The only functions a formula may call, with R's arguments and results.

Each takes a Context first. What a function learns from the data goes through `Context.learn`,
so that new rows get the same transform.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from bothways import limits
from bothways.arrays import Floats
from bothways.errors import InputError, quoted
from bothways.formula.values import Labels, Value, as_labels, as_numbers, is_missing, logical, number_label

T = TypeVar("T")
TRUE, FALSE = logical(np.array(1.0)), logical(np.array(0.0))
LINEAR, CUBIC = np.array(1.0), np.array(3.0)


@dataclass(frozen=True)
class Context:
    key: str
    memory: dict[str, Any]
    frequency: Floats | None

    def learn(self, compute: Callable[[], T]) -> T:
        if self.key not in self.memory:
            self.memory[self.key] = compute()
        return self.memory[self.key]

    def counts(self, x: Floats) -> Floats:
        """How often each row counts. Missing values reach here only in `subset`."""
        return np.where(np.isnan(x), 0.0, 1.0 if self.frequency is None else self.frequency)

    def mean(self, x: Floats) -> float:
        counts = self.counts(x)
        rough = np.nansum(counts * x) / counts.sum()
        return float(rough + np.nansum(counts * (x - rough)) / counts.sum())

    def root_mean_square(self, x: Floats) -> float:
        """With divisor n - 1."""
        counts = self.counts(x)
        return float(np.sqrt(np.nansum(counts * x**2) / (counts.sum() - 1)))

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        """R's default, type 7, on the rows repeated by their frequency."""
        order = np.argsort(x, kind="stable")
        reached = np.cumsum(self.counts(x)[order])
        position = probabilities * (reached[-1] - 1)
        low, high = (x[order[np.searchsorted(reached, end(position), "right")]] for end in (np.floor, np.ceil))
        return low + (position - np.floor(position)) * (high - low)


def _column(value: object) -> Floats:
    numbers = as_numbers(value)
    if numbers.ndim != 1:
        raise InputError("its first argument must be one column.")
    return numbers


def _constants(value: object, name: str) -> Floats:
    items = value if isinstance(value, tuple) else (value,)
    if not all(isinstance(item, np.ndarray) and item.ndim == 0 for item in items):
        raise InputError(f"`{name}` must be a number, or numbers inside c().")
    return np.array(items, dtype=float)


def _flag(value: object, name: str) -> bool:
    if not isinstance(value, Labels) or value.codes.ndim:
        raise InputError(f"`{name}` must be TRUE or FALSE.")
    return bool(value.codes)


def _whole(value: object, name: str, least: int, most: int) -> int:
    numbers = _constants(value, name)
    if len(numbers) != 1 or not least <= numbers[0] <= most or numbers[0] % 1:
        raise InputError(f"`{name}` must be a whole number from {least} to the limit of {most:,}.")
    return int(numbers[0])


def as_words(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, tuple) else (value,)
    return tuple(item if isinstance(item, str) else number_label(_constants(item, "list")[0]) for item in items)


def _elementwise(function: Callable[[Floats], Floats]) -> Callable[..., Floats]:
    return lambda _, x: function(as_numbers(x))


def _log(_: Context, x: Value, base: Value | None = None) -> Floats:
    return np.log(as_numbers(x)) / (1.0 if base is None else np.log(as_numbers(base)))


def _mean(context: Context, x: Value, na_rm: object = None) -> Floats:
    return np.array(context.learn(lambda: context.mean(_column(x))))


def _sd(context: Context, x: Value, na_rm: object = None) -> Floats:
    return np.array(context.learn(lambda: context.root_mean_square(_column(x) - context.mean(_column(x)))))


def _scale(context: Context, x: Value, center: object = TRUE, scale: object = TRUE) -> Floats:
    numbers = _column(x)

    def setting(given: object, name: str, learnt: Callable[[], float], neutral: float) -> float:
        if isinstance(given, Labels):
            return learnt() if _flag(given, name) else neutral
        return float(_constants(given, name)[0])

    def learn() -> tuple[float, float]:
        shift = setting(center, "center", lambda: context.mean(numbers), 0.0)
        unit = setting(scale, "scale", lambda: context.root_mean_square(numbers - shift), 1.0)
        if not unit > 0:
            raise InputError("the column is constant, so it cannot be scaled.")
        return shift, unit

    shift, unit = context.learn(learn)
    return (numbers - shift) / unit


def _poly(context: Context, x: Value, degree: object = LINEAR, raw: object = FALSE) -> Floats:
    numbers, order = _column(x), _whole(degree, "degree", 1, limits.POLYNOMIAL_DEGREE)
    if _flag(raw, "raw"):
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


def _bs(
    context: Context,
    x: Value,
    df: object = None,
    knots: object = None,
    degree: object = CUBIC,
    *,
    boundary_knots: object = None,
) -> Floats:
    from scipy.interpolate import BSpline  # slow to import and seldom needed

    numbers, order = _column(x), _whole(degree, "degree", 1, limits.POLYNOMIAL_DEGREE)

    def learn() -> Floats:
        given = boundary_knots is not None
        ends = _constants(boundary_knots, "Boundary.knots") if given else np.array([numbers.min(), numbers.max()])
        if knots is not None:
            inner = np.sort(_constants(knots, "knots"))
        else:
            count = 0 if df is None else _whole(df, "df", order, limits.COEFFICIENTS) - order
            inside = np.where((numbers >= ends[0]) & (numbers <= ends[-1]), numbers, np.nan)
            inner = context.quantiles(inside, np.linspace(0, 1, count + 2)[1:-1])
        if len(ends) != 2 or not (ends[0] < ends[1] and np.all((ends[0] < inner) & (inner < ends[1]))):
            raise InputError("its knots must lie strictly inside the column's range. Lower `df` or give `knots`.")
        return np.concatenate([np.repeat(ends[0], order + 1), inner, np.repeat(ends[1], order + 1)])

    return BSpline.design_matrix(numbers, context.learn(learn), order, extrapolate=True).toarray()[:, 1:]


def _cut(
    context: Context,
    x: Value,
    breaks: object,
    labels: object = None,
    include_lowest: object = FALSE,
    right: object = TRUE,
) -> Labels:
    numbers, closed_right = _column(x), _flag(right, "right")
    edges = context.learn(lambda: _bin_edges(numbers, breaks))
    codes = np.searchsorted(edges, numbers, "left" if closed_right else "right") - 1
    names = _bin_names(edges, closed_right)
    if _flag(include_lowest, "include.lowest"):
        end = 0 if closed_right else -1
        codes[numbers == edges[end]] = end % len(names)
        names[end] = f"[{names[end][1:-1]}]"
    if labels is not None:
        if len(set(as_words(labels))) != len(as_words(labels)) or len(as_words(labels)) != len(names):
            raise InputError(f"`labels` must hold {len(names)} different names, one for each bin.")
        names = list(as_words(labels))
    for stray in numbers[((codes < 0) | (codes >= len(names))) & ~np.isnan(numbers)][:1]:
        raise InputError(
            f"the value {number_label(stray)} is in no bin. Widen the breaks (-Inf and Inf are allowed), "
            "add include.lowest = TRUE, or leave such rows out with `subset`."
        )
    return Labels(np.where(np.isnan(numbers), -1, codes).astype(np.int32), tuple(names))


def _bin_edges(numbers: Floats, breaks: object) -> Floats:
    edges = np.sort(_constants(breaks, "breaks"))
    if len(edges) == 1:
        low, high = np.nanmin(numbers), np.nanmax(numbers)
        edges = np.linspace(low, high, _whole(breaks, "breaks", 2, limits.FACTOR_LEVELS) + 1)
        edges[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    if len(edges) < 2 or not np.all(edges[1:] > edges[:-1]):
        raise InputError("its breaks must all differ.")
    return edges


def _bin_names(edges: Floats, closed_right: bool) -> list[str]:
    candidates = ([f"{edge + 0.0:.{digits}g}".replace("inf", "Inf") for edge in edges] for digits in range(3, 18))
    printed = next(names for names in candidates if len(set(names)) == len(names))
    return [f"({low},{high}]" if closed_right else f"[{low},{high})" for low, high in pairwise(printed)]


def _factor(_: Context, x: Value, levels: object = None) -> Labels:
    labels = as_labels(x if isinstance(x, Labels) else _column(x))
    if levels is None:
        return Labels(labels.codes, labels.levels)
    ordered = labels.recoded(list(dict.fromkeys(as_words(levels))))
    for code in labels.codes[is_missing(ordered) & ~is_missing(labels)][:1]:
        raise InputError(f"`levels` lacks {quoted(labels.levels[code])}. Add it, or use `subset`.")
    return ordered


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": lambda _, x: x,
    "lag": lambda _, x: x,  # the parser has shifted the columns in x
    "c": lambda _, *items: items,
    "factor": _factor,
    "as.factor": _factor,
    "log": _log,
    "log2": _elementwise(np.log2),
    "log10": _elementwise(np.log10),
    "log1p": _elementwise(np.log1p),
    "exp": _elementwise(np.exp),
    "sqrt": _elementwise(np.sqrt),
    "abs": _elementwise(np.abs),
    "sin": _elementwise(np.sin),
    "cos": _elementwise(np.cos),
    "offset": lambda _, x: _column(x),
    "is.na": lambda _, x: logical(is_missing(x if isinstance(x, Labels) else _column(x))),
    "mean": _mean,
    "sd": _sd,
    "scale": _scale,
    "poly": _poly,
    "bs": _bs,
    "cut": _cut,
}
