"""What imputation keeps, shares and refuses, and its pooled estimates beside those of mice."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bothways
from bothways.config.schema import Analysis
from bothways.design.missingness import Imputed, Spread, drift
from bothways.errors import InputError
from support.imputing import Imputer, least_squares, rubin, with_gaps

REFERENCE = Path(__file__).parents[1] / "reference"


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    z, noise, error = rng.standard_normal((3, 240))
    g = np.arange(240) // 6
    data = pd.DataFrame({"z": z, "g": g, "x": np.exp(z + noise), "k": rng.poisson(2, 240).astype(float)})
    data["w"] = rng.standard_normal(40)[g]
    data["f"] = np.array(["a", "b", "c"])[np.digitize(z + rng.standard_normal(240), [-1, 1])]
    data["y"] = noise + z + data.w + error
    data["time"], data["dead"] = np.exp(-data.y / 2), (rng.random(240) < 0.7).astype(int)
    return with_gaps(data, rng, "x", "k", "f").assign(w=data.w.mask((g % 5 == 0) | (np.arange(240) % 7 == 0)))


def against_mice(name, datasets, folder):
    """The gaps between the estimates and their Monte Carlo errors, in mice's standard errors; and the errors' ratio."""
    case = json.loads((REFERENCE / "imputation.json").read_text())["cases"][name]
    imputer = Imputer(folder, case["formula"], pd.read_csv(REFERENCE / case["data"]))
    response, *predictors = case["formula"].replace("~", "+").replace(" ", "").split("+")
    fits = []
    for seed in range(datasets):
        table = pd.DataFrame(imputer.table(seed))
        x = pd.get_dummies(table[predictors], prefix_sep="").assign(**{"(Intercept)": 1})[case["terms"]]
        fits.append(least_squares(x.to_numpy(float), table[response].to_numpy()))
    estimates, variances = map(np.array, zip(*fits, strict=True))
    estimate, sd, _ = rubin(estimates, variances, len(x) - x.shape[1])
    error = np.sqrt(estimates.var(axis=0) / datasets + np.array(case["between"]) / case["datasets"])
    return np.abs(estimate - case["estimate"]) / case["sd"], error / case["sd"], sd / case["sd"]


@pytest.mark.parametrize(
    ("name", "datasets"),
    [
        *((name, 15) for name in ("nhanes", "airquality", "boys")),
        *(pytest.param(name, 200, marks=pytest.mark.slow) for name in ("nhanes", "airquality", "boys")),
    ],
)
def test_pooled_estimates_are_those_of_mice(name, datasets, tmp_path):
    gap, error, ratio = against_mice(name, datasets, tmp_path)
    assert np.all(gap < 4 * error)
    assert ratio == pytest.approx(1, abs=1 / np.sqrt(datasets))


def test_observed_values_are_kept_and_the_rest_follow_the_seed(frame, tmp_path):
    imputer = Imputer(tmp_path, "y ~ log(x) * z + k + ordered(f) + w + (1 | g)", frame)
    one, again, other = (pd.DataFrame(imputer.table(seed)) for seed in (1, 1, 2))
    assert one.equals(again)
    for name in "xkfw":
        seen = frame[name].notna()
        assert list(one[name][seen]) == list(frame[name][seen])
        assert name == "x" or one[name].isin(frame[name][seen]).all()
        assert not one[name].equals(other[name])
    assert one.groupby("g").w.nunique().max() == 1
    columns = {column.name: column for column in imputer.published.profile.missingness.columns}
    assert (columns["w"].per, columns["x"].compatible, columns["k"].compatible) == ("g", True, False)


@pytest.mark.parametrize(
    ("formula", "keys"),
    [
        ("y ~ poly(x, 2) * f + scale(k) + (k | g)", {"focus": "f"}),
        ("y ~ log(x) * k + f | g", {"focus": "k"}),
        ("Surv(time, dead) ~ x + f", {"family": "cox", "focus": "f"}),
        ("k ~ log(x) + z", {"family": "poisson", "impute": {"using": ["f"]}}),
        ("f ~ I(log(x - w + 1.5 * abs(w))) + z", {"family": "multinomial"}),
    ],
)
def test_data_sets_share_their_coding_and_settings(formula, keys, frame, tmp_path):
    imputer = Imputer(tmp_path, formula, frame, **keys)
    published, one = imputer.published, imputer.completed(1, effects=True)
    assert (one.coding, one.derived, one.rows) == (published.coding, published.derived, 240)
    assert one.profile.columns == published.profile.columns
    for slot in ("curve.x", "effects.sweeps.x", "grouping0.to_printed"):
        if slot in published.store.slots:
            assert np.array_equal(one.store.read(slot), published.store.read(slot))
    assert not np.array_equal(one.store.read("variable0"), published.store.read("variable0"))


def test_the_profile_describes_only_what_was_observed(frame, tmp_path):
    imputer = Imputer(tmp_path, "y ~ x + f", frame, focus="f", impute={"using": ["k"]})
    profile = imputer.published.profile
    assert profile.columns[1].moments[:2] == pytest.approx((frame.x.mean(), frame.x.std()))
    assert profile.arms.n[:-1] == tuple(frame.f.value_counts().sort_index())
    assert profile.arms.columns[1].means[:-1] == pytest.approx(frame.groupby("f").x.mean().to_numpy())
    assert profile.missingness.complete == len(frame[["x", "f", "k"]].dropna())
    only_x = frame.x.isna() & frame.f.notna() & frame.k.notna()
    assert {one.columns: one.rows for one in profile.missingness.patterns}["x",] == only_x.sum()
    complete_cases = imputer.build(imputer.analysis.model_copy(update={"impute": None}), extract=imputer.extract)
    assert complete_cases.rows == len(frame[["x", "f"]].dropna()) == 240 - complete_cases.profile.left_out["missing"]


def test_rows_without_a_group_or_a_grouped_response_are_left_out(frame, tmp_path):
    frame = frame.assign(g=frame.g.mask(frame.index < 3), y=frame.y.mask(frame.index > 234))
    assert Imputer(tmp_path, "y ~ x + (1 | g)", frame).published.rows == 232
    assert Imputer(tmp_path, "y ~ x", frame).published.rows == 240


def test_perfect_prediction_and_collinearity(frame, tmp_path):
    truth = (frame.z > 0).astype(float)
    frame = frame.assign(b=truth.mask(frame.index % 3 == 0), twice=2 * frame.z)
    table = Imputer(tmp_path, "y ~ b + x + z + twice", frame).table(1)
    assert np.mean((table["b"] == truth)[::3]) > 0.8


def test_an_auxiliary_column_informs_the_values(frame, tmp_path):
    frame = frame.assign(copy=frame.z, z=frame.z.mask(frame.index % 2 == 0))
    table = Imputer(tmp_path, "y ~ z", frame, impute={"using": ["copy"]}).table(1)
    assert np.corrcoef(table["z"], frame["copy"])[0, 1] > 0.98


def test_a_censored_response_does_not_attenuate_a_hazard_ratio(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(3000)
    times, ends = rng.exponential(np.exp(-1.5 * x)), rng.exponential(2, 3000)
    frame = pd.DataFrame({"x": x, "t": np.minimum(times, ends), "y": (times < ends).astype(int)})
    table = Imputer(tmp_path, "Surv(t, y) ~ x", with_gaps(frame, rng, "x"), family="cox").table(1)
    fit = bothways.fit("Surv(t, y) ~ x", table, family="cox", fits={"mle": None}, checks=False)
    assert fit.set_index("term").estimate["x"] == pytest.approx(1.5, abs=0.12)


def test_a_slope_is_recovered_where_no_observed_row_is_like_the_incomplete_ones(tmp_path):
    x, error = np.random.default_rng(0).standard_normal((2, 3000))
    y = x + 0.3 * error
    table = Imputer(tmp_path, "y ~ x", pd.DataFrame({"y": y, "x": np.where(y > 1, np.nan, x)})).table(1)
    assert table["x"].max() > x[y <= 1].max() + 0.5
    assert np.polyfit(table["x"], y, 1)[0] == pytest.approx(1, abs=0.04)


def test_drawn_numbers_keep_what_their_type_implies(frame, tmp_path):
    rng = np.random.default_rng(1)
    frame = frame.assign(spent=np.maximum(frame.z + rng.standard_normal(240), 0), share=rng.beta(2, 1, 240))
    frame = with_gaps(frame.assign(rating=rng.integers(1, 6, 240), v=rng.uniform(-3, 3, 240)), rng, "spent", "share")
    frame = with_gaps(frame, rng, "rating", "v")
    formula = "y ~ z * (x + k + spent + share + rating + log(v + 3))"
    table = pd.DataFrame(Imputer(tmp_path, formula, frame, subset="g >= 0 & (is.na(v) | v < 3)").table(1))
    assert table.x.min() > 0
    assert not table.x.isin(frame.x).all()
    assert table.k.isin(range(30)).all()
    assert table.spent.min() == 0
    assert (table.spent[frame.spent.isna()] == 0).mean() > 0.2
    assert table.share.between(0, 1).all()
    assert table.rating.isin(range(1, 6)).all()
    assert table.v.between(-3, 3).all()


def test_a_column_without_values_is_refused(frame, tmp_path):
    with pytest.raises(InputError, match=r"x.* is missing in every row"):
        Imputer(tmp_path, "y ~ x + z", frame.assign(x=np.nan))


@pytest.mark.parametrize(
    ("formula", "keys", "named"),
    [
        ("y ~ lag(x)", {"order_by": "t"}, "lag"),
        ("y ~ x", {"order_by": "t", "ar": 1}, "`ar`"),
        ("y ~ x", {"weights": {"column": "n", "kind": "frequency"}}, "frequency"),
    ],
)
def test_what_cannot_be_imputed_is_refused(formula, keys, named):
    with pytest.raises(ValueError, match=f"`impute` is not available with {named}"):
        Analysis(data="data", formula=formula, impute=5, **keys)


def test_drift_tells_a_trend_from_noise():
    noise = np.random.default_rng(0).normal(0, 0.05, (20, 10))
    for slope, settled in ((0, True), (0.05, False)):
        traces = noise + slope * np.arange(10)
        assert drift([Imputed("x", Spread(), tuple(trace)) for trace in traces]).settled is settled
