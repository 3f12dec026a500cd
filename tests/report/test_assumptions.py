"""Fits that assume different things are never shown together without a word on it."""

from functools import cache
from pathlib import Path

import pandas as pd
import yaml

from bothways.report.exports import latex, markdown, spreadsheet
from bothways.report.manuscript.journal import journal_table
from bothways.report.section import build_section
from bothways.report.view import Table
from support.fitting import fit
from support.sections import prose, whole

CHICKS = pd.read_csv(Path(__file__).parents[2] / "examples/robust/chick_weight.csv")
DIFFERENT = "The fits assume different things."


def analysed(fits, data=CHICKS, formula="weight ~ Time"):
    return fit(formula, data, checks=True, fits=fits, predict=pd.DataFrame({formula.split()[-1]: [3]}))


@cache
def mismatched():
    result = analysed({"ols": {"se": {"cluster": "Chick"}}, "noninformative": {"ess": 100}})
    return result, whole(build_section(result._subject))


def test_tables_exports_and_methods_say_what_each_fit_assumes():
    result, section = mismatched()
    tables = [block for block in section.blocks if isinstance(block, Table)]
    of_estimates = [table for table in tables if table.caption[0].text.startswith(("Estimate", "Predictions"))]
    assert len(of_estimates) >= 3
    for table in (*of_estimates, journal_table("main", [result._subject])):
        for exported in (markdown.table(table), spreadsheet.table(table), latex.table(table, "main")):
            assert "independent clusters by Chick" in exported
    assert DIFFERENT in "".join(span.text for span in section.methods)
    assert set(result.estimates.assumes) == {
        "independent clusters by Chick, with any variance",
        "independent rows, with the model's variance",
    }


def test_the_advice_leads_to_fits_that_assume_the_same():
    entry = prose(mismatched()[1].blocks).partition(", add ")[2].partition(" to fits")[0]
    result = analysed({"ols": {"se": {"cluster": "Chick"}}} | yaml.safe_load(entry))
    section = whole(build_section(result._subject))
    assert "The Bayesian bootstrap fit clustered by Chick agrees:" in prose(section.blocks)
    assert DIFFERENT not in repr(section) and "assumes no more" not in prose(section.blocks)


def test_close_numbers_under_other_assumptions_are_not_said_to_agree():
    data = pd.DataFrame({"x": [0, 1, 2, 3] * 20}).assign(y=lambda own: own.x + own.index % 7)
    result = analysed({"ols": {"se": "hc1"}, "noninformative": {"ess": 100}}, data, "y ~ x")
    page = prose(build_section(result._subject).blocks)
    assert "is close, on other assumptions" in page and "agrees" not in page and DIFFERENT in page
