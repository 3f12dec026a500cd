"""The effects that answer a question, against marginaleffects and emmeans."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from bothways.config.loading import validate_config
from bothways.design.build import build_design
from bothways.effects import quantities
from bothways.errors import InputError
from bothways.methods import run_fit
from support import ROOT, cars
from support.fitting import fit, rows
from support.oracles import ALLOWED_ERRORS, frozen

ENDS = ("estimate", "lower", "upper")


def example(name):
    return pd.read_csv(ROOT / "examples" / f"{name}.csv")


def breaks():
    return example("anova/warpbreaks").drop([0, 1, 2, 3, 29])


def claims():
    data = example("glm/insurance")
    return data.assign(urban=data.District == 4, young=data.Age == "<25")


MODELS = {
    "logistic": ("low ~ smoke * race + smoke * lwt + ht", lambda: example("cohort/births"), "mle", "binomial"),
    "factorial": ("breaks ~ wool * tension", breaks, "ols", "gaussian"),
    "logarithm": ("log10(breaks) ~ wool * tension", breaks, "ols", "gaussian"),
    "overdispersed": ("breaks ~ wool * tension", breaks, "mle", "poisson"),
    "exposure": ("Claims ~ urban * young + Group + offset(log(Holders))", claims, "mle", "poisson"),
    "quadratic": ("Volume ~ Girth + I(Girth^2) + log(Height)", lambda: example("glm/trees"), "ols", "gaussian"),
    "mixed": (
        "yield ~ variety * factor(nitrogen) + (1 | block / variety)",
        lambda: example("factorial/oats"),
        "reml",
        "gaussian",
    ),
}


def single(formula, data, label="ols", options=None, **keys):
    return fit(formula, data, checks=True, fits={label: options}, **keys).fits[label]


@cache
def fitted(name):
    formula, data, label, family = MODELS[name]
    return single(formula, data(), label, family=family)


def answers(found):
    return {answer.column: answer for answer in found.explanation.effects.answers}


def numbers(found, terms):
    by_term = {e.term: e for e in found.estimates}
    return {end: [getattr(by_term[term], end) for term in terms] for end in ENDS}


@pytest.mark.parametrize(
    ("name", "column", "scale", "expected"),
    [
        pytest.param(name, column, scale, expected, id=f"{name}-{column}-{scale}")
        for source in ("effects", "means")
        for name, case in frozen(source).items()
        for column, scales in case.items()
        for scale, expected in scales.items()
    ],
)
def test_as_in_r(name, column, scale, expected):
    answer = answers(fitted(name))[column]
    if scale == "means":
        terms = [mean.term for mean in answer.means]
    elif scale == "doubling":
        terms = [comparison.difference for comparison in answer.doubling]
    else:
        terms = [term for comparison in answer.comparisons if (term := getattr(comparison, scale))]
    found = numbers(fitted(name), terms)
    width = np.subtract(expected["upper"], expected["lower"])
    for end in ENDS:
        np.testing.assert_allclose(found[end] / width, expected[end] / width, rtol=0, atol=1e-5, err_msg=end)


def test_an_effect_that_is_a_coefficient_adds_no_row_for_it():
    found = answers(fitted("logistic"))
    assert list(found) == ["smoke", "race", "lwt", "ht"]
    assert [answer.is_coefficient for answer in found.values()] == [False, False, False, True]
    (comparison,) = found["ht"].comparisons
    assert (comparison.link, comparison.ratio) == ("ht[Yes]", "odds_ratio(ht[Yes])")
    keys = [e.key for e in fitted("logistic").estimates]
    assert len(keys) == len(set(keys))


def test_curves_by_level_are_the_fitted_means():
    data = example("cohort/births")
    result = fit("low ~ smoke * lwt", data, checks=True, family="binomial", fits={"mle": None})
    a, b, c, d = rows(result, "mle").estimate
    curves = answers(result.fits["mle"])["smoke"].curves
    assert [curve.within for curve in curves] == [(("smoke", "No"),), (("smoke", "Yes"),)]
    for smokes, curve in enumerate(curves):
        np.testing.assert_allclose(curve.estimate, expit(a + b * smokes + (c + d * smokes) * np.array(curve.grid)))


def test_a_rescaled_number_is_no_curve_and_a_cut_one_is_compared_by_its_bands():
    assert answers(single("dist ~ scale(speed)", cars()))["speed"].is_coefficient
    data = cars()
    found = single("dist ~ I(speed > 22)", data)
    (comparison,) = answers(found)["speed"].comparisons
    assert (comparison.level, comparison.baseline) == ("23 to 25", "4 to 22")
    gap = data.dist[data.speed > 22].mean() - data.dist[data.speed <= 22].mean()
    assert numbers(found, [comparison.difference])["estimate"] == pytest.approx([gap])


def test_the_standardised_slope_of_one_predictor_is_the_correlation():
    found = numbers(single("dist ~ speed", cars()), ["standardised(speed)"])
    assert found["estimate"] == pytest.approx([cars().corr().dist.speed])


def test_the_probability_of_a_direction_under_a_flat_prior_is_a_tail_of_t():
    result = fit("breaks ~ wool * tension", breaks(), checks=True, fits={"ols": None, "noninformative": None})
    classical, posterior = rows(result, "ols", "derived"), result.fits["noninformative"]
    comparisons = posterior.explanation.effects.comparisons
    assert len(comparisons) == 10
    for comparison in comparisons:
        row = classical.loc[comparison.difference]
        error = posterior.statistic_errors[comparison.direction]
        expected = stats.t.cdf(row.estimate / row.sd, len(breaks()) - 6)
        assert 0 < error < 0.01
        assert abs(posterior.statistics[comparison.direction] - expected) < ALLOWED_ERRORS * error


def test_only_a_doubted_fit_without_a_robust_one_beside_it_is_corrected():
    corrections = {
        name: fitted(name).explanation.effects.correction for name in ("overdispersed", "factorial", "logistic")
    }
    assert corrections == {"overdispersed": "dispersion", "factorial": "hc3", "logistic": ""}
    fits = {"mle": None, "robust": {"method": "mle", "se": "hc3"}}
    result = fit("breaks ~ wool * tension", breaks(), checks=True, family="poisson", fits=fits)
    assert not result.term.str.startswith("corrected").any()


def test_a_focus_is_past_every_cap_or_refused():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(90, 15))).add_prefix("x").assign(g=np.arange(90) % 30)
    formula = "x0 ~ " + " + ".join(data.columns[1:15])
    assert len(answers(single(formula, data))) == 12
    assert list(answers(single(formula, data, focus=["x14", "x2"]))) == ["x14", "x2"]
    with pytest.raises(InputError, match="over 20 levels"):
        single("x0 ~ factor(g)", data, focus="g")
    with pytest.raises(InputError, match="offset"):
        single("x0 ~ x1 + offset(x1)", data, focus="x1")


def test_effects_within_a_rare_level_of_many_rows_follow_the_draws():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"t": np.arange(4000) % 2, "g": np.where(np.arange(4000) < 3980, "a", "b")})
    data["y"] = rng.random(4000) < 0.3 + 0.3 * data.t
    found = single("y ~ t * g", data, "bayes", {"ess": 400}, family="binomial", focus="t")
    a, b, c, d = found.draws.reshape(4, -1)
    gain = expit(a + b + c + d) - expit(a + c)
    expected = [gain.mean(), *np.quantile(gain, [0.025, 0.975])]
    np.testing.assert_allclose(np.ravel([*numbers(found, ["effect(t: 1 vs 0 | g = b)"]).values()]), expected, atol=1e-8)


def test_a_contrast_keeps_a_name_that_an_effect_would_take():
    found = single("dist ~ speed + I(speed^2)", cars(), contrasts={"effect(speed)": {"Intercept": 1}})
    plain = single("dist ~ speed + I(speed^2)", cars())
    term = answers(found)["speed"].comparisons[0].difference
    assert numbers(found, [term]) == numbers(plain, ["effect(speed)"])
    assert numbers(found, ["effect(speed)"]) == numbers(plain, ["Intercept"])


@pytest.mark.parametrize("name", ["logistic", "logarithm", "exposure"])
def test_each_row_is_also_a_quantity(name, tmp_path):
    formula, data, label, family = MODELS[name]
    data().to_csv(tmp_path / "data.csv", index=False)
    analysis = {"data": "data.csv", "formula": formula, "family": family, "fits": {label: None}}
    analysis = validate_config({"analyses": {"a": analysis}}).analyses["a"]
    design = build_design(analysis, tmp_path, tmp_path / "design.bin")
    solution = run_fit(design, "a", label, analysis.fits[label], 0.95, 1).solution
    published = {e.key: e for e in fitted(name).estimates}
    for key, (quantity, place) in quantities(solution.model).items():
        assert quantity.at(solution.parameters)[place, 0] == pytest.approx(published[key].estimate), key
        assert solution.summarise(quantity)["lower"][place] == pytest.approx(published[key].lower), key
