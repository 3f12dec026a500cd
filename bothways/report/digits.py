"""Numbers as text. Rounding never carries one onto or across a value that a conclusion turns on."""

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

ABSENT = "—"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_FIGURES = 3  # that Monte Carlo error never takes away
_FLOAT_FIGURES = 16
_LEAST_PLAIN, _GREATEST_PLAIN = -5, 8  # the powers of ten that are written out
_WIDEST_SPAN = 1e6
_USUAL_SIGNIFICANCE = (0.001, 0.01, 0.05)


class Interval(NamedTuple):
    estimate: str
    lower: str
    upper: str


def place_of(scale: float | None, figures: int = _FIGURES) -> int | None:
    """The power of ten of the last of `figures` significant digits."""
    return _place(scale, figures) if scale else None


def number(
    value: float | None, place: int | None = None, mcse: float | None = None, thresholds: Sequence[float] = ()
) -> str:
    """Rounded to the power of ten `place`, and with more digits if it needs them to keep its side of a threshold.

    Past the third significant digit, those that are finer than the Monte Carlo error are dropped.
    """
    if value is None or math.isnan(value):
        return ABSENT
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if place is None:
        place = place_of(value, 4) or 0
    if mcse and value:
        place = max(place, min(_place_above(mcse), _place(value, _FIGURES)))
    return _written(value, _faithful_place([value], place, thresholds), abs(value))


def interval(
    estimate: float | None,
    lower: float | None,
    upper: float | None,
    place: int | None = None,
    errors: Sequence[float | None] = (),
    ratio: bool = False,
) -> Interval:
    """All three to the same decimals, and neither end on or across the null value: 0, or 1 for a ratio.

    The ends' Monte Carlo `errors` coarsen `place`, but three digits of the larger end and two of the width remain.
    """
    thresholds = (0.0, 1.0) if ratio else (0.0,)
    values = (estimate, lower, upper)
    if lower is None or upper is None or not math.isfinite(upper - lower) or lower == upper:
        return Interval(*(number(value, place) for value in values))
    smaller, larger = sorted((abs(lower), abs(upper)))
    if _too_far_apart(smaller, larger):
        return Interval(*(number(value, place_of(value), thresholds=thresholds) for value in values))
    needed = [_place(larger, _FIGURES), _place(upper - lower, 2)]
    if ratio and smaller:
        needed.append(_place(smaller, 2))
    if place is not None:
        needed.append(max([place, *(_place_above(error) for error in errors if error)]))
    shared = _faithful_place([lower, upper], min(needed), thresholds)
    middle = ABSENT if estimate is None else _written(estimate, shared, larger)
    return Interval(middle, _written(lower, shared, larger), _written(upper, shared, larger))


def _too_far_apart(smaller: float, larger: float) -> bool:
    """Ends such as 10⁻¹² and 0.3 would share a dozen decimals, most of them meaningless."""
    if not smaller or larger < _WIDEST_SPAN * smaller:
        return False
    return _place(smaller, 1) < _LEAST_PLAIN or _place(larger, 1) > _GREATEST_PLAIN


def _place(scale: float, figures: int) -> int:
    return math.floor(math.log10(abs(scale))) - figures + 1


def _place_above(error: float) -> int:
    return math.ceil(math.log10(error))


def _faithful_place(values: Sequence[float], place: int, thresholds: Sequence[float]) -> int:
    """The first place, from `place` down, at which every rounded value lies on its own side of every threshold."""
    finest = min((_place(value, _FLOAT_FIGURES) for value in values if value), default=place)
    while place > finest and any(
        _side(float(_rounded(value, place)), threshold) != _side(value, threshold)
        for value in values
        for threshold in thresholds
    ):
        place -= 1
    return max(place, finest)


def _side(value: float, threshold: float) -> int:
    if math.isclose(value, threshold, rel_tol=1e-14):  # 1 - 0.95 is not quite 0.05
        return 0
    return 1 if value > threshold else -1


@lru_cache(maxsize=16)  # the same end is rounded to test it, to size it and to write it
def _rounded(value: float, place: int) -> Decimal:
    return Decimal(round(Decimal(value).scaleb(-place))).scaleb(place)


def _written(value: float, place: int, size: float) -> str:
    """In the notation that suits `size`, which the numbers of an interval share."""
    rounded = _rounded(value, place)
    sign = "−" if rounded < 0 else ""
    reference = _rounded(size, place)
    if not reference and abs(place) > -_LEAST_PLAIN:
        return "0"
    power = reference.adjusted()
    if power < _LEAST_PLAIN or (place > 0 and power > _GREATEST_PLAIN):
        return f"{sign}{abs(rounded).scaleb(-power):f}×{power_of_ten(power)}"
    return sign + format(abs(rounded), ",f" if abs(rounded) >= 10_000 else "f")


def significant(value: float | None, figures: int = 4) -> str:
    """Without trailing zeros, for a quantity that is exact."""
    if value is None or not math.isfinite(value) or not value:
        return number(value, 0)
    exponent = int(Decimal(f"{value:.{figures}g}").normalize().as_tuple().exponent)
    return number(value, exponent if abs(value) >= 1e9 else min(exponent, 0))


def in_math(value: float, figures: int = 4) -> str:
    mantissa, _, exponent = f"{value + 0.0:.{figures}g}".partition("e")
    return f"{mantissa} times 10^({int(exponent)})" if exponent else mantissa


def power_of_ten(power: int) -> str:
    return "10" + str(power).translate(_SUPERSCRIPTS)


def p_value(value: float | None, *thresholds: float) -> str:
    """On its own side of the usual significance levels, and of any further `thresholds`."""
    if value is None:
        return ""
    levels = (*_USUAL_SIGNIFICANCE, *thresholds)
    least = 10.0 ** _place(min(levels), 1)
    if value < least:
        return "<" + significant(least)
    return number(value, -3, thresholds=(0.0, *levels))


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"
