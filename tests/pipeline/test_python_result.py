"""What the result of bothways.fit can do. R's answers come from tests/reference/results.R."""

import json
import pickle
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from bothways import InputError
from bothways.api import held
from support import CARS, ROOT, cars
from support.fitting import fit, rows

REFERENCE = ROOT / "tests" / "reference"
R = json.loads((REFERENCE / "results.json").read_bytes())["cases"]
MLE, OLS, QUICK = {"mle": None}, {"ols": None}, {"ess": 200}


def data(name):
    return pd.read_csv(REFERENCE / "data" / f"{name}.csv")


def same(found, expected, tolerance=1e-6):
    expected = np.ravel(expected)
    assert_allclose(np.ravel(found), expected, rtol=tolerance, atol=tolerance * np.abs(expected).max() / 100)


def assert_predicts(result, new, expected, tolerance=1e-6):
    predicted = result.predict(new)
    for kind in {"mean", "new"} & expected.keys():
        for column, values in expected[kind].items():
            same(predicted[predicted.kind == kind][column], values, tolerance)


CASES = {
    "weighted": ("mpg ~ wt * hp", "mtcars", None,
        {"weights": {"column": "carb", "kind": "precision"}, "fits": {"ols": {"se": "hc3"}}}),
    "poisson": ("ncases ~ alcgp + offset(log(total))", "esoph", {"alcgp": ["120+", "40-79"], "total": [10, 200]},
        {"family": "poisson", "fits": MLE}),
    "binomial": ("cbind(ncases, ncontrols) ~ tobgp", "esoph", [{"tobgp": "30+"}, {"tobgp": "10-19"}],
        {"family": "binomial", "fits": MLE}),
    "gamma": ("mpg ~ wt", "mtcars", pl.DataFrame({"wt": [2, 4]}), {"family": "gamma", "fits": MLE}),
    "negbinomial": ("hp ~ wt", "mtcars", {"wt": [2, 4]}, {"family": "negbinomial", "fits": MLE}),
    "mixed": ("Temp ~ Wind + (1 | Month)", "airquality", {"Wind": [8, 8], "Month": [7, 12]}, {"fits": {"reml": None}}),
}  # fmt: skip


@pytest.mark.filterwarnings("ignore:In `predict`")
@pytest.mark.parametrize("name", CASES)
def test_predictions_covariance_and_residuals_match_r(name):
    formula, file, new, keys = CASES[name]
    result, expected = fit(formula, data(file), **keys), R[name]
    tolerance = 1e-4 if name == "mixed" else 1e-6  # lme4's optimiser stops sooner
    same(result.covariance(), expected["vcov"], tolerance)
    same(result.fitted()[:12], expected["fitted"], tolerance)
    for kind in {"response", "pearson", "deviance"} & expected.keys():
        same(result.residuals(kind=kind)[:12], expected[kind], tolerance)
    if new is not None:
        assert_predicts(result, new, expected, tolerance)


@pytest.mark.parametrize(("room", "most_in_memory"), [(0, 0), (0, 1 << 20), (4000, 0), (1 << 20, 0)])
def test_rows_keep_their_labels_and_no_file_is_left(tmp_path, monkeypatch, room, most_in_memory):
    monkeypatch.setattr("bothways.api._ROOM", room)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("bothways.reading.store._MOST_HELD_BYTES", 0)
    monkeypatch.setattr(held, "_MOST_BYTES_IN_MEMORY", most_in_memory)
    air, expected = data("airquality").rename(index="day {}".format), R["spline"]
    result = fit("Ozone ~ ns(Wind, 3) + factor(Month)", air, subset="Day != 2", fits=OLS)
    air.loc[:, "Wind"] = 0.0
    residuals = result.residuals()
    assert residuals.index.equals(air.index)
    assert list(residuals.dropna().index) == [f"day {row}" for row in expected["rows"]]
    same(residuals.dropna(), expected["residuals"])
    same(result.covariance(), expected["vcov"])
    new = pd.DataFrame({"Wind": [5, 12.5], "Month": [9, 6]}, ["calm", "windy"])
    assert_predicts(result, new, expected)
    assert list(result.predict(new).index) == ["calm", "calm", "windy", "windy"]
    assert not list(tmp_path.iterdir())


def test_classes_get_a_column_each():
    weights = {"column": "Freq", "kind": "frequency"}
    result = fit("Sat ~ Infl", data("housing"), family="multinomial", weights=weights, fits=MLE)
    assert list(result.fitted()) == ["High", "Low", "Medium"] and result.covariance().index[0] == "Low: Intercept"
    same(result.fitted()[:12], R["classes"]["fitted"], 1e-5)
    same(result.covariance(), R["classes"]["vcov"], 1e-5)
    same(result.residuals() + result.fitted(), pd.get_dummies(data("housing").Sat, dtype=float))


def test_a_series_has_its_innovations_in_the_order_of_the_input():
    shuffled = data("airquality").reset_index(names="time").sample(frac=1, random_state=1)
    result = fit("Temp ~ Wind", shuffled, order_by="time", ar=1, fits=MLE)
    same(result.residuals().sort_index()[1:12], R["series"]["response"][1:], 1e-3)  # arima rescales the first


