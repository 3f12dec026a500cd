"""numbers.json and numbers.tex. The frozen numbers are from R's lm, confint and predict."""

import json
from dataclasses import replace

import pytest

from bothways.report.manuscript.quotes import quoted_numbers
from support import cars
from support.fitting import fit

SLOPE = "3.93 (3.10 to 4.77)"
TYPED = {
    "a_b & $c$ ~ ^ größe 車": "a_b & $c$ ~ ^ größe 車",
    "5% #1 }{": r"5\% \#1 \}\{",
    "x\\_y": "x{5C}_y",
    "x_y": r"x\_y",
    "x  y": "x {20}y",
    "x y": "x y",
    "x\ny^^41": "x{A}y^{5E}41",
}


@pytest.fixture(scope="module")
def subject():
    return fit("dist ~ speed", cars(), fits={"ols": None}, predict=[{"speed": 20}])._subject


def test_numbers_match_r(subject):
    numbers = json.loads(quoted_numbers({"cars": subject})["numbers.json"])["cars"]["ols"]
    assert numbers["speed"] == {
        "text": SLOPE,
        "estimate": "3.93",
        "lower": "3.10",
        "upper": "4.77",
        "interval": "3.10 to 4.77",
        "sd": "0.416",
        "p_value": "<0.001",
    }
    assert numbers["prediction(1)"]["text"] == "61.1 (55.2 to 66.9)"
    assert [numbers[name]["text"] for name in ("n", "r_squared", "aic")] == ["50", "0.6511", "419.16"]


def test_columns_named_like_other_numbers_hide_none():
    data = cars().assign(n=cars().speed, sigma=cars().index % 2)
    subject = fit("dist ~ n + sigma", data, fits={"ols": None})._subject
    numbers = json.loads(quoted_numbers({"a": subject})["numbers.json"])["a"]["ols"]
    assert numbers["n"]["value"] == "50" and " to " in numbers["n"]["text"]
    assert "p_value" in numbers["sigma"] and numbers["sigma (auxiliary)"]["estimate"].startswith("15.")


def test_latex_quotes_by_any_name(subject, typeset):
    sized = {name: replace(subject, design=replace(subject.design, n=n)) for n, name in enumerate(TYPED, 101)}
    stuck = replace(subject, fits=[replace(subject.fits[0], status="not_converged")])
    preamble = quoted_numbers({"cars": subject, "stuck": stuck, **sized})["numbers.tex"].decode()
    body = " ".join(rf"\result{{{typed}}}{{ols}}{{n}}" for typed in TYPED.values())
    body += r" \section{\result{cars}{ols}{speed}} $\result[lower]{cars}{ols}{Intercept}$ \result{stuck}{ols}{n}"
    text, log = typeset(preamble, body)
    assert text and text.startswith(f"101 102 103 104 105 106 107 1 {SLOPE} −31.2 50 (not converged)"), log
    assert log.count("did not converge") == 1


@pytest.mark.parametrize(
    ("use", "error"), [("{cars}{ols}{sped}", "no number called"), ("[sd]{cars}{ols}{n}", "no field")]
)
def test_latex_stops_at_an_unknown_name(subject, typeset, use, error):
    text, log = typeset(quoted_numbers({"cars": subject})["numbers.tex"].decode(), rf"\result{use}")
    assert text is None and error in log
