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
from bothways.formula import bases, categories
from bothways.formula.arguments import TRUE, Context, as_words, constants, flag, one_column
from bothways.formula.dates import days_of
from bothways.formula.values import LOGICAL_LEVELS, Labels, Value, as_labels, as_numbers, is_missing, logical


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
    "poly": bases.poly,
    "bs": bases.bs,
    "ns": bases.ns,
}
