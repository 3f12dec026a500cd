"""What follows from rows that depend on each other: Cox's predictions, a check of panels, and what the report says."""

import re

import numpy as np
import pandas as pd
import pytest

import bothways
from bothways.config.schema import Config
from bothways.report.comparison import comparison_sections

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_copies_within_a_cluster_do_not_narrow_predicted_survival():
    rng = np.random.default_rng(1)
    x = rng.normal(size=150)
    once = pd.DataFrame({"x": x, "time": rng.exponential(np.exp(-x / 2)), "id": range(150)})
    once["died"] = (rng.random(150) < 0.8).astype(int)
    formula, new = "Surv(time, died) ~ x", {"x": [0.0], "time": [0.7]}
    plain = bothways.fit(formula, once, family="cox", fits={"mle": None}, checks=False).predict(new)
    clustered = {"se": {"cluster": "id"}}
    fits = {"mle": clustered, "bayes_bootstrap": clustered | {"ess": 1000}}
    copied = bothways.fit(formula, pd.concat([once] * 4), family="cox", fits=fits, checks=False).predict(new)
    # Taken as independent, four copies would halve the width.
    np.testing.assert_allclose(copied.upper - copied.lower, (plain.upper - plain.lower).item(), rtol=0.12)


def panel(seed, wanders, units=40, periods=30):
    x, noise = np.random.default_rng(seed).normal(size=(2, units, periods))
    x = x.cumsum(axis=1)
    y = x + (noise.cumsum(axis=1) if wanders else noise)
    return pd.DataFrame({"y": y.ravel(), "x": x.ravel(), "unit": np.repeat(range(units), periods)})


def dependence(data, se):
    fit = bothways.fit("y ~ x | unit", data, fits={"ols": {"se": se}, "bayes_bootstrap": {"ess": 100}}).fits["ols"]
    return [check.failed for check in fit.criticism.diagnosis.checks if check.name == "dependence"]


def test_serial_correlation_in_a_panel_fails_unclustered_errors():
    assert dependence(panel(1, wanders=True), "classical") == [True]
    assert dependence(panel(1, wanders=True), "hc1") == [True]
    assert dependence(panel(1, wanders=False), "classical") == [False]
    assert dependence(panel(1, wanders=True), {"cluster": "unit"}) == []


def test_the_size_of_period_effects_does_not_move_the_checks():
    def p_values(step):
        data = panel(5, wanders=True).assign(period=np.tile(range(30), 40))
        data["y"] += data.x**2 / 5 + step * data.period
        fit = bothways.fit("y ~ x | unit + period", data, fits={"ols": {"se": "hc1"}}).fits["ols"]
        return [check.p_value for check in fit.criticism.diagnosis.checks if not check.skipped]

    assert len(p_values(0)) == 2
    np.testing.assert_allclose(p_values(100), p_values(0), rtol=1e-6)


@pytest.mark.parametrize(("se", "is_said"), [("classical", False), ({"cluster": "unit"}, True)])
def test_a_verdict_by_aic_says_that_it_ignores_clusters(se, is_said):
    data, fits = panel(1, wanders=True), {"ols": {"se": se}}
    formulas = {"line": "y ~ x | unit", "curve": "y ~ x + I(x^2) | unit"}
    analyses = {name: {"data": "d.csv", "formula": formula, "fits": fits} for name, formula in formulas.items()}
    fitted = {name: [bothways.fit(formula, data, fits=fits).fits["ols"]] for name, formula in formulas.items()}
    (section,) = comparison_sections(Config.model_validate({"analyses": analyses}), fitted)
    assert "AIC" in str(section.blocks)
    assert ("takes the rows as independent" in str(section.blocks)) == is_said


def test_a_term_that_one_cluster_carries_is_named():
    data = panel(2, wanders=False, units=200, periods=4)
    data["x"] = np.random.default_rng(3).choice([-1.0, 1.0], len(data))
    data["typo"] = np.random.default_rng(4).normal(size=len(data))
    assert not bothways.fit("y ~ x + typo | unit", data, checks=False).fits["bayes_bootstrap"].notes
    data.loc[0, "typo"] = 150
    result = bothways.fit("y ~ x + typo | unit", data)
    assert result.fits["bayes_bootstrap"].notes[0].startswith("One cluster holds most of the information on typo.")
    text = re.sub("<[^>]*>", "", result._repr_html_())
    assert "where few clusters carry the estimate: typo (per unit)." in text
    assert "t on 199 degrees of freedom would give for typo, which" in text
