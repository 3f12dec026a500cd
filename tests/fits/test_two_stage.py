"""Two-stage least squares against AER, sandwich, survey and fixest; Anderson-Rubin sets against R's inversion."""

import json

import numpy as np
import pandas as pd
import pytest

from bothways.config.loading import validate_config
from bothways.errors import InputError
from support import ROOT
from support.fitting import fit

DATA = {name: pd.read_csv(ROOT / f"examples/instruments/{name}.csv") for name in ("cigarettes", "wives")}
CIGARETTES, WIVES = DATA.values()
R = json.loads((ROOT / "tests/reference/instruments.json").read_text())
FIXEST = json.loads((ROOT / "tests/reference/instruments_fixest.json").read_text())["cases"]
BY_STATE = {"cluster": "state", "intervals": "conventional"}
BY_POPULATION = {"column": "population", "kind": "precision"}
DEMAND = "log(packs) ~ log(income) | log(price) ~ sales_tax + cigarette_tax"


def two_stage(formula, data, se=None, **keys):
    return fit(formula, data, fits={"2sls": {"se": se} if se else None}, **keys).fits["2sls"]


def numbers(found, term):
    (row,) = (e for e in found.estimates if e.term == term)
    return np.array([row.estimate, row.sd, row.lower, row.upper], float)


def near(expected, rel):
    return pytest.approx(np.array(expected, float), rel=rel, nan_ok=True)


def ends(found, term):
    (own,) = (own for own in found.identification.endogenous if own.term == term)
    return np.array([end for piece in own.pieces for end in numbers(found, piece)[2:]])


@pytest.mark.parametrize("case", R["cases"].values(), ids=R["cases"])
def test_it_matches_ivreg_and_the_inverted_test(case):
    keys = {"weights": BY_POPULATION} if case["weights"] else {}
    found = two_stage(case["formula"], DATA[case["data"]], BY_STATE if case["se"] == "cluster" else case["se"], **keys)
    for term, expected in case["rows"].items():
        assert numbers(found, term)[: len(expected)] == near(expected, rel=1e-8), term
    for name, expected in case["statistics"].items():
        assert found.statistics[name] == pytest.approx(expected, rel=1e-7), name
    for term, expected in case["sets"].items():
        assert ends(found, term) == near(expected, rel=1e-6), term


@pytest.mark.parametrize(
    ("name", "se", "keys"),
    [
        ("cluster", BY_STATE, {}),
        ("classical", "classical", {}),
        ("hc1", "hc1", {}),
        ("weighted", BY_STATE, {"weights": BY_POPULATION}),
    ],
)
def test_with_absorbed_effects_it_matches_fixest(name, se, keys):
    case = FIXEST[name]
    found = two_stage(case["formula"], CIGARETTES, se, **keys)
    for term, expected in case["rows"].items():
        assert numbers(found, term) == near(expected, rel=1e-7)
    assert ends(found, "log(price)") == near(case["set"], rel=1e-6)
    kind = "first_stage_classical_f" if se == "classical" else "first_stage_f"
    assert found.statistics[f"{kind}(log(price))"] == pytest.approx(case["f"], rel=1e-7)
    if se == "classical":
        assert found.statistics["sargan"] == pytest.approx(case["sargan"], rel=1e-7)
        assert found.statistics["wu_hausman_f"] == pytest.approx(case["wu_hausman"], rel=1e-7)


def test_in_a_survey_it_matches_svyivreg():
    number = np.arange(1, len(WIVES) + 1)
    found = two_stage(
        "log(wage) ~ experience | education ~ meducation + feducation",
        WIVES.assign(stratum=number % 10, psu=number % 120),
        weights={"column": "age", "kind": "sampling"},
        survey={"strata": "stratum", "cluster": "psu"},
    )
    own = [*numbers(found, "education")[:2], *map(found.statistics.get, ("first_stage_f(education)", "first_stage_df"))]
    assert own == pytest.approx(list(R["survey"].values()), rel=1e-8)


@pytest.mark.parametrize("se", ["classical", "hc1", "hc3"])
def test_frequencies_are_repeated_rows(se):
    data = CIGARETTES.assign(copies=1 + np.arange(len(CIGARETTES)) % 3)
    counted = two_stage(DEMAND, data, se, weights={"column": "copies", "kind": "frequency"})
    repeated = two_stage(DEMAND, data.loc[data.index.repeat(data.copies)], se)
    assert counted.statistics == pytest.approx(repeated.statistics, rel=1e-8)
    for row in repeated.estimates:
        assert numbers(counted, row.term) == near(numbers(repeated, row.term), rel=1e-8)


def test_an_interaction_has_the_printed_columns_coefficients_and_sets():
    data = WIVES.assign(product=WIVES.education * WIVES.age, of_mother=WIVES.meducation * WIVES.age)
    written = two_stage("log(wage) ~ age | education + education:age ~ meducation + meducation:age", data)
    computed = two_stage("log(wage) ~ age | education + product ~ meducation + of_mother", data)
    assert ends(written, "education") == near(ends(computed, "education"), rel=1e-7)
    for term in ("education", "least_squares(education)", "first_stage(education ~ meducation)"):
        assert numbers(written, term) == near(numbers(computed, term), rel=1e-7)


