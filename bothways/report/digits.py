"""Numbers as text, with no more digits than their uncertainty supports."""

import math
from decimal import Decimal

ABSENT = "—"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def place_of(scale: float | None, figures: int = 3) -> int | None:
    """The power of ten of the last of `figures` significant digits."""
    return math.floor(math.log10(abs(scale))) - figures + 1 if scale else None


def number(value: float | None, place: int | None = None, mcse: float | None = None) -> str:
    """Rounded to the power of ten `place`, or to the first one that is not below the Monte Carlo error."""
    if value is None or not math.isfinite(value):
        return ABSENT if value is None or math.isnan(value) else "∞" if value > 0 else "−∞"
    if place is None:
        place = place_of(value, 4) or 0
    if mcse:
        place = max(place, math.ceil(math.log10(mcse)))
    place = max(place, place_of(value, 16) or place)
    units = round(Decimal(value).scaleb(-place))
    rounded, sign = Decimal(abs(units)).scaleb(place), "−" * (units < 0)
    if not units and abs(place) > 5:
        return "0"
    if rounded.adjusted() < -5 or (place > 0 and rounded.adjusted() > 8):
        mantissa, exponent = f"{rounded:e}".split("e")
        return f"{sign}{mantissa}×{power_of_ten(int(exponent))}"
    return sign + (f"{rounded:,f}" if rounded >= 10_000 else f"{rounded:f}")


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


def p_value(value: float | None) -> str:
    return "" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"
