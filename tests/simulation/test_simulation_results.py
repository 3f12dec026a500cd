"""Bias, error, coverage and width against closed forms, and what the report says of them."""

import re

import numpy as np
import pytest
from scipy import stats
from simulation_helpers import analysis_of, assert_within_error, example, prepared, simulated

from bothways import limits
from bothways.coverage.simulation import performance
from bothways.errors import InputError
from bothways.report.html import render_html
from bothways.report.pdf import render_pdf
from bothways.report.section import build_section
from bothways.report.simulation import undercovering
from bothways.report.view import Document
from bothways.results import Estimate
from bothways.results.simulation import Simulation
from support import cars
from support.sections import whole

SLOPE = Estimate("coefficient", "", "x", 0.0)
SQUARES = np.sum((cars().speed - cars().speed.mean()) ** 2)


def page_of(subject, simulation):
    section = build_section(subject, [], simulation)
    document = Document("t", "s", section.findings, (whole(section),))
    assert render_pdf(document).startswith(b"%PDF")
    text = re.sub(r"<[^>]*>", "", render_html(document).partition("<body")[2])
    assert not re.search(r"\b(nan|None|inf)\b", text)
    return text


def normal_results(rng, datasets, half_width=1.959964):
    return rng.standard_normal((datasets, 1)) + np.array([0, -half_width, half_width])


def test_least_squares_and_ridge_match_their_closed_forms(tmp_path):
    fits = {"ridge": {"penalty": 500, "standardize": False}, "ols": None}
    case, subject = prepared(tmp_path, "dist ~ speed", cars(), fits=fits)
    simulation = simulated(case, 200)
    assert (simulation.source, simulation.sizes) == ("ols", (50, 100, 200))
    slopes = [row for row in simulation.rows if row.term == "speed"]
    assert len(slopes) == 6
    for row in slopes:
        squares, df = SQUARES * row.n / 50, row.n - 2
        kept, sd = squares / (squares + 500 * (row.fit == "ridge")), 15.37959 / np.sqrt(squares)
        assert_within_error(row.bias, (kept - 1) * 3.932409, row.mcse_bias)
        assert_within_error(row.rmse, np.hypot((kept - 1) * 3.932409, kept * sd), row.mcse_rmse)
        if row.fit == "ridge":
            assert row.coverage is None and row.width is None
        else:
            assert_within_error(row.coverage, 0.95, row.mcse_coverage)
            width = 2 * stats.t.ppf(0.975, df) * sd * stats.chi.mean(df) / np.sqrt(df)
            assert_within_error(row.width, width, row.mcse_width)
    text = page_of(subject, simulation)
    assert "no interval&#39;s coverage falls short" in text and "In simulation" not in text and "Missing" not in text


def test_the_monte_carlo_errors_are_the_spread_of_repeated_simulations():
    rng = np.random.default_rng(1)
    rows = [performance("f", SLOPE, 9, normal_results(rng, 400, 1.3) * rng.uniform(1, 2, (400, 1))) for _ in range(800)]
    for measure in ("bias", "rmse", "coverage", "width"):
        spread = np.std([getattr(row, measure) for row in rows])
        stated = np.mean([getattr(row, f"mcse_{measure}") for row in rows])
        assert_within_error(spread / stated, 1, (2 * len(rows)) ** -0.5)


def test_the_flag_is_quiet_at_nominal_coverage_and_fires_below_it():
    rng = np.random.default_rng(1)

    def flagged(half_width):
        rows = tuple(performance("f", SLOPE, 9, normal_results(rng, 200, half_width)) for _ in range(6))
        return bool(undercovering(Simulation(200, "f", (9,), rows), 0.95))

    assert sum(flagged(1.959964) for _ in range(500)) <= stats.binom.isf(1e-4, 500, 0.01)
    assert all(flagged(1.44) for _ in range(50))  # 85%


def test_a_prior_that_pulls_reaches_the_first_page(tmp_path):
    fits = {"tight": {"method": "conjugate", "prior": {"sd": {"speed": 0.01}}, "ess": 100}, "ols": None}
    case, subject = prepared(tmp_path, "dist ~ speed", cars(), fits=fits)
    assert re.search(r"interval of the .* for \S+ covers the truth in only 0%", page_of(subject, simulated(case, 20)))