def test_an_offset_is_taken_from_the_response():
    with_offset = two_stage("log(packs) ~ offset(log(income)) | log(price) ~ sales_tax", CIGARETTES)
    subtracted = two_stage("log(packs / income) ~ 1 | log(price) ~ sales_tax", CIGARETTES)
    assert ends(with_offset, "log(price)") == near(ends(subtracted, "log(price)"), rel=1e-9)


def test_both_stages_can_have_a_column_that_was_read_in_batches(monkeypatch):
    formula = "hours ~ age | wage ~ education"
    whole = two_stage(formula, WIVES)
    monkeypatch.setattr("bothways.reading.formats._BATCH_CELLS", 400)
    monkeypatch.setattr("bothways.reading.store._MOST_HELD_BYTES", 0)
    assert two_stage(formula, WIVES).estimates == whole.estimates


def test_a_weak_instrument_is_marked_and_a_strong_one_is_not():
    weak = two_stage(R["cases"]["weak"]["formula"], WIVES)
    assert [own.term for own in weak.identification.weak] == ["education"] and "are weak" in weak.notes[0]
    strong = two_stage(DEMAND, CIGARETTES)
    assert not strong.identification.weak and not strong.notes


def test_many_instruments_are_weak_if_they_bias_the_estimate_though_f_is_over_ten():
    rng = np.random.default_rng(1)
    judge, shared = np.arange(3000) % 60, rng.standard_normal(3000)
    x = np.linspace(-1, 1, 60)[judge] + shared
    data = pd.DataFrame({"judge": judge, "x": x, "y": x + shared + 0.3 * rng.standard_normal(3000)})
    found = two_stage("y ~ 1 | x ~ factor(judge)", data)
    f = found.statistics["first_stage_classical_f(x)"]
    assert f > 10 and found.identification.weak
    # (k - 2) rho / sqrt(k F), at the true correlation of the two errors
    expected = 57 / np.sqrt(1.09 * 59 * f)
    assert found.statistics["bias_in_standard_errors(x)"] == pytest.approx(expected, rel=0.05)


def test_an_instrument_unrelated_to_the_predictor_gives_no_estimate():
    data = pd.DataFrame({"x": [1, 2, 1, 2] * 5, "z": [0, 0, 1, 1] * 5, "y": np.sin(np.arange(20))})
    found = two_stage("y ~ 1 | x ~ z", data)
    assert found.status == "not_estimable" and all(row.estimate is None for row in found.estimates)


def test_too_few_clusters_for_the_instruments_give_no_set():
    found = two_stage(DEMAND, CIGARETTES, {"cluster": "year"})
    assert found.identification.endogenous[0].pieces is None
    assert found.statistics["first_stage_f(log(price))"] is None


@pytest.mark.parametrize(
    ("formula", "keys", "message"),
    [
        ("packs ~ 1 | price + income ~ sales_tax", {}, "too few instruments: 2 endogenous columns"),
        ("packs ~ income | price ~ income", {}, "too few instruments"),
        ("packs ~ income | price ~ I(2 * income)", {}, r"'I\(2 \* income\)' is constant, or collinear with the contr"),
        ("packs ~ income | year | price ~ I(year > 1990)", {}, "collinear with the controls and the absorbed effects"),
        ("packs ~ 1 | price ~ sales_tax + I(-sales_tax)", {}, "the other instruments"),
        ("packs ~ price | price ~ sales_tax", {}, "'price' is endogenous, so it cannot also be"),
        ("packs ~ I(price^2) | price ~ sales_tax", {}, "is made from the endogenous 'price'"),
        ("packs ~ 1 | price ~ log(packs)", {}, "is made from the response"),
        ("packs ~ 1 | price ~ I(price + 1)", {}, "determine 'price' exactly"),
        ("packs ~ 1 | price ~ sales_tax", {"family": "gamma"}, "not available with `family: gamma`"),
        ("packs ~ (1 | state) | price ~ sales_tax", {}, "not available with group terms"),
        ("packs ~ 1 | price ~ sales_tax", {"fits": {"ols": None}}, "needs the fit `2sls`"),
        ("packs ~ price | sales_tax", {}, r"\| x ~ z"),
        ("packs ~ price + income | sales_tax + income", {}, r"\| x ~ z"),
    ],
)
def test_what_identifies_nothing_is_refused_by_name(formula, keys, message):
    with pytest.raises(InputError, match=message):
        fit(formula, CIGARETTES, **keys)


def test_simulation_is_refused():
    with pytest.raises(InputError, match="would make an endogenous one exogenous"):
        validate_config({"analyses": {"demand": {"data": "a.csv", "formula": DEMAND, "simulate": 100}}})
