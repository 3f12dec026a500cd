"""The main part says the right number, on the right scale, in few pages."""

import re

import numpy as np
import pandas as pd
import pypdfium2
import pytest

from bothways.report.answer import figure, table, text, words
from bothways.report.pdf import render_pdf
from bothways.report.section import MAIN, build_section
from bothways.report.view import Document, Figure
from support import ROOT, cars
from support.fitting import fit
from support.sections import prose

BIRTHS = pd.read_csv(ROOT / "examples/cohort/births.csv")
TEETH = pd.read_csv(ROOT / "examples/factorial/teeth.csv")
CARS = {"labels": {"dist": "Stopping distance", "speed": "Speed"}, "units": {"dist": "feet", "speed": "mph"}}
OLS, MLE = {"fits": {"ols": None}}, {"fits": {"mle": None}}


def subject_of(formula, data, **keys):
    return fit(formula, data, checks=True, **keys)._subject


def answer(formula, data, **keys):
    return prose(text.blocks(subject_of(formula, data, **keys)))


def test_a_crude_odds_ratio_and_risk_difference_are_those_of_the_two_by_two_table():
    """30 of 74 against 29 of 115: Woolf's interval, and Wald's for the difference."""
    labels = {"low": "Low birth weight", "smoke": "Smoking"}
    said = answer("low ~ smoke", BIRTHS, family="binomial", focus="smoke", labels=labels, observations="births", **MLE)
    ratio = np.exp(
        np.log(30 * 86 / (44 * 29)) + np.array([0, -1.96, 1.96]) * np.sqrt(1 / 30 + 1 / 44 + 1 / 29 + 1 / 86)
    )
    error = np.sqrt(30 * 44 / 74**3 + 29 * 86 / 115**3)
    difference = 100 * (30 / 74 - 29 / 115 + np.array([0, -1.96, 1.96]) * error)
    assert "189 births (74 with smoking). The outcome, low birth weight, occurred in 59 of the 189 (31%)" in said
    assert "odds ratio for smoking was {:.2f} (95% confidence interval {:.2f} to {:.2f};".format(*ratio) in said
    assert "{:.1f} more cases in 100 (95% confidence interval {:.1f} to {:.1f})".format(*difference) in said
    assert not re.search(r"\bmle\b|smoke|\[|~", said)


@pytest.mark.parametrize(
    ("formula", "keys", "said"),
    [
        ("dist ~ speed", OLS, "Mean stopping distance was higher by 3.93 feet per mph of speed"),
        ("log(dist) ~ speed", OLS, "typical stopping distance was higher by 13% per mph"),  # exp(0.12077)
        ("log(dist) ~ log(speed)", OLS, "was 3.04 per doubling"),  # 2^1.6024
        # R's quasipoisson: exp(0.096502 ± 2.0106 × 0.010364)
        (
            "dist ~ speed",
            {"family": "poisson", **MLE},
            "Allowing for that, the 95% confidence interval is 1.079 to 1.125",
        ),
        ("dist ~ speed", {"fits": {"ridge": {"penalty": 1}}}, "(with no interval)"),
    ],
)
def test_each_scale(formula, keys, said):
    assert said in answer(formula, cars(), **CARS, **keys)


def test_without_a_focus_the_order_is_the_formulas_and_the_rest_are_counted():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(80, 15))).add_prefix("x")
    said = answer("y ~ .", data.assign(y=9 * data.x14 + rng.normal(size=80)), **OLS)
    assert re.findall(r"per unit of (x\d+)", said) == ["x0", "x1", "x2", "x3"]
    assert "11 more predictors" in said


def test_an_interaction_is_told_by_its_average_and_levels():
    subject = subject_of("length ~ supplement * factor(dose)", TEETH, focus="supplement", **OLS)
    means = TEETH.groupby(["supplement", "dose"]).length.mean()
    gaps = means["Orange juice"] - means["Ascorbic acid"]
    said = prose(text.blocks(subject))
    assert f"Averaged over dose, mean length was higher by {gaps.mean():.2f} for Orange juice" in said
    assert f"{gaps[0.5]:.2f} at dose 0.5" in said and "F(2, 54) = 4.11, p = 0.022" in said
    assert prose([text.summary(subject)]).count("; the difference varied with dose") == 1
    (shown,) = table.blocks(subject)
    assert not [row for group in shown.groups for row in group if re.search("×|Intercept", row[0].text)]


def test_a_lone_comparison_is_drawn_with_its_two_groups():
    subject = subject_of("low ~ smoke + age", BIRTHS, family="binomial", focus="smoke", **MLE)
    (drawn,) = figure.blocks(subject)
    ratio, groups = drawn.panels
    assert ">Maximum likelihood<" in ratio.svg and ">No<" in groups.svg and ">Yes<" in groups.svg


def test_units_are_counted_and_clustered_errors_lead():
    fits = {"plain": {"method": "ols"}, "ols": {"se": {"cluster": "car"}}, "noninformative": None}
    said = answer("dist ~ speed", cars().assign(car=np.arange(50) % 10), fits=fits)
    assert "grouped by car (10 in all)" in said and "By the least-squares fit with errors clustered by car" in said
    assert "it treats observations from the same car as independent" in said and "probability" not in said


@pytest.mark.parametrize(
    ("probability", "printed"),
    [(1.0, "over 99.9%"), (0.9989, "99.9%"), (0.9749, "97%"), (0.9496, "94.96%"), (0.6, "60%")],
)
def test_a_probability_is_never_certain_and_keeps_its_side(probability, printed):
    assert words.chance(probability, 0.95) == printed


def test_a_crowded_analysis_takes_two_pages():
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.normal(size=(200, 30))).add_prefix("measurement_")
    data = data.assign(arm=np.resize([*"ABCDE"], 200), y=rng.standard_t(2, 200) * np.exp(data.measurement_0))
    focus = ["measurement_0", "arm", "measurement_1", "measurement_2", "measurement_3"]
    fits = {"ols": None, "noninformative": {"ess": 400}}
    subject = subject_of("y ~ .", data, focus=focus, fits=fits, predict=data.head(12))
    section = build_section(subject, MAIN)
    assert sum(isinstance(block, Figure) for block in section.blocks) == 1
    assert len(pypdfium2.PdfDocument(render_pdf(Document("Title", "", (), (section,))))) <= 2


def test_the_demo_is_short_and_its_first_page_has_the_answer_with_its_figure_and_table(demo):
    pdf = pypdfium2.PdfDocument(demo / "reports/report.pdf")
    pages = [" ".join(pdf[index].get_textpage().get_text_range().split()) for index in range(6)]
    assert all(part in pages[0] for part in ("3.93 feet per mph", "Figure 1.1", "Table 1.1"))
    assert "the lecture's Gibbs table" in pages[1] and "Predictions of stopping distance" in pages[1]
    assert any("Methods, for a paper" in page for page in pages)
