"""With weak instruments the Anderson-Rubin set leads every part of the report, and no other interval does."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from bothways.report.manuscript.journal import journal_table
from bothways.report.section import MAIN, build_section
from bothways.report.view import Figure, Paragraph, Table
from support import ROOT
from support.fitting import fit

WIVES = pd.read_csv(ROOT / "examples/instruments/wives.csv")
WEAK = "log(wage) ~ experience | education ~ unemp"
WEAK_WALD = "−0.109 to 0.296"


@cache
def subject(formula, se="hc1"):
    return fit(formula, WIVES, checks=True, fits={"2sls": {"se": se}})._subject


def text_of(blocks):
    return " ".join(span.text for block in blocks if isinstance(block, Paragraph) for span in block.spans)


def cells_of(table):
    return [cell.text for group in table.groups for row in group for cell in row]


def test_a_weak_instrument_puts_the_set_first_everywhere():
    section = build_section(subject(WEAK), MAIN)
    for text in (text_of(section.blocks), text_of(section.findings)):
        assert "is weak" in text and "−0.261 to 0.397" in text and WEAK_WALD not in text
    assert "exclusion restriction" in text_of(section.blocks)
    assert "least squares without instruments gives 0.109 (0.083 to 0.136)" in text_of(section.blocks)
    (figure,) = (block for block in section.blocks if isinstance(block, Figure))
    assert "intervals by Anderson-Rubin set," in figure.panels[0].description
    (table,) = (block for block in section.blocks if isinstance(block, Table))
    assert cells_of(table)[1:3] == ["Anderson-Rubin set", "−0.261 to 0.397"]
    journal = " ".join(cells_of(journal_table("main", [subject(WEAK)], "interval")))
    assert "[−0.261 to 0.397]" in journal and WEAK_WALD not in journal and "First-stage F 6.2" in journal


@pytest.mark.parametrize(
    ("formula", "se", "words"),
    [
        ("log(wage) ~ experience | education ~ age", "classical", "may have any value"),
        ("hours ~ 1 | log(wage) ~ youngkids", "classical", "at most −2059 or at least 1249: the set is two unbounded"),
        ("hours ~ 1 | education ~ meducation + feducation + experience", "hc1", "the Anderson-Rubin set is empty"),
    ],
)
def test_a_set_that_is_no_interval_is_told_in_words(formula, se, words):
    assert words in text_of(build_section(subject(formula, se), MAIN).blocks)


def test_instruments_that_disagree_reach_the_summary():
    section = build_section(subject("hours ~ 1 | education ~ meducation + feducation + experience"), ())
    assert "the instruments disagree" in text_of(section.findings)


def test_classical_errors_that_are_too_narrow_are_pointed_out():
    z, v, e = np.random.default_rng(1).standard_normal((3, 500))
    data = pd.DataFrame({"z": z, "x": z + v, "even": z + v + e, "uneven": z + v + z * e})
    notes = {y: fit(f"{y} ~ 1 | x ~ z", data, fits={"2sls": None}).fits["2sls"].notes for y in ("even", "uneven")}
    assert not notes["even"] and "`se: hc1`" in notes["uneven"][0]