@pytest.mark.filterwarnings("ignore:In `predict`")
@pytest.mark.parametrize(
    ("formula", "keys"),
    [
        ("Temp ~ poly(Wind, 2)", {"fits": {"ols": None, "conjugate": QUICK, "gibbs": QUICK, "ridge": None}}),
        ("Temp ~ Wind", {"family": "poisson", "fits": {"bayes": QUICK}}),
        ("Temp ~ Wind + (1 | Month)", {"fits": {"reml": None, "bayes": QUICK}}),
        ("Temp ~ Wind", {"order_by": ".row", "ar": 1, "fits": {"mle": None, "bayes": QUICK}}),
        ("Temp ~ Wind + lag(Temp, 1)", {"order_by": ".row", "fits": {"ols": None, "gibbs": QUICK}}),
    ],
)
def test_predicting_later_gives_the_keys_numbers(formula, keys):
    new = [{"Wind": 8, "Month": 7}, {"Wind": 11, "Month": 12}]
    asked = fit(formula, data("airquality"), predict=new, **keys).predictions
    result = fit(formula, data("airquality"), predict=[{"Wind": 1}], **keys)
    result.predict({"Wind": [3, 4, 5]})
    pd.testing.assert_frame_equal(result.predict(new).reset_index(drop=True), asked, check_exact=True)
    assert asked.estimate.notna().any()
    for label, found in result.fits.items():
        if found.interval:
            same(np.sqrt(np.diag(result.covariance(label))), rows(result, label).sd, 1e-9)


def test_a_posteriors_fitted_values_are_means_over_its_draws():
    result = fit("dist ~ speed", cars(), family="negbinomial", fits={"bayes": QUICK})
    draws = result.draws()
    assert list(draws) == ["Intercept", "speed", "theta"] and draws.index.names == ["chain", "draw"]
    assert draws.loc[1, "speed"].tolist() == result.fits["bayes"].draws[1, 1].tolist()
    same(result.covariance(), draws[["Intercept", "speed"]].cov())
    same(result.fitted(), [np.exp(draws.Intercept + draws.speed * speed).mean() for speed in cars().speed])


def test_what_is_not_estimable_has_no_number():
    separated = pd.DataFrame({"y": [0, 1, 1, 0, 1, 1, 1, 1], "g": list("aaaaabbb")})
    result = fit("y ~ g", separated, family="binomial", fits=MLE)
    assert_allclose(result.fitted(), [0.6] * 5 + [np.nan] * 3)
    assert result.covariance().isna().to_numpy().tolist() == [[False, True], [True, True]]


def test_new_rows_are_checked():
    result = fit("Temp ~ Wind + factor(Month)", data("airquality"), fits=OLS)
    for new, message in [
        ([{"Wind": 1, "Month": 12}], "the level '12'"),
        ([{"Wnid": 1, "Month": 5}], "'Wind'"),
        ({"Month": [5]}, "need a value for the column 'Wind'"),
        (pd.DataFrame({"Wind": [1, None, 2], "Month": [5, None, 6]}), "row 2 has no value"),
        ([], "no rows"),
        (pd.Series({"Wind": 1, "Month": 5}), "not Series"),
    ]:
        with pytest.raises(InputError, match=message):
            result.predict(new)
    with pytest.raises(InputError, match="no fit 'osl'"):
        result.residuals("osl")
    assert pickle.loads(pickle.dumps(result)).equals(result.estimates)


def test_each_level_of_by_answers_for_its_own_rows():
    mtcars = data("mtcars")
    result = fit("mpg ~ wt", mtcars, by="am", fits=OLS)
    lines = {am: np.polyfit(own.wt, own.mpg, 1) for am, own in mtcars.groupby("am")}
    same(result.fitted(), [np.polyval(lines[car.am], car.wt) for car in mtcars.itertuples()])
    means = result.predict([{"wt": 3}]).query("kind == 'mean'")
    assert list(means.analysis) == list(result.analyses) == ["model[0]", "model[1]"]
    same(means.estimate, [np.polyval(line, 3) for line in lines.values()])
    manual = mtcars.query("am == 1")
    same(result.analyses["model[1]"].covariance(), np.polyfit(manual.wt, manual.mpg, 1, cov=True)[1][::-1, ::-1])
    with pytest.raises(InputError, match=r"result.analyses\['model\[0\]'\]"):
        result.covariance()


def test_the_report_has_the_pipelines_files(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(demo)
    keys = json.loads((demo / "reports" / "manifest.json").read_bytes())["config"]["analyses"]["logistic"]
    page = fit(checks=True, name="logistic", **keys).write_report(tmp_path)
    own = [path.relative_to(tmp_path) for path in tmp_path.glob("*/logistic*")]
    assert page.is_file() and (tmp_path / "report.pdf").is_file() and len(own) > 10
    assert [path for path in own if (tmp_path / path).read_bytes() != (demo / "reports" / path).read_bytes()] == []


def test_a_report_replaces_only_its_own_unedited_files(tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    first, second = (fit("dist ~ speed", cars(), checks=True, name=name, fits=OLS) for name in ("first", "second"))
    (tmp_path / "notes.txt").write_text("mine")
    assert "no file from which" in first.write_report(tmp_path).read_text()
    second.write_report(tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine" and not list(tmp_path.rglob("first*"))
    (tmp_path / "methods.md").write_text("edited")
    before = contents()
    with pytest.raises(InputError, match=r"methods\.md"):
        first.write_report(tmp_path)
    with pytest.raises(InputError, match="checks=False"):
        fit("dist ~ speed", CARS, fits=OLS).write_report(tmp_path / "new")
    assert contents() == before