def test_data_sets_without_an_estimate_are_counted(tmp_path):
    case, subject = prepared(tmp_path, "I(dist > 40) ~ speed", cars().iloc[4::3], family="binomial", fits={"mle": None})
    simulation = simulated(case, 20)
    assert 0 < simulation.rows[0].with_estimate < 1
    assert "Missing counts the data sets" in page_of(subject, simulation)


@pytest.mark.parametrize(
    ("formula", "keys", "reason"),
    [
        ("dist ~ speed + I(2 * speed)", {}, "some columns are aliased"),
        ("I(2 * speed) ~ speed", {}, "the model fits the data exactly"),
        ("I(speed > 15) ~ speed", {"family": "binomial", "fits": {"mle": None}}, "no fit has an estimate"),
    ],
)
def test_without_a_truth_the_report_says_why(tmp_path, formula, keys, reason):
    case, subject = prepared(tmp_path, formula, cars(), **keys)
    assert f"Nothing was simulated, because {reason}" in page_of(subject, simulated(case, 20))


@pytest.mark.parametrize(
    ("formula", "keys", "message"),
    [
        ("log(y) ~ lag(log(y), 1)", {"order_by": ".row"}, "none can be a lag of the response, 'y'"),
        ("y ~ x", {"family": "poisson", "weights": {"column": "w", "kind": "precision"}}, "no distribution to draw"),
        ("y ~ x", {"fits": {"lasso": None}}, "needs a fit with intervals"),
        ("y ~ x", {"simulate": 10_001}, r"simulate.*10,?000"),
        ("y ~ x", {"simulate": True}, "simulate"),
    ],
)
def test_what_cannot_be_simulated_is_a_config_error(formula, keys, message):
    with pytest.raises(InputError, match=message):
        analysis_of(formula, **{"simulate": 100} | keys)
    assert analysis_of("y ~ lag(x, 1)", order_by=".row", simulate=100).simulate == 100


@pytest.mark.parametrize(
    ("kind", "message"), [("precision", "not numbers of trials"), ("frequency", "past the limit of 100,000")]
)
def test_what_only_the_data_show_is_an_error_too(tmp_path, kind, message):
    data, weights = cars().assign(w=limits.SIMULATED_OBSERVATIONS), {"column": "w", "kind": kind}
    case, _ = prepared(tmp_path, "I(dist > 40) ~ speed", data, family="binomial", weights=weights, fits={"mle": None})
    with pytest.raises(InputError, match=message):
        simulated(case, 20)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "data", "keys"),
    [
        ("dist ~ 1", cars(), {"fits": dict.fromkeys(["ols", "noninformative", "conjugate", "gibbs"])}),
        ("dist ~ speed", cars(), {"fits": dict.fromkeys(["lasso", "ridge", "bayes_lasso"])}),
        ("dist ~ 0 + speed", cars(), {"family": "poisson"}),
        ("dist ~ speed", cars(), {"family": "negbinomial"}),
        ("dist ~ speed", cars(), {"family": "gamma"}),
        ("cut(dist, c(0, 25, 50, Inf)) ~ speed", cars(), {"family": "multinomial"}),
        ("dist ~ speed", cars(), {"order_by": ".row", "ar": 2}),
        ("Yield ~ 1 + (1 | Batch)", example("mixed/dyestuff2"), {}),
        ("Reaction ~ Days + (Days | Subject)", example("mixed/sleepstudy"), {"fits": {"reml": None, "mle": None}}),
    ],
)
def test_every_method_refits_every_model(tmp_path, formula, data, keys):
    case, subject = prepared(tmp_path, formula, data, **keys)
    simulation = simulated(case, 10)
    largest = [row for row in simulation.rows if row.n == simulation.sizes[-1] and row.role == "coefficient"]
    assert {row.fit for row in largest} == set(case.options) and all(row.with_estimate == 1 for row in largest)
    assert "Do the intervals work?" in page_of(subject, simulation)
