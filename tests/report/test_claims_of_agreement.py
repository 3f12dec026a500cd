"""No sentence speaks for a fit that lacks the number, or for a term that was not compared."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bothways.report.answer import text as answer_text
from bothways.report.explanation import disagreement, sensitivity
from bothways.results import Estimate
from support import cars
from support.fitting import fit
from support.sections import prose


@pytest.fixture(scope="module")
def subject():
    fits = {"ols": None, "noninformative": None, "ridge": {"penalty": 1}}
    return fit("dist ~ speed", cars(), checks=True, fits=fits)._subject


def with_slope(found, estimate, sd, status="ok"):
    """Either may be None."""
    ends = (estimate - 2 * sd, estimate + 2 * sd) if sd else (None, None)
    intercept, _, *rest = found.estimates
    slope = Estimate("coefficient", "", "speed", estimate, sd, *ends)
    return replace(found, estimates=(intercept, slope, *rest), status=status)


CLEAR, ABSENT, NO_ERROR = (5.0, 1.0), (None, None), (5.0, None)


@pytest.mark.parametrize(
    ("slopes", "said", "unsaid"),
    [
        ([CLEAR, CLEAR], ["higher by 5.00", "The Bayesian fit agrees: 5.00"], ["compatible"]),
        ([CLEAR], ["confidence interval 3.00 to 7.00"], ["agree", "Bayesian"]),
        ([(1.0, 1.0)], ["also compatible with no association"], []),
        ([ABSENT, CLEAR], ["By the Bayesian fit", "least-squares fit gives no estimate"], ["agree", "confidence"]),
        ([CLEAR, NO_ERROR], ["The Bayesian fit gives 5.00, with no interval"], ["agree", "probability"]),
        ([CLEAR, CLEAR, NO_ERROR], ["The ridge fit gives 5.00, with no interval"], ["other fits", "too"]),
        ([CLEAR, (*CLEAR, "not_converged")], ["higher by 5.00"], ["agree", "Bayesian", "probability"]),
        ([ABSENT, ABSENT], ["No fit gives an estimate"], ["agree", "higher"]),
        ([CLEAR, (-5.0, 1.0)], ["points the other way: −5.00"], ["agree"]),
        ([CLEAR, (5.0, 1.3)], ["The Bayesian fit differs"], ["agree"]),
        ([(2.05, 1.0), (1.95, 1.0)], ["One interval just excludes zero"], ["agree"]),
        ([(2.0004, 1.0)], ["0.0004 to 4.0004"], []),
        ([(-5.0, 1.0)], ["lower by 5.00 per unit of speed (difference −5.00; 95% confidence interval −7.00 to"], []),
    ],
)
def test_the_answer(subject, slopes, said, unsaid):
    fits = [with_slope(found, *slope) for found, slope in zip(subject.fits, slopes, strict=False)]
    answer = prose(answer_text.blocks(replace(subject, fits=fits)))
    assert [words for words in said if words not in answer] == [], answer
    assert [words for words in unsaid if words in answer] == [], answer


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
