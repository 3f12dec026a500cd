import re

import numpy as np
import pytest

from bothways.report import digits
from bothways.report.html import render_html
from bothways.report.pdf import render_pdf
from bothways.report.section import build_section
from bothways.report.view import Document
from support import cars
from support.fitting import fit
from support.sections import whole


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((-17.579095, -2), "−17.58"),
        ((3.88661, -3, 0.004), "3.89"),
        ((241.42, -1, 0.37), "241"),
        ((26.96, -2, 4.0), "27.0"),
        ((18887.3, 0, 30), "18,900"),
        ((-0.004, -2), "0.00"),
        ((1.2345e-9, -11), "1.23×10⁻⁹"),
        ((3.9324e14, 11), "3.932×10¹⁴"),
        ((1000000000000.4, -2), "1,000,000,000,000.40"),
        ((None,), "—"),
    ],
)
def test_numbers(arguments, text):
    assert digits.number(*arguments) == text


def page_text(formula, data, **keys):
    section = build_section(fit(formula, data, checks=True, **keys)._subject)
    document = Document("t", "s", section.findings, (whole(section),))
    assert render_pdf(document).startswith(b"%PDF")
    return re.sub(r"<[^>]*>", "", render_html(document).partition("<body")[2])


@pytest.mark.parametrize(
    ("formula", "data", "keys", "sentences"),
    [
        (
            "dist ~ speed",
            cars(),
            {},
            ["higher by 3.93 per unit of speed (95% confidence interval 3.10 to 4.77;", "The other fits agree too"],
        ),
        (
            "dist ~ speed",
            cars(),
            {"level": 0.8, "fits": {"ols": None, "gibbs": {"prior": {"sd": {"speed": 0.01}}}}},
            ["80% confidence", "The Bayesian fit differs:", "The gap comes mainly from its prior"],
        ),
        (
            "dist ~ speed",
            cars().assign(speed=lambda d: d.speed.where(d.index > 2)),
            {"subset": "dist < 100"},
            [
                "46 of 50 rows are used. Left out: 1 outside the subset and 3 with a missing value",
                "and 3 rows with missing values",
            ],
        ),
        (
            "y ~ speed",
            cars().assign(y=np.where(cars().speed > 15, "case", "control")),
            {"family": "binomial", "event": "case"},
            ["The modelled event is that y is case", "separation", "A dash marks a number that does not exist"],
        ),
        (
            "dist ~ day",
            cars().assign(day=np.datetime64("2024-01-01") + np.arange(50)),
            {},
            ["days since 1970-01-01", "per day"],
        ),
        ("dist ~ 1", cars(), {}, ["Mean dist was 43.0 (95% confidence interval 35.7 to 50.3)"]),
        ("dist ~ I(speed + 1e14)", cars(), {}, ["higher by 3.93 per unit"]),
        ("dist ~ speed", cars().iloc[1:3], {}, ["fits the data exactly"]),
        ("I(2 * speed) ~ speed", cars(), {}, ["fits the data exactly"]),
        ("dist ~ speed + I(2 * speed)", cars(), {"fits": {"noninformative": None}}, ["No fit gives a result"]),
    ],
)
def test_the_report_says_what_happened(formula, data, keys, sentences):
    text = page_text(formula, data, **keys)
    assert not [sentence for sentence in sentences if sentence not in text]
    assert not re.search(r"\b(nan|None|inf)\b", text)
