"""A reader who sees only the printed numbers draws the same conclusions as one who sees them all."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bothways.report import digits

PLAIN = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹−", "-0123456789-", ",")


def read(text):
    return Decimal(text.translate(PLAIN).replace("×10", "e"))


def side(value, null):
    return (value > null) - (value < null)


@pytest.mark.parametrize(
    ("values", "keys", "texts"),
    [
        ((2.274, 0.9501, 5.44), {"ratio": True}, ("2.27", "0.95", "5.44")),
        ((2.331, 0.9987, 5.44), {"ratio": True}, ("2.331", "0.999", "5.440")),
        ((0.61, 0.0138, 26.95), {"ratio": True}, ("0.610", "0.014", "26.950")),
        ((1.0012, 1.0004, 1.002), {"ratio": True}, ("1.0012", "1.0004", "1.0020")),
        ((0.004, 1.2e-12, 1.4e7), {"ratio": True}, ("0.00400", "1.20×10⁻¹²", "14,000,000")),
        ((14.1, 3.21, 26.96), {"place": -2, "errors": (0.3, 4.0)}, ("14.1", "3.2", "27.0")),
        ((2.5, -0.0004, 5.0), {"place": -2}, ("2.5000", "−0.0004", "5.0000")),
        ((3.9324, 3.097, 4.7679), {"place": -3}, ("3.932", "3.097", "4.768")),
        ((3.9324, 3.097, 4.7679), {"place": -3, "errors": (0.004, 0.02)}, ("3.93", "3.10", "4.77")),
        ((1000.52, 1000.11, 1000.93), {"place": -3, "errors": (2.0, 2.0)}, ("1000.52", "1000.11", "1000.93")),
        ((5e-7, -2e-7, 1.2e-6), {}, ("0.50×10⁻⁶", "−0.20×10⁻⁶", "1.20×10⁻⁶")),
        ((None, 0.0, 12.345), {}, ("—", "0.0", "12.3")),
        ((1.23456, None, None), {}, ("1.235", "—", "—")),
    ],
)
def test_intervals(values, keys, texts):
    assert digits.interval(*values, **keys) == texts


sizes = st.floats(1e-5, 1e5)


@given(sizes, sizes, st.sampled_from(["above", "below", "across", "ratio", "near one"]), st.integers(-6, 6), sizes)
def test_ends_keep_their_side_their_decimals_and_three_digits(start, width, kind, place, error):
    lower, upper = {
        "above": (start, start + width),
        "below": (-start - width, -start),
        "across": (-start, width),
        "ratio": (start, start + width),
        "near one": (1 / (1 + start), 1 + width),
    }[kind]
    if kind == "near one":
        lower = max(lower, 1e-5)
    ratio = kind in ("ratio", "near one")
    _, *texts = digits.interval(None, lower, upper, place, (error, error), ratio)
    low, high = map(read, texts)
    for null in (0, 1) if ratio else (0,):
        for printed, value in ((low, lower), (high, upper)):
            assert side(printed, null) == side(value, null) or value == pytest.approx(null, rel=1e-13, abs=0)
    assert low < high
    assert low.as_tuple().exponent == high.as_tuple().exponent
    larger = max(abs(low), abs(high))
    assert len(larger.as_tuple().digits) >= 3
    assert abs(float(low) - lower) <= 0.00501 * float(larger) >= abs(float(high) - upper)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((0.0496,), "0.0496"),
        ((0.050004,), "0.050004"),
        ((0.05, 1 - 0.95), "0.050"),
        ((0.0099,), "0.0099"),
        ((0.1998, 0.2), "0.1998"),
        ((0.1998,), "0.200"),
        ((0.0009,), "<0.001"),
        ((0.00052, 0.01 / 20), "0.00052"),
        ((0.00003, 0.01 / 20), "<0.0001"),
    ],
)
def test_a_p_value_keeps_its_side_of_the_threshold(arguments, text):
    assert digits.p_value(*arguments) == text
