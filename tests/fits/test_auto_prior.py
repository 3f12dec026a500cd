"""What the default prior must do, whatever the family."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from support.fitting import fit, rows


def bayesian(formula, data, label="bayes", ess=100, **keys):
    return fit(formula, data, fits={label: {"ess": ess}}, **keys)


def exposure(exposed, events=0):
    """Grouped counts: 5% of the unexposed among 2,000 have the event."""
    background = round(0.05 * (2000 - exposed))
    return pd.DataFrame({"e": [0, 1], "y": [background, events], "n": [2000 - exposed, exposed]})


@pytest.mark.parametrize("term", ["e", "factor(e)"])
def test_a_rare_level_has_the_prior_of_a_common_one(term):
    for exposed, events in [(1000, 50), (15, 0), (2, 0)]:
        result = bayesian(f"cbind(y, n - y) ~ {term}", exposure(exposed, events), family="binomial")
        assert result.fits["bayes"].prior.sds[1] == pytest.approx(5)


def test_no_events_in_fifteen_is_no_finding():
    found = rows(bayesian("cbind(y, n - y) ~ e", exposure(15), ess=4000, family="binomial"), "bayes").loc["e"]
    base, effect = np.meshgrid(np.linspace(-3.6, -2.3, 131), np.linspace(-25, 5, 3001))
    density = stats.binom.pmf(99, 1985, expit(base)) * expit(-base - effect) ** 15 * stats.norm.pdf(effect, 0, 5)
    density *= stats.norm.pdf(base + effect * 15 / 2000, np.log(99 / 1901), 2.5)
    lower, upper = np.interp([0.025, 0.975], density.sum(axis=1).cumsum() / density.sum(), effect[:, 0])
    assert upper > 0
    assert abs(found.lower - lower) < 4 * found.mcse_lower and abs(found.upper - upper) < 4 * found.mcse_upper


def test_a_rare_cell_has_the_prior_of_a_common_one():
    def sds(counts):
        data = pd.DataFrame({"a": [0, 1, 0, 1], "b": ["u", "u", "v", "v"], "n": counts}).eval("y = n // 2")
        return bayesian("cbind(y, n - y) ~ a * b", data, family="binomial").fits["bayes"].prior.sds[1:]

    # The four cells are independent with variance 2.5^2 * 4/3, and a contrast involves two of them or all four.
    assert sds([90, 90, 90, 2]) == pytest.approx(2.5 * np.sqrt(4 / 3 * np.array([2, 2, 4])))


@pytest.mark.parametrize("k", [1, 10, 100])
def test_the_linear_predictor_has_one_prior_for_any_number_of_columns(k):
    rng = np.random.default_rng(k)
    x = np.linalg.qr(np.c_[np.ones(300), rng.normal(size=(300, k + 1))])[0][:, 1:] * np.sqrt(299)
    data = pd.DataFrame(x[:, :k]).add_prefix("x").assign(y=x[:, k])
    result = bayesian("y ~ .", data, "conjugate")
    sigma = np.sqrt(299 / (299 - k))
    assert np.linalg.norm(result.fits["conjugate"].prior.sds[1:]) * sigma == pytest.approx(2.5)


@pytest.mark.parametrize("strong", ["slope", "level"])
def test_one_strong_effect_among_200_keeps_its_size(strong):
    rng = np.random.default_rng(2)
    if strong == "slope":
        data, term = pd.DataFrame(rng.normal(size=(400, 200))).add_prefix("x"), "x7"
        signal = 5 * data.x7
    else:
        data, term = pd.DataFrame({"g": [f"g{i % 200}" for i in range(400)]}), "g[g7]"
        signal = 30 * (data.g == "g7")
    result = fit("y ~ .", data.assign(y=signal + rng.normal(size=400)), fits={"ols": None, "conjugate": {"ess": 100}})
    ols, found = (rows(result, label).loc[term] for label in ("ols", "conjugate"))
    assert abs(found.estimate - ols.estimate) < 0.1 * ols.sd


def test_a_widened_prior_ignores_origins_baselines_and_the_order_of_terms():
    rng = np.random.default_rng(3)
    data = pd.DataFrame(
        {"x": rng.normal(size=90), "z": rng.normal(size=90), "g": rng.choice(list("abcd"), 90), "t": [0, 1, 1] * 30}
    )
    data["y"] = 9 * data.x**2 + 5 * data.z * data.t + rng.normal(size=90)
    plain = bayesian("y ~ x + I(x^2) + z * t + g * t", data, "conjugate", predict=data[:4])
    moved = data.eval("x = 20 + x / 3\nz = 2015 - z\nt = 2 - 7 * t")
    other = bayesian("y ~ t * g + t * z + x + I(x^2)", moved, "conjugate", predict=moved[:4], reference={"g": "c"})
    assert plain.fits["conjugate"].prior.learnt.added["x + I(x^2)"] > 2
    ends = ["lower", "upper"]
    np.testing.assert_allclose(plain.predictions[ends], other.predictions[ends], rtol=1e-7)


def test_a_slope_for_each_group_needs_no_main_effect():
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"x": rng.normal(3, 2, 60), "g": ["a"] * 55 + ["b"] * 5, "y": rng.normal(size=60)})
    prior = bayesian("y ~ g + g:x", data, "gibbs").fits["gibbs"].prior
    # Each group's slope has half the rows. The two effects get equal shares, which lifts only g's.
    assert prior.sds[2:] == pytest.approx([2.5 * data.y.std() / data.x.std() * np.sqrt(2 / 3)] * 2)


def predictors(n, k, slopes, family="gaussian", label="bayes", formula="y ~ .", **keys):
    def experiment(rng):
        data = pd.DataFrame(rng.normal(size=(n, k))).add_prefix("x")
        eta = data.to_numpy()[:, : len(slopes)] @ slopes
        responses = {
            "gaussian": lambda: eta + rng.normal(size=n),
            "binomial": lambda: rng.binomial(1, expit(eta)),
            "poisson": lambda: rng.poisson(np.exp(eta)),
            "negbinomial": lambda: rng.poisson(np.exp(eta) * rng.gamma(3, 1 / 3, n)),
            "gamma": lambda: np.exp(eta) * rng.gamma(3, 1 / 3, n),
        }
        data["y"] = responses[family]()
        model = formula
        if "|" in formula:
            model = formula.replace(".", " + ".join(data.columns[:k]))
            data["g"] = np.arange(n) % 10
            data["y"] += rng.normal(size=10)[data.g]
        if "ar" in keys:
            data["time"] = np.arange(n)
        return bayesian(model, data, label, family=family, **keys), {f"x{j}": b for j, b in enumerate(slopes)}

    return experiment


def pairs(label, truth):
    def experiment(rng):
        data = pd.DataFrame({"id": [f"s{i // 2}" for i in range(40)], "after": [0, 1] * 20})
        data["y"] = rng.normal(size=20).repeat(2) + 0.5 * data.after + rng.normal(size=40)
        return bayesian("y ~ after + id", data, label), truth

    return experiment


def rare_exposure(rng):
    data = exposure(15).assign(y=lambda frame: rng.binomial(frame.n, 0.05))
    return bayesian("cbind(y, n - y) ~ e", data, ess=1000, family="binomial"), {"e": 0.0}


SETTINGS = {
    "rare exposure": rare_exposure,
    "pairs, conjugate": pairs("conjugate", {"after": 0.5}),
    "pairs, conjugate, sigma": pairs("conjugate", {"sigma": 1.0}),
    "30 logistic slopes": predictors(100, 30, [0.7] * 5, "binomial"),
    "pairs, gibbs": pairs("gibbs", {"after": 0.5, "sigma": 1.0}),
    "30 slopes in 35 rows": predictors(35, 30, [1.0] * 3, label="conjugate"),
    "one slope among 200": predictors(300, 200, [2.0], label="conjugate"),
    "one logistic slope among 30": predictors(150, 30, [2.0], "binomial"),
    "30 Poisson slopes": predictors(100, 30, [0.4] * 5, "poisson"),
    "30 negative binomial slopes": predictors(100, 30, [0.4] * 5, "negbinomial"),
    "30 gamma slopes": predictors(100, 30, [0.7] * 5, "gamma"),
    "30 slopes and groups": predictors(100, 30, [0.7] * 5, formula="y ~ . + (1 | g)"),
    "30 slopes and ar": predictors(100, 30, [0.7] * 5, formula="y ~ . - time", ar=1, order_by="time"),
}


def coverage(setting, data_sets):
    """The share of 95% intervals that hold the truth, and its standard error."""
    rng, shares = np.random.default_rng(0), []
    for _ in range(data_sets):
        result, truth = SETTINGS[setting](rng)
        found, values = result.set_index("term").loc[list(truth)], list(truth.values())
        shares.append(np.mean((found.lower <= values) & (found.upper >= values)))
    return np.mean(shares), np.std(shares, ddof=1) / np.sqrt(data_sets)


@pytest.mark.parametrize(
    ("setting", "data_sets"), [("rare exposure", 20), ("pairs, conjugate, sigma", 20), ("30 logistic slopes", 8)]
)
def test_default_intervals_cover_in_a_few_data_sets(setting, data_sets):
    """True coverage of 95% falls below this about once in 400 runs."""
    assert coverage(setting, data_sets)[0] >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize("setting", SETTINGS)
def test_default_intervals_cover_at_least_90_percent(setting):
    share, error = coverage(setting, 300)
    print(f"{setting}: {share:.3f} ({error:.3f})")
    assert share >= 0.9


@pytest.mark.parametrize("term", ["ordered(g)", "C(g, contr.sum)", "C(g, contr.helmert)"])
def test_a_factor_has_the_same_prior_under_any_contrasts(term):
    rng = np.random.default_rng(5)
    data = pd.DataFrame({"x": rng.normal(size=60), "g": list("aaabbcdddd") * 6})
    data["y"] = data.x + 20 * (data.g == "c") + rng.normal(size=60)
    plain, other = (bayesian(f"y ~ x * {g}", data, "conjugate", predict=data[:10]) for g in ("g", term))
    np.testing.assert_allclose(plain.predictions[["lower", "upper"]], other.predictions[["lower", "upper"]], rtol=1e-8)
