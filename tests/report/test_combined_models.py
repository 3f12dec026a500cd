"""What a reader is told where features of the model meet."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from bothways.report import check_wording
from bothways.report.answer import text, words
from bothways.report.parts import predictions
from bothways.report.survival import curves
from support.fitting import fit, notes, rows
from support.sections import prose

MLE = {"checks": True, "fits": {"mle": None}}


def panel(groups=60, times=5):
    rng = np.random.default_rng(1)
    g = np.repeat(np.arange(groups), times)
    data = pd.DataFrame({"g": g, "t": np.tile(np.arange(times), groups), "x": rng.normal(size=len(g))})
    return rng, data, rng.normal(size=groups)[g]


def advice(result, name):
    (own,) = result.fits.values()
    (check,) = (check for check in own.criticism.diagnosis.checks if check.name == name and check.failed)
    return [span.text for span in check_wording.advice(result._subject, check) if span.style == "code"]


def test_a_population_effect_is_not_put_down_to_the_typical_ratio_where_slopes_vary():
    rng, data, effects = panel()
    data["z"] = rng.normal(size=len(data))
    data["y"] = rng.binomial(1, expit(effects * (1 + data.x)))
    result = fit("y ~ x + z + (x | g)", data, family="binomial", focus=["x", "z"], **MLE)
    of_x, of_z = prose(text.blocks(result._subject)).split("z and y.")
    assert "the odds ratio and its variation by g amount to" in of_x and "no association for a typical g." in of_x
    assert "the odds ratio amounts to" in of_z and "no association." in of_z


def test_a_grouped_ordinal_report_keeps_its_categories_whole():
    rng, data, effects = panel(30)
    levels = ["a|b", *"cdefghijklm"]
    data["y"] = np.array(levels)[(12 * expit(data.x + effects + rng.normal(size=len(data)))).astype(int)]
    keys = {"family": "ordinal", "link": "probit", "levels": {"y": levels}, "focus": "x"}
    subject = fit("y ~ x + (1 | g)", data, predict=[{"x": 0}, {"x": 1}], **keys, **MLE)._subject
    assert "atent y, for a given g, was higher" in prose(text.blocks(subject))
    assert words.variation(subject, "threshold[a|b|c]") == "Threshold a|b | c"
    main, whole = repr(list(predictions.blocks(subject))), repr(list(predictions.in_full(subject)))
    assert all(f"x 0: {level}" in main and f"x 1: {level}" in whole for level in levels)
    assert "x 1: " not in main


def test_a_formula_for_sigma_is_advised_only_where_it_can_be_fitted():
    rng, data, effects = panel()
    data["y"] = data.x + effects + np.exp(0.6 * data.x) * rng.normal(size=len(data))
    reml = {"checks": True, "fits": {"reml": None}}
    visits = fit("y ~ x", data, series_by="g", order_by="t", covariance="unstructured", **reml)
    assert not any("submodels" in code for code in advice(visits, "unequal_variance"))
    assert 'submodels: {sigma: "~ x"}' in advice(fit("y ~ x + (1 | g)", data, **reml), "unequal_variance")
    slope = rows(fit("y ~ x + (1 | g)", data, submodels={"sigma": "~ x"}, fits={"mle": None}), "mle", "auxiliary")
    assert slope.estimate["sigma~x"] == pytest.approx(0.6, abs=3 * slope.sd["sigma~x"])


def test_heavy_tails_with_group_terms_lead_to_the_student_family():
    rng, data, effects = panel()
    half = rng.standard_t(2, len(data) // 2)
    data["y"] = data.x + effects + rng.permutation(np.r_[half, -half])
    assert "family: student" in advice(fit("y ~ x + (1 | g)", data, checks=True, fits={"reml": None}), "normality")
    tails = rows(fit("y ~ x + (1 | g)", data, family="student", fits={"mle": None}), "mle", "auxiliary").loc["nu"]
    assert tails.lower < 2 < tails.upper


def test_a_group_sd_whose_limits_are_not_found_has_a_note(monkeypatch):
    monkeypatch.setattr("bothways.inference.variance_intervals.greatest", lambda *_: (np.nan, False))
    data = {"g": ["a"] * 3 + ["b"] * 3, "y": [0, 0, 0, 0, 1, 1]}
    result = fit("y ~ 1 + (1 | g)", data, family="binomial", fits={"mle": None})
    sd = rows(result, "mle", "auxiliary").iloc[0]
    assert sd.estimate > 0 and pd.isna(sd.upper)
    assert "no confidence interval for sd(Intercept|g)" in notes(result, "mle")


def test_curves_of_repeated_events_are_not_passed_off_as_the_time_to_the_first():
    rng, data, _ = panel()
    data = data.assign(stop=data.t + rng.uniform(0.5, 1, len(data)), event=rng.binomial(1, 0.3, len(data)))
    fits = {"mle": {"se": {"cluster": "g"}}}
    result = fit("Surv(t, stop, event) ~ x", data, family="cox", checks=True, fits=fits)
    assert "not of the time to the first" in repr(list(curves.kaplan_meier(result._subject)))
