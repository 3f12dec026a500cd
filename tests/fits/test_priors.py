import numpy as np
import pandas as pd
import pytest

from bothways import InputError
from support import cars
from support.fitting import fit, notes, rows
from support.oracles import SUMMARIES, assert_within_monte_carlo_error


def trial():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"x": rng.normal(size=40), "arm": rng.choice(["a", "b", "c"], 40)})
    signal = data.x * (1 + (data.arm == "b")) + rng.normal(size=40)
    return data.assign(y=signal, band=pd.cut(signal, [-99, -0.7, 0.7, 99], labels=False).map("lmn".__getitem__))


def prior_of(prior, formula="dist ~ speed", method="gibbs", data=None):
    data = cars() if data is None else data
    return fit(formula, data, fits={method: {"prior": prior, "ess": 100}}).fits[method].prior


def auto_covariance(data, columns):
    slopes = (2.5 * data.y.std()) ** 2 / len(columns) * np.linalg.inv(data[columns].cov())
    shift = np.eye(len(columns) + 1)
    shift[0, 1:] = -data[columns].mean()
    centred = np.zeros_like(shift)
    centred[0, 0], centred[1:, 1:] = (2.5 * data.y.std()) ** 2, slopes
    return shift @ centred @ shift.T


def test_auto_is_the_documented_prior():
    data = trial().eval("z = x**2 + 3")
    covariance = auto_covariance(data, ["x", "z"])
    auto = fit("y ~ x + z", data, fits={"ols": None, "conjugate": None, "gibbs": None})
    np.testing.assert_allclose(auto.fits["gibbs"].prior.sds, np.sqrt(np.diag(covariance)))
    variance = covariance / rows(auto, "ols", "auxiliary").loc["sigma2", "estimate"]
    stated = {"mean": [data.y.mean(), 0, 0], "variance": ((variance + variance.T) / 2).tolist(), "a": 0, "b": 0}
    by_hand = fit("y ~ x + z", data, fits={"conjugate": {"prior": stated}})
    np.testing.assert_allclose(rows(auto, "conjugate").estimate, rows(by_hand, "conjugate").estimate, rtol=1e-9)
    rss = rows(auto, "ols", "auxiliary").loc["sigma2", "estimate"] * 37
    assert [auto.fits["conjugate"].statistics[f"{name}_posterior"] for name in "ab"] == pytest.approx([37, rss])


def test_terms_that_a_mapping_omits_keep_their_marginal_auto_prior():
    data = trial().eval("z = x**2 + 3")
    covariance = auto_covariance(data, ["x", "z"])
    covariance[2], covariance[:, 2] = 0, [0, 0, 0.01]
    stated = {"mean": [data.y.mean(), 0, 1], "variance": ((covariance + covariance.T) / 2).tolist()}
    first, second = (
        fit("y ~ x + z", data, fits={"gibbs": {"prior": p}}) for p in ({"mean": 1, "sd": {"z": 0.1}}, stated)
    )
    np.testing.assert_allclose(first.fits["gibbs"].prior.sds, np.sqrt(np.diag(covariance)))
    assert_within_monte_carlo_error(
        first, {name: second[name].to_numpy() for pair in SUMMARIES.items() for name in pair}
    )


@pytest.mark.parametrize(
    "prior",
    [
        {"mean": [0, 1], "variance": 4},
        {"mean": {"Intercept": 0, "speed": 1}, "sd": 2},
        {"mean": ["0", "1e0"], "variance": [[4, 0], [0, 4]]},
        {"mean": [0, 1], "sd": {"speed": 2, "Intercept": 2}},
    ],
)
def test_every_spelling_of_a_prior_applies_to_the_printed_coefficients(prior):
    used = prior_of(prior)
    assert (used.kind, used.means, used.sds) == ("given", (0, 1), (2, 2))


@pytest.mark.parametrize(("family", "response"), [("gaussian", "y"), ("binomial", "I(y > 0)"), ("multinomial", "band")])
def test_auto_ignores_units_origins_and_baselines(family, response):
    data, label = trial(), "gibbs" if family == "gaussian" else "bayes"
    new = pd.DataFrame({"x": [-1.0, 2.0], "arm": ["b", "c"]})
    formula, keys = f"{response} ~ x * arm", {"family": family, "fits": {label: None}}
    plain = fit(formula, data, predict=new, **keys)
    baselines = {"arm": "c"} | ({"band": "n"} if family == "multinomial" else {})
    move = "x = 2015 + x / 1000"
    moved = fit(formula, data.eval(move), predict=new.eval(move), reference=baselines, **keys)
    first, second = (r.predictions.query("kind == 'mean'").sort_values(["row", "outcome"]) for r in (plain, moved))
    expected = {name: second[name].to_numpy() for pair in SUMMARIES.items() for name in pair if "sd" not in name}
    assert_within_monte_carlo_error(first, expected)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ 0 + x", "y ~ 0 + arm + x"])
def test_auto_does_not_move_strong_data(formula):
    rng = np.random.default_rng(4)
    x = 1e4 + np.arange(300.0)
    result = fit(formula, {"x": x, "arm": ["a", "b"] * 150, "y": 3 * x + rng.normal(size=300) / 10})
    least_squares = result[result["fit"] == "ols"].reset_index()
    for label in ("conjugate", "gibbs"):
        found = result[result["fit"] == label].reset_index()
        assert np.all(np.abs(found.estimate - least_squares.estimate) < 0.15 * found.sd)


def test_auto_does_not_drag_counts_in_the_millions():
    rng = np.random.default_rng(5)
    data = pd.DataFrame({"x": rng.normal(size=30), "t": rng.uniform(1, 9, 30) * 1e-3})
    data["y"] = rng.poisson(data.t * np.exp(21 + data.x / 2))
    result = fit("y ~ x + offset(log(t))", data, family="poisson")
    assert result.fits["bayes"].prior.learnt.centres[0] == pytest.approx(np.log(data.y.sum() / data.t.sum()))
    assert_within_monte_carlo_error(rows(result, "bayes"), rows(result, "mle")[list(SUMMARIES)].to_dict("list"))
    assert not notes(result, "mle")


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"mean": [0, 1, 2], "sd": 1}, "lists 3 numbers, but the model has 2 coefficients: Intercept and speed"),
        ({"sd": {"sped": 1}}, "'sped', which is not a coefficient. Did you mean 'speed'"),
        ({"variance": [[1, 2], [2, 1]]}, "positive definite"),
        ({"variance": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({"variance": [[1]]}, "square matrix of the right size"),
        ({"variance": -1}, "variance: expected positive numbers"),
        ({"variance": 1, "sd": 1}, "not both"),
        ({"mean": 1}, "needs `variance` or `sd`"),
        ({"a": 1}, "both `a` and `b`"),
        ("falt", "Did you mean 'flat'"),
    ],
)
def test_bad_priors(prior, message):
    with pytest.raises(InputError, match=message):
        prior_of(prior)
