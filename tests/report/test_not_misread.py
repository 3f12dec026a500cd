"""A label, test or piece of advice says no more and no other than its number does."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bothways.config.by import expanded
from bothways.config.loading import validate_config
from bothways.errors import InputError
from bothways.report import check_wording
from bothways.report.answer import figure, table, text
from bothways.report.assumptions import with_notes
from bothways.report.manuscript.journal import journal_table
from bothways.report.methods_text import analysis_methods
from bothways.report.parts import hypotheses
from bothways.results.criticism import Check
from support import ROOT
from support.fitting import fit
from support.sections import prose

BIRTHS = pd.read_csv(ROOT / "examples/cohort/births.csv")
CHICKS = pd.read_csv(ROOT / "examples/robust/chick_weight.csv")
CARS = pd.read_csv(ROOT / "examples/simulation/cars.csv")
LOGISTIC = {"family": "binomial", "fits": {"mle": None}}


def subject_of(formula, data, **keys):
    return fit(formula, data, checks=True, **({"fits": {"ols": None}} | keys))._subject


def rows(found):
    return {row[0].text: [cell.text for cell in row[1:]] for group in found.groups for row in group}


def joined(spans):
    return "".join(span.text for span in spans)


@pytest.mark.parametrize("response", ["dist", "log(dist)", "log10(dist)"])
def test_a_journals_row_per_doubling_is_the_coefficient_times_log_two(response):
    y = {"dist": CARS.dist, "log(dist)": np.log(CARS.dist), "log10(dist)": np.log10(CARS.dist)}[response]
    found = rows(journal_table("main", [subject_of(f"{response} ~ log(speed)", CARS, focus="speed")]))
    slope = np.polyfit(np.log2(CARS.speed), y, 1)[0]
    assert float(found["Per doubling"][0].split()[0]) == pytest.approx(slope, rel=0.005)


def test_a_journals_odds_ratio_per_doubling_is_the_ratio_for_log2():
    doubled = rows(journal_table("main", [subject_of("low ~ log(lwt)", BIRTHS, focus="lwt", **LOGISTIC)]))
    direct = subject_of("low ~ x", BIRTHS.assign(x=np.log2(BIRTHS.lwt)), **LOGISTIC)
    assert doubled["Per doubling"] == rows(journal_table("main", [direct]))["x"]


def test_a_curve_has_the_test_of_all_its_columns_or_none():
    assert "The model fits a curve. " in prose(text.blocks(subject_of("dist ~ speed + I(speed^2)", CARS)))
    said = prose(text.blocks(subject_of("dist ~ poly(speed, 2)", CARS)))
    assert "test of any association: F(2, 47) = 47.14" in said  # R's summary.lm


def test_a_three_way_interaction_is_told_where_no_two_way_one_shows():
    data = pd.DataFrame([(a, b, c, e) for a in (0, 1) for b in (0, 1) for c in (0, 1) for e in (-1, 1)])
    data.columns = ["a", "b", "c", "error"]
    data["y"] = 3 * (-1) ** (data.a + data.b + data.c) + data.error  # F = 16 × 9 / 2
    said = prose(text.blocks(subject_of("y ~ a * b * c", data, focus="a")))
    assert "varied with the combination of b and c (test of interaction: F(1, 8) = 72.00" in said


def test_the_answer_says_why_it_gives_no_effect_for_each_of_many_levels():
    said = prose(text.blocks(subject_of("log(weight) ~ Time * factor(Chick)", CHICKS, focus="Time")))
    assert "test of interaction: F(49, 478)" in said
    assert "It is not given for each Chick, as there are over 20." in said


def test_fixed_effects_stay_out_of_the_main_table():
    (found,) = table.blocks(subject_of("weight ~ Time + factor(Chick)", CHICKS, focus="Time"))
    assert "Time (per unit)" in rows(found)
    assert not any("Chick" in name for name in rows(found))


@pytest.mark.parametrize("formula", ["weight ~ Time", "weight ~ Time * factor(Diet)"])
def test_a_figure_says_that_its_intervals_are_not_corrected(formula):
    (drawn,) = figure.blocks(subject_of(formula, CHICKS, focus="Time"))
    assert "not corrected for unequal variance" in joined(drawn.caption)


def test_the_methods_mention_tests_and_only_such_hypotheses_as_there_are():
    plain = joined(analysis_methods(subject_of("dist ~ speed", CARS), None))
    stated = joined(analysis_methods(subject_of("dist ~ speed", CARS, hypotheses={"rises": "speed > 0"}), None))
    assert "type II F tests" in plain
    assert "hypotheses" not in plain
    assert "one-sided for an inequality" in stated
    assert "posterior probability" not in stated


def test_advice_does_not_offer_what_the_model_has():
    bent = Check("curvature")
    advice = check_wording.plain_advice(subject_of("log(weight) ~ Time * factor(Diet)", CHICKS), bent)
    assert "a further term in `formula`, or another transformation of the response" in advice
    splined = subject_of("low ~ ns(age, 3) + lwt", BIRTHS, **LOGISTIC)
    assert "`ns(lwt, 4)` or an interaction" in check_wording.plain_advice(splined, replace(bent, name="calibration"))


def test_a_table_too_wide_for_word_is_refused_once_the_levels_are_known():
    analyses = {name: {"data": "d.csv", "formula": "y ~ x", "by": "g"} for name in "abc"}
    config = validate_config({"analyses": analyses, "tables": {"main": list("abc")}})
    levels = {name: [str(level) for level in range(21)] for name in "abc"}
    assert len(expanded(config, levels | {"c": levels["c"][:20]}).tables["main"]) == 62
    with pytest.raises(InputError, match=r"tables\.main: it has 63 analyses"):
        expanded(config, levels)


def test_tables_say_that_a_posterior_ignores_the_clusters():
    fits = {"ols": {"se": {"cluster": "Chick"}}, "noninformative": None}
    subject = subject_of("weight ~ Time", CHICKS, fits=fits, hypotheses={"grows": "Time > 0"})
    _, stated = hypotheses.blocks(subject)
    (stated,) = with_notes(subject, [stated])
    assert "ignores the clustering by Chick" in joined(stated.notes[0])
    assert any("ignores the clustering by Chick" in joined(note) for note in journal_table("main", [subject]).notes)


def test_a_logarithm_in_an_interaction_is_given_by_level_and_not_along_its_curve():
    said = prose(text.blocks(subject_of("low ~ log(lwt) * smoke", BIRTHS, focus="lwt", **LOGISTIC)))
    assert "per unit with smoke" in said
    assert "at lwt" not in said


def test_an_approach_that_was_not_fitted_has_no_empty_rows():
    both = subject_of("dist ~ speed", CARS, fits={"ols": None, "noninformative": None})
    logged = subject_of("dist ~ log(speed)", CARS, focus="speed")
    found = journal_table("main", [both, both, logged])
    assert [row[0].text for group in found.groups for row in group].count("Per doubling") == 1
