"""Cox and Weibull models against coxph, survreg, survfit and cox.zph."""

import numpy as np
import pandas as pd
import pytest

from support import ROOT
from support.fitting import fit, notes, rows
from support.oracles import assert_columns, frozen

R = frozen("survival")
LUNG, HEART = (pd.read_csv(ROOT / f"examples/survival/{name}.csv") for name in ("lung", "heart"))
MLE = {"fits": {"mle": None}}


@pytest.mark.parametrize("case", R["cox"].values(), ids=R["cox"])
def test_cox(case):
    data, time = (HEART, "stop") if "heart" in case["data"] else (LUNG, "time")
    new = [row | {time: at} for row in case["rows"] for at in case["times"]]
    result = fit(case["formula"], data, family="cox", predict=new, checks=True, **MLE)
    found = result.fits["mle"]
    assert list(rows(result, "mle").index) == case["terms"]
    assert_columns(rows(result, "mle"), case["coefficients"], 1e-5)
    assert_columns(result.predictions, case["survival"], 1e-5)
    assert found.statistics["log_partial_likelihood"] == pytest.approx(case["log_likelihood"])
    assert found.statistics["concordance"] == pytest.approx(case["concordance"])
    tests = found.criticism.diagnosis.time_tests
    np.testing.assert_allclose([test.chi_squared for test in tests], case["zph"], rtol=1e-4)
    np.testing.assert_allclose([test.p_value for test in tests], case["zph_p"], rtol=1e-4)
    sequential = [row.sum_sq for row in found.anova if row.type == 1 and row.term != "Residuals"]
    np.testing.assert_allclose(sequential, case["sequential"], rtol=1e-6)


def test_clustered_errors():
    robust = {"mle": {"se": {"cluster": "id"}}}
    result = fit("Surv(start, stop, died) ~ transplant + age", HEART, family="cox", fits=robust)
    np.testing.assert_allclose(rows(result, "mle").sd, R["clustered"], rtol=1e-5)


def test_weibull():
    case, fits = R["weibull"], {"mle": None, "robust": {"method": "mle", "se": {"cluster": "age"}}}
    new = [row | {"time": case["time"]} for row in case["rows"]]
    result = fit(case["formula"], LUNG, family="weibull", predict=new, checks=True, fits=fits)
    found = result.fits["mle"]
    assert list(rows(result, "mle").index) == case["terms"]
    assert_columns(rows(result, "mle"), {k: v for k, v in case["coefficients"].items() if k != "p_value"}, 1e-5)
    assert_columns(result.predictions.query("fit == 'mle'"), case["survival"], 1e-5)
    assert_columns(rows(result, "mle", "derived").loc[["log_hazard_ratio(sex[Male])"]], case["log_hazard_ratio"], 1e-4)
    np.testing.assert_allclose(rows(result, "robust").sd, case["robust"], rtol=1e-5)
    assert rows(result, "mle", "auxiliary").estimate["scale"] == pytest.approx(case["scale"])
    assert found.statistics["log_likelihood"] == pytest.approx(case["log_likelihood"])
    assert found.statistics["concordance"] == pytest.approx(case["concordance"])
    np.testing.assert_allclose([row.sum_sq for row in found.anova if row.type == 2][:-1], case["tests"], rtol=1e-5)


def test_kaplan_meier():
    from bothways.report.survival.curves import medians

    expected = R["kaplan_meier"]
    subject = fit("Surv(time, status) ~ sex", LUNG, family="cox", event="dead", **MLE)._subject
    follow_up = subject.design.profile.follow_up
    for field in ("survival", "log_sd", "at_risk"):
        found = np.concatenate([getattr(arm, field) for arm in follow_up.arms])
        np.testing.assert_allclose(found, expected[field], rtol=1e-9)
    assert follow_up.median == expected["follow_up"]
    (table,) = medians(subject)
    texts = [" to ".join([row[3].text, row[4].text]) for row in table.groups[0]]
    assert [float(part) for text in texts for part in text.split(" to ")] == expected["medians"]
    late = fit("Surv(start, stop, died) ~ transplant", HEART, family="cox", **MLE)._subject.design.profile.follow_up
    np.testing.assert_allclose(np.concatenate([arm.survival for arm in late.arms]), expected["late_entry"], atol=1e-9)


