"""A printed table whose standard errors follow another convention is told which, and a wrong one is not."""

import numpy as np
import pytest
import yaml

from bothways.checks.published import all_consistent, compare, matching_convention
from bothways.config.options import PublishedTable
from bothways.report.parts import published
from support.fitting import fit
from support.oracles import REFERENCE, frozen
from support.sections import prose

CASES, PLM = frozen("errors"), frozen("conventions")["plm"]
GRUNFELD = REFERENCE / "data" / "grunfeld.csv"
SLOPES = ("value", "capital")


def printed(expected, terms, summaries=("estimate", "sd"), digits=4):
    return {
        term: {summary: f"{expected[summary][index]:#.{digits}g}" for summary in summaries}
        for index, term in enumerate(terms)
    }


def checked(formula, data, terms, **options):
    return fit(formula, data, checks=True, fits={"ols": options}, published={"ols": {"terms": terms}})


@pytest.fixture(scope="module")
def pooled():
    terms = printed(CASES["hc2"]["expected"], ("Intercept", *SLOPES))
    return checked("inv ~ value + capital", GRUNFELD, terms)


def test_the_report_names_the_convention_and_its_option(pooled):
    text = prose(published.in_brief(pooled._subject))
    assert "consistent with standard errors that are HC2" in text and "se: hc2" in text
    assert "not consistent" not in text + prose(published.blocks(pooled._subject))


def test_a_wrong_estimate_or_a_mixture_of_conventions_matches_none(pooled):
    right = printed(CASES["hc2"]["expected"], ("Intercept", *SLOPES))
    for wrong in ({"estimate": "0.1256"}, {"sd": f"{pooled.fits['ols'].estimates[1].sd:.4g}"}):
        table = PublishedTable(terms=right | {"value": right["value"] | wrong})
        assert matching_convention(table, pooled.fits["ols"], 0.95) is None


@pytest.mark.parametrize("digits", [1, 2, 3])
def test_wrong_standard_errors_seldom_match_firmly(pooled, digits):
    ours, firm = pooled.fits["ols"], 0
    for sd in ours.estimates[2].sd * np.geomspace(0.5, 3, 100):
        match = matching_convention(PublishedTable(terms={"capital": {"sd": f"{sd:#.{digits}g}"}}), ours, 0.95)
        firm += match is not None and match.is_firm
    assert firm <= 5


@pytest.mark.parametrize("formula", ["inv ~ value + capital + factor(firm)", "inv ~ value + capital | firm"])
def test_plm_s_and_stata_s_factors_are_named(formula):
    ours = checked(formula, GRUNFELD, {"value": {"sd": "1"}}, se="classical").fits["ols"]
    xtreg = "not counting the clusters' own effects" if "factor" in formula else "clustered by firm"
    named = {"no small-sample": PLM["HC0"], "plm's HC1": PLM["HC1"], "plm's sss": PLM["sss"]}
    for name, errors in (named | {xtreg: CASES["absorbed.nested"]["expected"]["sd"]}).items():
        table = PublishedTable(terms=printed({"sd": errors}, SLOPES, ["sd"], 6))
        match = matching_convention(table, ours, 0.95)
        assert name in match.convention.name and match.is_firm and not match.others


def test_following_the_advice_reproduces_printed_intervals():
    case = CASES["absorbed.nested"]
    terms = printed(case["expected"], SLOPES, ("estimate", "lower", "upper"))
    table = PublishedTable(terms=terms)
    match = matching_convention(table, checked(case["formula"], GRUNFELD, terms).fits["ols"], 0.95)
    again = fit(case["formula"], GRUNFELD, fits={"ols": yaml.safe_load(match.option)}).fits["ols"]
    assert all_consistent(compare(table, again, 0.95))
