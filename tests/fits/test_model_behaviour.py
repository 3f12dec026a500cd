"""Contrasts, penalties, groups and time: what each promises beyond its numbers."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bothways
from bothways import InputError
from bothways.numerics.studentized_range import range_quantile, range_tail
from support import ROOT, cars
from support.fitting import fit, notes, ols, rows, statistic
from support.oracles import SUMMARIES, assert_within_monte_carlo_error


def example(name):
    return pd.read_csv(ROOT / "examples" / f"{name}.csv")


SLEEP, LYNX, DIABETES = example("mixed/sleepstudy"), example("time_series/lynx"), example("penalised/diabetes")
FREQUENCY = {"weights": {"column": "w", "kind": "frequency"}}


def test_every_fit_estimates_a_contrast_as_it_would_the_prediction():
    fits = dict.fromkeys(["ols", "noninformative", "conjugate", "gibbs", "ridge", "lasso", "bayes_lasso"])
    result = fit(
        "dist ~ speed", cars(), contrasts={"at 20": {"Intercept": 1, "speed": 20}}, predict=[{"speed": 20}], fits=fits
    )
    columns = ["estimate", "lower", "upper"]
    np.testing.assert_allclose(
        result.query("term == 'at 20'")[columns], result.predictions.query("kind == 'mean'")[columns]
    )


def test_a_contrast_that_rests_on_an_aliased_column_has_no_number():
    contrasts = {"sum": {"speed": 1, "I(2*speed)": 2}, "one": {"speed": 1}}
    found = rows(fit("dist ~ speed + I(2 * speed)", cars(), contrasts=contrasts), "ols", "derived")
    np.testing.assert_allclose(found.estimate, [3.932409, np.nan], rtol=1e-6)


def test_ridge_is_the_conjugate_mean():
    prior = {"variance": [1e14] + [1 / 300] * 10}
    result = fit(
        "progression ~ .",
        DIABETES,
        fits={"ridge": {"penalty": 300, "standardize": False}, "conjugate": {"prior": prior}},
    )
    np.testing.assert_allclose(rows(result, "ridge").estimate, rows(result, "conjugate").estimate, rtol=1e-8)


@pytest.mark.parametrize("method", ["ridge", "lasso"])
def test_ten_folds_of_ten_rows_are_leave_one_out(method):
    data = DIABETES.head(10)
    result = fit("progression ~ bmi + ltg + map", data, fits={method: None})
    path = result.fits[method].path
    assert statistic(result, method, "penalty") == path.penalties[np.argmin(path.errors)]
    for index in (20, 45):
        options = {method: {"penalty": 0.9 * path.penalties[index]}}
        refits = (
            fit("progression ~ bmi + ltg + map", data.drop(i), predict=data.loc[[i]], fits=options) for i in range(10)
        )
        errors = data.progression - [refit.predictions.estimate[0] for refit in refits]
        assert path.errors[index] == pytest.approx(np.mean(errors**2), rel=1e-3)


def test_penalised_fits_find_a_signal_among_more_columns_than_rows():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(40, 60))).add_prefix("x").eval("y = 3 * x0 - 2 * x1")
    data["y"] += rng.normal(size=40) / 2
    result = fit("y ~ .", data, fits={"ridge": None, "lasso": None, "bayes_lasso": {"ess": 400}})
    for label, found in result.fits.items():
        assert found.status == "ok" and list(rows(result, label).estimate[1:].abs().nlargest(2).index) == ["x0", "x1"]


def test_the_lasso_gives_no_number_where_its_solution_is_not_unique():
    data = cars().eval("twin = 2 * speed\nother = dist % 7")
    result = fit("dist ~ speed + twin + other", data, predict=data.head(1), fits={"lasso": {"penalty": 10}})
    assert result.estimate.isna().tolist() == [False, True, True, False] and "speed and twin" in notes(result, "lasso")
    assert result.predictions.estimate.notna().all()


@pytest.mark.parametrize(
    ("formula", "keys"),
    [
        ("Reaction ~ Days", {"fits": {"ridge": None, "lasso": None, "hc3": {"method": "ols", "se": "hc3"}}}),
        ("Reaction ~ Days", {"fits": {"ols": {"se": {"cluster": "Subject"}}}}),
        ("Reaction ~ Days + (Days | Subject)", {"fits": {"reml": None, "mle": None}}),
        ("Reaction ~ Days", {"family": "gamma", "fits": {"mle": None, "hc3": {"method": "mle", "se": "hc3"}}}),
        ("I(Subject %% 20) ~ Days", {"family": "negbinomial", "fits": {"mle": None}}),
        ("I(Reaction > 300) ~ Days", {"family": "binomial", "fits": {"firth": None}}),
    ],
)
def test_frequency_weights_equal_the_expanded_data_in_further_methods(formula, keys):
    data = SLEEP.assign(w=np.resize([1, 3, 2, 0, 1, 2, 4], 180))
    weighted, expanded = (
        fit(formula, data, **FREQUENCY, **keys),
        fit(formula, data.loc[data.index.repeat(data.w)], **keys),
    )
    pd.testing.assert_frame_equal(weighted.estimates, expanded.estimates, rtol=1e-4, atol=1e-6)
    pd.testing.assert_frame_equal(weighted.statistics, expanded.statistics, rtol=1e-6)


def test_counts_that_are_not_overdispersed_leave_theta_empty():
    data = {"x": [0, 1] * 10, "y": [4, 6, 5, 7] * 5}
    result, poisson = (fit("y ~ x", data, family=family) for family in ("negbinomial", "poisson"))
    pd.testing.assert_frame_equal(rows(result, "mle"), rows(poisson, "mle"))
    assert np.isnan(rows(result, "mle", "auxiliary").estimate["theta"]) and "theta is infinite" in notes(result, "mle")
    assert result.fits["bayes"].status == "ok"


def test_firth_adds_half_to_each_cell_of_a_separated_table():
    result = fit(
        "cbind(yes, no) ~ x", {"x": [0, 1], "yes": [0, 7], "no": [5, 0]}, family="binomial", fits={"firth": None}
    )
    np.testing.assert_allclose(result.estimate, np.log([0.5 / 5.5, 7.5 / 0.5 / (0.5 / 5.5)]), rtol=1e-6)


def test_hc3_does_not_exist_with_a_level_of_one_row():
    result = fit("dist ~ speed + I(dist > 100)", cars(), fits={"ols": {"se": "hc3"}})
    assert rows(result, "ols").sd.isna().all() and "leverage 1" in notes(result, "ols")


def test_mixed_predictions_follow_hendersons_equations():
    new = [{"Days": 4, "Subject": 309}, {"Days": 4, "Subject": "new"}, {"Days": 4}]
    result = fit(
        "Reaction ~ Days + (1 | Subject)", SLEEP, predict=new, level=0.5, fits={"reml": None}, group_effects=True
    )
    _, sigma2, tau = rows(result, "reml", "auxiliary").estimate
    columns = np.c_[np.ones(180), SLEEP.Days, pd.get_dummies(SLEEP.Subject)].astype(float)
    inverse = np.linalg.inv(columns.T @ columns / sigma2 + np.diag([0, 0] + [tau**-2] * 18))
    solution = inverse @ columns.T @ SLEEP.Reaction / sigma2
    np.testing.assert_allclose(
        rows(result, "reml", "group")[["estimate", "sd"]].T, [solution[2:], np.diag(inverse)[2:] ** 0.5]
    )
    known, other = np.r_[1, 4, np.eye(18)[1]], np.r_[1, 4, np.zeros(18)]
    np.testing.assert_allclose(result.predictions.estimate[::2], [known @ solution, other @ solution, other @ solution])
    extras = [0, sigma2, tau**2, tau**2 + sigma2, 0, tau**2 + sigma2]
    sds = np.sqrt([row @ inverse @ row + extra for row, extra in zip([known] * 2 + [other] * 4, extras, strict=True)])
    quantiles = (result.predictions.upper - result.predictions.estimate) / sds
    # In a balanced design each variance is a sum of the two mean squares, so Satterthwaite's formula is explicit.
    between = (10 * tau**2 + sigma2) * np.array([19, 19, 1, 19]) / 180
    df = sds[2:] ** 4 / (between**2 / 17 + (sds[2:] ** 2 - between) ** 2 / 161)
    np.testing.assert_allclose(quantiles[2:], stats.t.ppf(0.75, df), rtol=1e-6)
    np.testing.assert_allclose(quantiles[:2], stats.t.ppf(0.75, 161), rtol=1e-3)
    own = (SLEEP.Reaction - columns[:, :2] @ solution[:2]).groupby(SLEEP.Subject).mean()
    np.testing.assert_allclose(result.fits["reml"].unpooled, own)


def test_a_mixed_model_ignores_units_and_origins():
    formula, new = "Reaction ~ Days + (Days | Subject)", SLEEP.iloc[[3, 99]]
    move = "Days = 2015 + Days / 365\nReaction = Reaction * 1000"
    first, second = fit(formula, SLEEP, predict=new), fit(formula, SLEEP.eval(move), predict=new.eval(move))
    numbers = [name for pair in SUMMARIES.items() for name in pair if "sd" not in name]
    scaled = second.predictions[numbers] / 1000
    np.testing.assert_allclose(first.predictions[numbers][:4], scaled[:4], rtol=1e-6)
    assert_within_monte_carlo_error(first.predictions[4:], scaled[4:].to_dict("list"))


def test_variances_that_cannot_be_told_apart_have_no_number():
    result = fit("Reaction ~ Days + (1 | Subject) + (1 | twin)", SLEEP.eval("twin = -Subject"), fits={"reml": None})
    assert rows(result, "reml", "auxiliary").estimate.isna().tolist() == [False, False, True, True]
    assert "cannot tell apart" in notes(result, "reml")


def test_a_response_that_is_constant_within_groups_has_no_estimates():
    result = fit("I(Subject %% 7) ~ Days + (1 | Subject)", SLEEP)
    assert result.estimate.isna().all() and {found.status for found in result.fits.values()} == {"not_estimable"}


@pytest.mark.parametrize(
    ("formula", "keys", "patched"),
    [
        ("Reaction ~ Days + (Days | Subject)", {"fits": {"reml": None}}, "numerics.optimise.minimize"),
        ("Reaction ~ Days", {"order_by": ".row", "ar": 1, "fits": {"mle": None}}, "numerics.optimise.minimize"),
        ("Reaction ~ Days", {"family": "gamma", "fits": {"mle": None}}, "numerics.optimise._MOST_ITERATIONS"),
        ("I(Reaction > 300) ~ Days", {"family": "binomial", "fits": {"firth": None}}, "methods.firth._MOST_ITERATIONS"),
        ("Reaction ~ Days", {"fits": {"lasso": {"penalty": 9}}}, "methods.lasso._OPTIMALITY"),
    ],
)
def test_an_optimiser_that_stops_short_reports_no_number(formula, keys, patched, monkeypatch):
    stuck = {"minimize": lambda _, start, **__: type("Result", (), {"x": start}), "_OPTIMALITY": -1.0}
    monkeypatch.setattr(f"bothways.{patched}", stuck.get(patched.rpartition(".")[2], 1))
    monkeypatch.setattr("bothways.inference.mixed_search._MOST_SCORING_STEPS", 1)
    result = fit(formula, SLEEP, **keys)
    assert result.estimate.isna().all() and [found.status for found in result.fits.values()] == ["not_converged"]


@pytest.mark.parametrize("time", ["year", "month", "quarter_end", "rounded"])
def test_a_lag_is_the_value_k_periods_earlier_and_a_gap_stays_a_gap(time):
    data = LYNX.assign(
        month=pd.date_range("1990-01-01", periods=114, freq="MS"), rounded=np.round(np.arange(114) / 12, 3)
    )
    data = data.assign(quarter_end=pd.date_range("1990-01-01", periods=114, freq="QE"))
    kept = data.drop([30, 31, 70])
    by_hand = kept.assign(
        first=kept.trapped.reindex(data.index).shift(1), second=kept.trapped.reindex(data.index).shift(2)
    )
    with pytest.warns(UserWarning, match="The series has 2 gaps"):
        shuffled = kept.sample(frac=1, random_state=1)
        found = bothways.fit("trapped ~ lag(trapped) + log(lag(trapped, 2))", shuffled, order_by=time, checks=False)
    np.testing.assert_allclose(rows(found, "ols").estimate, ols("trapped ~ first + log(second)", by_hand).estimate)


def test_forecasts_feed_back_and_carry_parameter_uncertainty():
    formula, y = "log(trapped) ~ lag(log(trapped), 1) + log(lag(trapped, 2))", np.log(LYNX.trapped.to_numpy())
    result = fit(
        formula, LYNX.head(25), order_by=".row", predict=[{}] * 4, fits={"ols": None, "noninformative": {"ess": 20000}}
    )
    rng, x = np.random.default_rng(1), np.c_[np.ones(23), y[1:24], y[:23]]
    beta, (rss,) = np.linalg.lstsq(x, y[2:25])[:2]
    sigma = np.sqrt(rss / rng.chisquare(20, 1_000_000))
    draws = beta[:, None] + np.linalg.cholesky(np.linalg.inv(x.T @ x)) @ rng.normal(size=(3, len(sigma))) * sigma
    paths, point = [y[23], y[24]], [y[23], y[24]]
    for _ in range(4):
        paths.append(draws[0] + draws[1] * paths[-1] + draws[2] * paths[-2] + sigma * rng.normal(size=len(sigma)))
        point.append(beta @ [1, point[-1], point[-2]])
    lower, upper = np.quantile(paths[2:], [0.025, 0.975], axis=1)
    frequentist, bayesian = (result.predictions.query(f"fit == '{label}' and kind == 'new'") for label in result.fits)
    assert_within_monte_carlo_error(bayesian, {"lower": lower, "upper": upper})
    np.testing.assert_allclose(frequentist.estimate, point[2:])
    np.testing.assert_allclose(frequentist.upper - frequentist.lower, upper - lower, rtol=0.08)


def test_lagged_rows_come_from_the_data_from_earlier_rows_or_from_the_user():
    data = cars().assign(t=range(50))
    new = [{"t": 10}, {"t": 50, "speed": 30}, {"t": 51}]
    found = fit("dist ~ lag(speed, 1)", data, order_by="t", predict=new, fits={"ols": None})
    given = fit(
        "dist ~ lag(speed, 1)",
        data,
        order_by=".row",
        predict=[{"lag(speed, 1)": v} for v in (11, 25, 30)],
        fits={"ols": None},
    )
    np.testing.assert_allclose(
        found.predictions.estimate[::2], found.estimate[0] + found.estimate[1] * np.array([11, 25, 30])
    )
    pd.testing.assert_frame_equal(found.predictions, given.predictions)


@pytest.mark.parametrize(
    ("formula", "data", "keys", "message"),
    [
        ("trapped ~ lag(trapped)", LYNX.replace({"year": {1830: 1829}}), {"order_by": "year"}, "the same time, 1829"),
        ("trapped ~ lag(trapped)", LYNX.replace({"year": {1830: 1830.3}}), {"order_by": "year"}, "not evenly spaced"),
        ("trapped ~ lag(trapped, 0)", LYNX, {}, "whole number k from 1"),
        (
            "trapped ~ lag(trapped)",
            LYNX,
            {"family": "poisson", "predict": [{}, {}], "order_by": ".row"},
            r"row 2 needs 'lag\(trapped, 1\)'",
        ),
        ("trapped ~ 1", LYNX.head(6), {"order_by": ".row", "ar": 2}, "needs at least 7 rows"),
        ("trapped ~ 1", LYNX, {"order_by": ".row", "ar": 1, "family": "poisson"}, "`ar` needs `family: gaussian`"),
        ("Days ~ (1 | Subject)", SLEEP, {"family": "multinomial"}, "not available with `family: multinomial`"),
        ("Reaction ~ Days + 1 | Subject", SLEEP, {}, "brackets around each group term"),
        ("Reaction ~ (1 | Subject:Days)", SLEEP, {}, "180 effects for 180 observations"),
        ("Reaction ~ (1 | Subject) + (Days | Subject)", SLEEP, {}, "are collinear"),
        ("Reaction ~ (1 | Subject)", SLEEP, {"fits": {"ols": None}}, "a mixed model has no method 'ols'"),
        ("Reaction ~ (1 | Subject)", SLEEP, {"fits": {"mle": {"se": "hc3"}}}, "a mixed model, mle cannot honour `se`"),
        ("Reaction ~ Days", SLEEP, {"fits": {"ols": {"se": {"cluster": "subject"}}}}, "Did you mean 'Subject'"),
        ("Reaction ~ Days", SLEEP, {"contrasts": {"c": {"Day": 1}}}, "contrasts.c: .* Did you mean 'Days'"),
        ("Reaction ~ Days", SLEEP, {"link": "probit"}, "does not apply"),
        ("Reaction ~ 1", SLEEP, {"fits": {"ridge": None}}, "no slopes to penalise"),
        ("Days ~ Reaction", SLEEP, {"family": "gamma"}, "0 in row 1, but a gamma response must be positive"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, data, keys, message):
    with pytest.raises(InputError, match=message):
        fit(formula, data, **keys)


@pytest.mark.parametrize(("means", "df"), [(3, 1), (3, 4.6), (12, 30), (5, 5000), (4, np.inf)])
def test_the_studentized_range_matches_scipy(means, df):
    quantile = range_quantile(0.95, means, df)
    for q in (0.5, quantile, 1.5 * quantile):
        assert range_tail(q, means, df) == pytest.approx(stats.studentized_range.sf(q, means, df), rel=1e-6)
    assert range_tail(quantile, means, df) == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("formula", "keys"), [("Reaction ~ x + (1 | Subject)", {}), ("Reaction ~ x", {"order_by": ".row", "ar": 1})]
)
def test_a_stated_prior_on_a_column_far_from_zero(formula, keys):
    """The intercept's prior then pins the slope at the mean response over the column's origin."""
    options = {"prior": {"sd": 100}, "ess": 400}
    result = fit(formula, SLEEP.eval("x = Days + 1e12"), fits={"bayes": options}, **keys)
    assert result.fits["bayes"].status == "ok"
    assert_within_monte_carlo_error(rows(result, "bayes").iloc[:1], {"estimate": [0], "sd": [100]})


def test_the_bayesian_lasso_on_a_nearly_exact_fit():
    data = cars().eval("y = 2 * speed + dist * 1e-10")
    found, plain = (rows(fit("y ~ speed", data, fits={label: None}), label) for label in ("bayes_lasso", "ols"))
    assert np.all(np.abs(found.estimate - plain.estimate) < 0.1 * plain.sd)


def test_a_numerical_breakdown_is_a_failure_to_converge(monkeypatch):
    monkeypatch.setattr("bothways.numerics.gaussian_block._cholesky", lambda matrices: matrices * np.nan)
    result = fit("dist ~ speed", cars(), fits={"bayes_lasso": None})
    assert result.fits["bayes_lasso"].status == "not_converged" and result.estimate.isna().all()
