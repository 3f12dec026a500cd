"""Absorbed fixed effects, against fixest and against fits with a column for each level."""

import numpy as np
import pandas as pd
import pytest

from bothways import InputError
from support.fitting import fit, notes, rows
from support.oracles import REFERENCE, assert_columns, frozen

CASES = frozen("absorbed")


def method_of(keys):
    return "ols" if keys.get("family", "gaussian") == "gaussian" else "mle"


@pytest.mark.parametrize("name", CASES)
def test_fixest(name):
    case = CASES[name]
    method = method_of(case["keys"])
    fits = {"clustered": {"method": method}} | {se: {"method": method, "se": se} for se in ("classical", "hc1")}
    if name == "fractional":  # which has no likelihood for classical errors to rest on
        del fits["classical"]
    rtol = 1e-5 if name == "cloglog" else 1e-6  # fixest's Fisher scoring stops that far short
    result = fit(case["formula"], REFERENCE / case["data"], fits=fits, **case["keys"])
    for label in fits:
        found = rows(result, label).dropna(subset="estimate")
        assert list(found.index) == case["terms"]
        np.testing.assert_allclose(found.estimate, case["estimate"], rtol=rtol)
        np.testing.assert_allclose(found.sd, case[label], rtol=rtol)
    assert_columns(result.fits["clustered"].statistics, case["statistics"], 1e-8)


def panel(family="gaussian", firms=30, years=6, seed=1):
    rng = np.random.default_rng(seed)
    firm, year = np.indices((firms, years)).reshape(2, -1)
    effect = rng.normal(0, 0.5, firms)[firm]
    data = pd.DataFrame({"firm": firm, "year": year, "x": rng.normal(size=len(firm)) + effect})
    data["plant"] = rng.integers(0, 4, len(data))
    data["arm"] = rng.choice(["a", "b", "c"], len(data))
    data["w"] = rng.integers(1, 4, len(data))
    eta = 0.5 * data.x + effect + year / 10
    draws = {
        "gaussian": eta + rng.normal(size=len(data)),
        "poisson": rng.poisson(np.exp(eta + 1)),
        "binomial": rng.binomial(8, 1 / (1 + np.exp(-eta))),
    }
    return data.assign(y=draws[family])


def classical(formula, data, **keys):
    return fit(formula, data, fits={"it": {"method": method_of(keys), "se": "classical"}}, **keys)


def absorbed_of(result):
    return result.fits["it"].solution.model.design.absorbed


def assert_same_slopes(found, expected, terms):
    columns = ["estimate", "sd", "lower", "upper"]
    np.testing.assert_allclose(rows(found, "it").loc[terms, columns], rows(expected, "it").loc[terms, columns], 1e-7)


@pytest.mark.parametrize(
    ("response", "keys", "kind"),
    [
        ("y", {}, "precision"),
        ("y", {"family": "poisson"}, "frequency"),
        ("cbind(y, 8 - y)", {"family": "binomial", "link": "cloglog"}, "frequency"),
    ],
)
def test_three_sets_give_the_fit_with_dummies(response, keys, kind):
    data = panel(keys.get("family", "gaussian"))
    keys = keys | {"weights": {"column": "w", "kind": kind}}
    terms = f"{response} ~ x * arm + offset(w / 5)"
    found = classical(f"{terms} | firm + year + plant", data, **keys)
    expected = classical(f"{terms} + factor(firm) + factor(year) + factor(plant)", data, **keys)
    assert list(rows(found, "it").index) == ["x", "arm[b]", "arm[c]", "x:arm[b]", "x:arm[c]"]
    assert_same_slopes(found, expected, rows(found, "it").index)
    names = ["df_residual", "log_likelihood", "aic", "deviance"]
    assert_columns(found.fits["it"].statistics, {name: expected.fits["it"].statistics[name] for name in names}, 1e-9)


def test_rows_are_dropped_until_no_level_is_single_or_constant():
    """Firm 50 has only zeros. Without it year 50 has one row, and without that so has firm 51."""
    extra = pd.DataFrame({"firm": [50, 50, 51, 51], "year": [0, 50, 50, 1], "x": [1, 2, 3, 4], "y": [0, 0, 2, 5]})
    data = panel("poisson")[list(extra)]
    found = classical("y ~ x | firm + year", pd.concat([data, extra], ignore_index=True), family="poisson")
    record = absorbed_of(found)
    assert (record.singletons, record.constant_groups, record.constant_rows) == (2, 1, 2)
    assert [own.levels for own in record.sets] == [30, 6]
    assert_same_slopes(found, classical("y ~ x | firm + year", data, family="poisson"), ["x"])