@pytest.mark.parametrize("family", ["cox", "weibull"])
def test_a_level_without_events_has_no_coefficient(family):
    data = LUNG.dropna().assign(well=lambda d: np.where(d.ecog == 0, "yes", "no"))
    data.loc[data.ecog == 0, "status"] = "censored"
    fits = {"mle": None, "flat": {"method": "bayes", "prior": "flat"}}
    new = [{"age": 60, "well": well, "time": 300} for well in ("no", "yes")]
    result = fit("Surv(time, status) ~ age + well", data, family=family, event="dead", fits=fits, predict=new)
    found = rows(result, "mle")
    assert found.loc["well[yes]", ["estimate", "sd", "lower", "upper", "p_value"]].isna().all()
    assert "no maximum in well[yes]" in notes(result, "mle") and "improper" in notes(result, "flat")
    assert result.predictions.query("fit == 'mle'").estimate.notna().tolist() == [True, False]
    rest = rows(fit("Surv(time, status) ~ age", data[data.ecog > 0], family=family, event="dead", **MLE), "mle")
    np.testing.assert_allclose(
        found.loc["age", ["estimate", "sd"]].tolist(), rest.loc["age", ["estimate", "sd"]].tolist(), 1e-5
    )
    if family == "cox":
        assert_columns(found.loc[["age"]], R["monotone"], 1e-5)


def test_a_predictor_that_orders_the_events_or_is_constant_in_strata_has_no_coefficient():
    ordered = pd.DataFrame({"time": np.arange(1, 31), "status": 1, "x": np.arange(30.0) ** 1.5})
    assert rows(fit("Surv(time, status) ~ x", ordered, family="cox", **MLE), "mle").estimate.isna().all()
    result = fit("Surv(time, status) ~ age * sex + strata(sex)", LUNG, family="cox", event="dead", **MLE)
    assert rows(result, "mle").estimate.isna().tolist() == [False, True, False]
    assert "constant within strata" in notes(result, "mle")


@pytest.mark.parametrize("family", ["cox", "weibull"])
def test_frequencies_are_repeated_rows(family):
    data = LUNG.dropna().assign(count=lambda d: 1 + np.arange(len(d)) % 3)
    keys = {"family": family, "event": "dead", "checks": True, "predict": [{"sex": "Male", "age": 60}], **MLE}
    formula = "Surv(time, status) ~ sex + age"
    weighted = fit(formula, data, weights={"column": "count", "kind": "frequency"}, **keys)
    repeated = fit(formula, data.loc[data.index.repeat(data["count"])].reset_index(), **keys)
    for table in ("estimates", "predictions", "statistics"):
        pd.testing.assert_frame_equal(getattr(weighted, table), getattr(repeated, table), rtol=1e-5)


@pytest.mark.parametrize("family", ["cox", "weibull"])
def test_martingale_residuals_solve_the_score_equations(family):
    data = LUNG.dropna()
    result = fit("Surv(time, status) ~ age + ecog", data, family=family, event="dead", **MLE)
    np.testing.assert_allclose(result.fitted() + result.residuals(), data.status == "dead", atol=1e-12)
    np.testing.assert_allclose(result.residuals() @ np.c_[np.ones(len(data)), data.age, data.ecog], 0, atol=1e-5)
    assert (np.sign(result.residuals(kind="deviance")) == np.sign(result.residuals())).all()


def test_an_offset_is_a_coefficient_held_fixed():
    keys = {"family": "cox", "event": "dead", "predict": [{"sex": "Male", "ecog": 2}], **MLE}
    held = fit("Surv(time, status) ~ sex + offset(ecog / 2)", LUNG, **keys)
    assert_columns(rows(held, "mle"), R["offset"]["coefficients"], 1e-5)
    free = fit("Surv(time, status) ~ sex + ecog", LUNG, **keys)
    at_estimate = fit(f"Surv(time, status) ~ sex + offset(ecog * {rows(free, 'mle').estimate['ecog']})", LUNG, **keys)
    np.testing.assert_allclose(at_estimate.predictions.estimate, free.predictions.estimate, rtol=1e-6)


def test_a_row_to_predict_for_gives_its_time_as_the_data_do():
    keys = {"family": "cox", "event": "dead", "predict": [{"age": 60, "time": 730}, {"age": 60, "time": 2000}], **MLE}
    days, years = (fit(f"Surv({time}, status) ~ age", LUNG, **keys).predictions for time in ("time", "time / 365"))
    assert years.outcome.iloc[0] == "2" and days.estimate.isna().tolist() == [False, True]
    np.testing.assert_allclose(years.estimate, days.estimate)
