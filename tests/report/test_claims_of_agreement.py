"""No sentence speaks for a fit that lacks the number, or for a term that was not compared."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bothways.report import headline
from bothways.report.explanation import disagreement, sensitivity
from bothways.report.view import Paragraph
from bothways.results import Estimate, Fit
from support import cars
from support.fitting import fit


@pytest.fixture(scope="module")
def subject():
    return fit("dist ~ speed", cars(), fits={"ols": None})._subject


def made_up(label, interval="confidence", status="ok", **terms):
    """Each term is (estimate, sd), and either may be None."""
    estimates = []
    for term, (estimate, sd) in {"Intercept": (1.0, 1.0), **terms}.items():
        ends = (estimate - 2 * sd, estimate + 2 * sd) if sd and interval else (None, None)
        estimates.append(Estimate("coefficient", "", term, estimate, sd if interval else None, *ends))
    return Fit(interval, tuple(estimates), status, label=label)


CLEAR, UNCLEAR, ABSENT, NO_ERROR = (5.0, 1.0), (1.0, 1.0), (None, None), (5.0, None)
WHOLE = made_up("a", x=CLEAR, z=UNCLEAR)


@pytest.mark.parametrize(
    ("fits", "said", "unsaid"),
    [
        ([WHOLE, replace(WHOLE, label="b")], ["excludes zero in every fit", "The estimates agree closely:"], []),
        ([WHOLE], ["1 has an interval that excludes zero."], ["agree", "every"]),
        (
            [made_up("a", x=ABSENT), made_up("b", x=CLEAR)],
            ["lies above zero in b.", "no interval for x from a"],
            ["agree", "every"],
        ),
        (
            [WHOLE, made_up("b", x=NO_ERROR, z=UNCLEAR)],
            ["For x, only a gives an interval, which excludes zero", "agree closely on Intercept and z:"],
            ["excludes zero in every fit"],
        ),
        (
            [WHOLE, replace(WHOLE, label="b"), made_up("ridge", "", x=UNCLEAR, z=UNCLEAR)],
            ["excludes zero in a and b.", "The estimates of a and b agree closely:"],
            ["every"],
        ),
        ([WHOLE, replace(WHOLE, label="b", status="not_converged")], ["excludes zero in a."], ["agree", "every"]),
        (
            [made_up("a", x=ABSENT), made_up("b", x=ABSENT)],
            ["No fit gives an interval for x."],
            ["agree", "Intercept"],
        ),
        ([made_up("a", x=CLEAR), made_up("b", x=(-5.0, 1.0))], ["opposite sides of zero for x"], ["whether", "every"]),
    ],
)
def test_the_opening(subject, fits, said, unsaid):
    text = " ".join(headline.sentences(replace(subject, fits=fits)))
    assert [words for words in said if words not in text] == [], text
    assert [words for words in unsaid if words in text] == [], text


def prose(blocks):
    return " ".join("".join(span.text for span in block.spans) for block in blocks if isinstance(block, Paragraph))


def test_a_separated_term_is_named_as_not_compared():
    data = pd.DataFrame({"treated": np.repeat([0, 1], [200, 12]), "y": np.repeat([1, 0], [60, 152])})
    separated = fit("y ~ treated", data, checks=True, family="binomial", fits={"mle": None, "bayes": {"ess": 400}})
    text = prose([*disagreement.blocks(separated._subject), *sensitivity.blocks(separated._subject)])
    assert "cannot be compared on treated" in text
    assert "conflict with the prior could not be tested for treated" in text
    assert "every coefficient" not in text and "No coefficient" not in text


@pytest.mark.parametrize("untried", ["conflict_p", "flat", "a coefficient"])
def test_the_prior_is_cleared_only_of_what_was_tried(untried):
    whole = fit("dist ~ speed", cars(), checks=True, fits={"conjugate": {"prior": {"sd": 100}}})._subject
    assert "No coefficient of conjugate is sensitive" in prose(sensitivity.blocks(whole))
    (own,) = whole.fits
    first, second = own.explanation.sensitivities
    rows = (first,) if untried == "a coefficient" else (first, replace(second, **{untried: None}))
    partial = replace(own, explanation=replace(own.explanation, sensitivities=rows))
    text = prose(sensitivity.blocks(replace(whole, fits=[partial])))
    assert "No coefficient" not in text and "In conjugate, " in text


def test_close_results_on_two_sides_of_zero_are_not_simply_said_to_agree():
    whole = fit("dist ~ speed", cars(), checks=True, fits={"ols": None, "noninformative": None})._subject
    assert "on every coefficient" in prose(disagreement.blocks(whole))
    ols, posterior = whole.fits
    intercept, *rest = posterior.estimates
    moved = replace(posterior, estimates=(replace(intercept, upper=0.01), *rest))
    text = prose(disagreement.blocks(replace(whole, fits=[ols, moved])))
    assert "for Intercept one interval just excludes zero" in text and "every coefficient" not in text