def test_frequencies_are_repeated_rows():
    data = panel().query("firm > 5 or year == 0")
    weighted = fit(
        "y ~ x | firm + year", data, fits={"it": {"method": "ols"}}, weights={"column": "w", "kind": "frequency"}
    )
    repeated = fit("y ~ x | firm + year", data.loc[data.index.repeat(data.w)], fits={"it": {"method": "ols"}})
    assert_same_slopes(weighted, repeated, ["x"])
    assert absorbed_of(weighted) == absorbed_of(repeated)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_what_the_effects_explain_has_no_number(family):
    data = panel(family).sample(frac=0.8, random_state=1)
    data = data.assign(size=np.sqrt(data.firm + 1e6), age=data.year - np.log1p(data.firm), twin=data.x + data.year / 7)
    found = classical("y ~ size + age + w + x + twin | firm + year", data, family=family)
    assert rows(found, "it").estimate.dropna().index.tolist() == ["w"]
    assert absorbed_of(found).columns == ("size", "age")
    assert "size is absorbed by the fixed effects" in notes(found, "it")
    assert "twin is collinear with x and the fixed effects" in notes(found, "it")
    assert_same_slopes(found, classical("y ~ w + x | firm + year", data, family=family), ["w"])
    assert rows(classical("y ~ size | firm", data, family=family), "it").estimate.isna().all()


@pytest.mark.parametrize(
    ("cause", "link"), [("indicator", "probit"), ("amount", "log"), ("amount", "cloglog"), ("two predictors", "logit")]
)
def test_a_predictor_that_separates_has_no_number(cause, link):
    family = "poisson" if link == "log" else "binomial"
    data = panel(family)
    is_hit = np.arange(len(data)) % 17 == 0
    data.loc[is_hit, "y"] = 0
    data["d"] = {"indicator": is_hit, "amount": is_hit * np.exp(2 * data.x), "two predictors": is_hit + data.w}[cause]
    data["d"] += data.firm / 10
    response = "y" if family == "poisson" else "cbind(y, 8 - y)"
    found = classical(f"{response} ~ x + w + d | firm + year", data, family=family, link=link)
    assert absorbed_of(found).separated == is_hit.sum()
    assert np.isnan(rows(found, "it").estimate["d"]) and "separation" in notes(found, "it")
    rest = classical(f"{response} ~ x + w | firm + year", data[~is_hit], family=family, link=link)
    assert_same_slopes(found, rest, ["x"])


def test_two_sets_of_effects_can_separate_rows_by_themselves():
    """Only zeros join the two halves, and all in one direction, so one half's effects can fall for ever."""
    halves = panel("poisson").query("(firm < 15) == (year < 3)").assign(y=lambda rows: rows.y + 1)
    bridge = pd.DataFrame({"firm": [0, 1], "year": [4, 5], "x": [0.3, -0.2], "y": 0})
    found = classical("y ~ x | firm + year", pd.concat([halves[list(bridge)], bridge]), family="poisson")
    assert absorbed_of(found).separated == 2
    assert_same_slopes(found, classical("y ~ x | firm + year", halves, family="poisson"), ["x"])


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_complete_separation_is_refused(link):
    with pytest.raises(InputError, match="separation"):
        classical("I(x > 0) ~ x + w | firm + year", panel(), family="binomial", link=link)


def test_names_of_levels_change_nothing_and_are_not_kept():
    data = panel(firms=3000, years=2)
    named = classical("y ~ x | firm", data.assign(firm="Acme " + data.firm.astype(str)))
    assert_same_slopes(named, classical("y ~ x | firm", data.assign(firm=data.firm * 1e9 - 5)), ["x"])
    assert "Acme" not in repr(named.fits["it"].solution.model.design)


@pytest.mark.parametrize(
    ("formula", "keys", "message"),
    [
        ("y ~ x + (1 | plant) | firm", {}, "not available with group terms"),
        ("y ~ x | firm", {"ar": 1, "order_by": "year"}, "not available with `ar`"),
        ("y ~ x | firm", {"family": "gamma"}, "not available with `family: gamma`"),
        ("y ~ x | firm", {"family": "hurdle_poisson"}, "as in pscl"),
        ("y ~ x | firm", {"fits": {"gibbs": None}}, "absorbed effects has no method 'gibbs'"),
        ("y ~ x + w | plant + w", {}, "as in ivreg"),
        ("y ~ w | x", {}, "holds measurements"),
        ("y ~ x | firm[year]", {}, "Slopes cannot be absorbed"),
        ("y ~ x | firm * year", {}, "cannot be absorbed"),
        ("y ~ x | firm^year", {}, "180 rows alone in a level"),
        ("y ~ 1 | firm", {}, "no coefficients"),
        ("y ~ x | firm", {"contrasts": {"level": {"Intercept": 1}}}, "Intercept"),
    ],
)
def test_refusals(formula, keys, message):
    with pytest.raises(InputError, match=message):
        fit(formula, panel(), **keys)
