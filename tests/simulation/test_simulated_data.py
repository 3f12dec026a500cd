"""The simulated responses have the fitted model's distribution, which is worked out here from the printed numbers."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import toeplitz
from scipy.special import expit, ndtr, softmax
from simulation_helpers import assert_within_error, example, prepared
from statsmodels.tsa.arima_process import arma_acovf

from bothways.coverage.simulation import Responses, refit_batch, repeated, set_response
from bothways.methods import run_fit
from support import cars

DRAWS = 4000
CARS = cars().assign(
    w=np.arange(50) % 3 + 1,
    g=np.arange(50) // 5,
    size=pd.cut(cars().dist, [0, 25, 50, 200], labels=list("abc")).astype(str),
)
X = np.c_[np.ones(50), CARS.speed]


def drawn(folder, formula, data, label, copies=1, **keys):
    """The printed estimates, and the responses (draw, row)."""
    case, _ = prepared(folder, formula, data, fits={label: None}, **keys)
    responses, rng = Responses(case, case.fits[0], copies), np.random.default_rng(1)
    printed = {e.label: e.estimate for e in case.fits[0].estimates}
    return printed, np.array([responses.draw(rng) for _ in range(DRAWS)])


def assert_means(values, expected):
    assert_within_error(values.mean(axis=0), expected, values.std(axis=0) / np.sqrt(DRAWS))


@pytest.mark.parametrize(
    ("formula", "label", "keys", "moments"),
    [
        ("dist ~ speed", "conjugate", {}, lambda eta, p: (eta, p["sigma"] ** 2)),
        (
            "dist ~ speed + offset(w)",
            "ols",
            {"weights": {"column": "w", "kind": "precision"}},
            lambda eta, p: (eta + CARS.w, p["sigma"] ** 2 / CARS.w),
        ),
        ("dist ~ speed + offset(log(w))", "mle", {"family": "poisson"}, lambda eta, p: (np.exp(eta) * CARS.w,) * 2),
        (
            "dist ~ speed",
            "mle",
            {"family": "negbinomial"},
            lambda eta, p: (np.exp(eta), np.exp(eta) + np.exp(2 * eta) / p["theta"]),
        ),
        ("dist ~ speed", "mle", {"family": "gamma"}, lambda eta, p: (np.exp(eta), np.exp(2 * eta) / p["shape"])),
        (
            "cbind(dist, 10 * w) ~ speed",
            "mle",
            {"family": "binomial", "link": "probit"},
            lambda eta, p: (ndtr(eta), ndtr(eta) * ndtr(-eta) / (CARS.dist + 10 * CARS.w)),
        ),
        (
            "I(dist > 40) ~ speed",
            "firth",
            {"family": "binomial"},
            lambda eta, p: (expit(eta), expit(eta) * expit(-eta)),
        ),
    ],
)
def test_mean_and_variance_of_each_family(tmp_path, formula, label, keys, moments):
    printed, y = drawn(tmp_path, formula, CARS, label, **keys)
    mean, variance = map(np.asarray, moments(X @ [printed["Intercept"], printed["speed"]], printed))
    scores = (y - mean) / np.sqrt(variance)
    assert_means(scores @ X, 0)
    assert_means((scores**2 - 1) @ X, 0)


def test_classes(tmp_path):
    printed, y = drawn(tmp_path, "size ~ speed", CARS, "mle", family="multinomial")
    chances = softmax(X @ np.c_[[0, 0], *([printed[f"{c}: Intercept"], printed[f"{c}: speed"]] for c in "bc")], axis=1)
    for index in range(3):
        assert_means((y == index) @ X, chances[:, index] @ X)


def test_autoregressive_errors_are_stationary_from_the_first_row(tmp_path):
    data = example("time_series/lake_huron").iloc[:30, -1:].set_axis(["y"], axis=1)
    printed, y = drawn(tmp_path, "y ~ 1", data, "mle", order_by=".row", ar=2)
    errors = (y - printed["Intercept"])[:, :4]
    expected = toeplitz(arma_acovf([1, -printed["ar1"], -printed["ar2"]], [1], 4, printed["sigma2"]))
    assert_means(errors[:, :, None] * errors[:, None], expected)


def test_group_effects_are_new_for_each_group_and_each_copy(tmp_path):
    data = example("mixed/sleepstudy")
    printed, y = drawn(tmp_path, "Reaction ~ Days + (Days | Subject)", data, "reml", copies=2)
    rows = np.array([0, 9, 19, 189])  # days 0 and 9 of one subject, day 9 of another, day 9 of the first one's copy
    z = np.c_[np.ones(4), [0, 9, 9, 9]]
    sds = np.diag([printed["sd(Intercept|Subject)"], printed["sd(Days|Subject)"]])
    between = z @ sds @ toeplitz([1, printed["cor(Intercept,Days|Subject)"]]) @ sds @ z.T
    same_group = np.equal.outer(*[[0, 0, 1, 2]] * 2)
    errors = y[:, rows] - z @ [printed["Intercept"], printed["Days"]]
    assert_means(errors[:, :, None] * errors[:, None], between * same_group + printed["sigma2"] * np.eye(4))


@pytest.mark.parametrize(
    ("formula", "keys"),
    [
        ("dist ~ speed + I(speed^2) + size", {"fits": {"ols": {"se": {"cluster": "g"}}}}),
        ("dist ~ speed + (1 | g) + (1 | w)", {"fits": {"reml": None}}),
        (
            "cbind(dist, speed) ~ speed",
            {"family": "binomial", "fits": {"mle": None}, "weights": {"column": "w", "kind": "frequency"}},
        ),
    ],
)
def test_a_repeated_design_is_that_of_the_repeated_file(tmp_path, formula, keys):
    case, _ = prepared(tmp_path, formula, CARS, **keys)
    copy = CARS.assign(g=CARS.g + 100, w=CARS.w + 10 * ("weights" not in keys))
    (expected,) = prepared(tmp_path, formula, pd.concat([CARS, copy]), **keys)[0].fits
    design = repeated(case.design, 2)
    set_response(design, design.store.read("y"))
    found = run_fit(design, "a", expected.label, case.options[expected.label], 0.95, 1)
    for ours, theirs in zip(found.estimates[:2], expected.estimates[:2], strict=True):
        assert (ours.estimate, ours.lower) == pytest.approx((theirs.estimate, theirs.lower), rel=1e-5)


def test_frequency_weights_equal_the_expanded_data(tmp_path):
    counted, _ = prepared(
        tmp_path, "dist ~ speed", CARS, fits={"ols": None}, weights={"column": "w", "kind": "frequency"}
    )
    expanded, _ = prepared(tmp_path, "dist ~ speed", CARS.loc[CARS.index.repeat(CARS.w)], fits={"ols": None})
    assert refit_batch(counted, range(3)) == pytest.approx(refit_batch(expanded, range(3)), rel=1e-9)


def test_a_far_origin_changes_no_slope(tmp_path):
    near, far = (
        refit_batch(prepared(tmp_path, f"dist ~ I(speed + {origin})", CARS, fits={"ols": None})[0], range(3))
        for origin in (0, 1e14)
    )
    assert far[..., 1:, :] == pytest.approx(near[..., 1:, :], rel=1e-6)


def test_a_data_set_does_not_depend_on_its_batch(tmp_path):
    case, _ = prepared(tmp_path, "dist ~ speed", CARS, fits={"ols": None, "gibbs": {"ess": 100}})
    whole = refit_batch(case, range(3))
    assert whole[2:].tobytes() == refit_batch(case, range(2, 3)).tobytes()
    assert len(np.unique(whole[:, :, 0, 1, 0])) == 9


@pytest.mark.parametrize(("family", "label"), [("gaussian", "conjugate"), ("poisson", "mle")])
def test_a_fit_remembers_nothing_of_an_earlier_response(tmp_path, family, label):
    case, _ = prepared(tmp_path, "dist ~ speed", CARS, family=family, fits={label: None})

    def last_fit(*responses):
        design = repeated(case.design, 1)
        for y in responses:
            set_response(design, y)
            fit = run_fit(design, "a", label, case.options[label], 0.95, 1)
        return fit.estimates

    y = CARS.dist.to_numpy(float)
    assert last_fit(y, 3 * y[::-1]) == last_fit(3 * y[::-1])
