"""What a reader is told of an ordinal model."""

import shutil

import numpy as np
import pandas as pd
import pytest

from bothways.report.answer import figure, text, trust
from support import ROOT
from support.fitting import fit
from support.projects import bothways, succeeded
from support.sections import prose

WINE = pd.read_csv(ROOT / "examples/ordinal/wine.csv")
WORDS = ["none", "slight", "medium", "strong", "extreme"]
AS_WORDS = WINE.assign(rating=np.array(WORDS)[WINE.rating - 1])


def subject_of(formula, data, **keys):
    return fit(formula, data, family="ordinal", checks=True, fits={"mle": None}, **keys)._subject


@pytest.mark.parametrize(
    ("order", "ratio", "extreme"),
    [
        (
            WORDS,
            "12.2 for warm against cold (95% confidence interval 4.3 to 34.4",
            "highest category, extreme, was higher by 15.6 percentage points for warm than for cold",
        ),
        (WORDS[::-1], "0.082 for warm against cold", "that of the lowest, extreme, was higher by 15.6 ("),
    ],
)
def test_the_answer_follows_the_order_and_shows_it(order, ratio, extreme):
    """exp(2.503), from clm."""
    said = prose(text.blocks(subject_of("rating ~ temp + contact", AS_WORDS, focus="temp", levels={"rating": order})))
    assert " < ".join(order) in said and f"towards rating {order[-1]}" in said
    assert f"odds ratio of a higher category for temp was {ratio}" in said
    assert extreme in said


def test_without_a_ratio_the_answer_is_the_latent_shift():
    said = prose(text.blocks(subject_of("rating ~ temp + contact", WINE, focus="temp", link="probit")))
    assert "latent rating was higher by 1.50 probits" in said


def test_the_figure_stacks_the_probabilities():
    """clm predicts 0.2014, 0.5016, 0.2005 and 0.0756 for warm grapes without contact."""
    (drawn,) = figure.blocks(subject_of("rating ~ temp + contact", WINE, focus="temp"))
    assert [span.text for span in drawn.legend] == list("12345")
    assert all(f">{share}<" in drawn.panels[0].svg for share in ("20%", "50%", "8%"))
    assert "It holds contact at no" in "".join(span.text for span in drawn.caption)


def test_the_advice_for_odds_that_are_not_proportional_works():
    counts = np.array([[40, 120, 40], [80, 40, 80]])
    data = pd.DataFrame([("ab"[arm], y, n) for (arm, y), n in np.ndenumerate(counts)], columns=["arm", "y", "n"])
    keys = {"weights": {"column": "n", "kind": "frequency"}}
    subject = subject_of("y ~ arm", data, **keys)
    assert "the effect of arm differs between the cuts" in prose(text.blocks(subject))
    assert "family: multinomial" in prose(trust.remedies(subject))
    mended = fit("y ~ arm", data, family="multinomial", fits={"mle": None}, predict=[{"arm": "b"}], **keys)
    np.testing.assert_allclose(mended.predictions.query("kind == 'mean'").estimate, counts[1] / 200, rtol=1e-6)


def test_an_empty_category_and_a_check_not_made_are_named():
    keys = {"family": "ordinal", "checks": True, "levels": {"rating": [*WORDS, "unbearable"]}}
    subject = fit("rating ~ temp", AS_WORDS, fits={"mle": {"se": {"cluster": "judge"}}}, **keys)._subject
    assert "No row used has rating 'unbearable'" in prose(trust.cautions(subject))
    assert "Proportional odds was not checked" in prose(text.blocks(subject))


@pytest.mark.slow
def test_the_example_runs_and_verifies(tmp_path):
    for name in ("config.yaml", "wine.csv"):
        shutil.copy(ROOT / "examples/ordinal" / name, tmp_path)
    succeeded(bothways("run", "--cores", 2, cwd=tmp_path))
    page = (tmp_path / "reports/report.html").read_text()
    assert "21.4 for warm against cold" in page  # exp(3.0619), from clmm
    assert "Proportional odds, by term" in page and "held at a draw from their posterior" in page
    succeeded(bothways("verify", cwd=tmp_path))
