"""The Bayesian bootstrap against closed forms, and against plain loops of weighted fits with dummy columns."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from bothways.errors import InputError
from bothways.inference.bootstrap import absorbed_ascent
from bothways.inference.bootstrap import problem as solving
from bothways.inference.bootstrap.estimators import problem_of
from bothways.inference.bootstrap.weights import Units, Way
from support.fitting import fit, notes, rows

BY_G = {"cluster": "g"}


def panel(groups=12, times=6, seed=1):
    rng = np.random.default_rng(seed)
    g, t = np.divmod(np.arange(groups * times), times)
    z, v, u, w = rng.normal(size=(4, len(g)))
    x = z + v + rng.normal(size=groups)[g]
    y = 0.5 * x + w + rng.normal(size=groups)[g] + t / times + u + v / 2
    count = rng.poisson(np.exp(1.5 + 0.2 * x + u / 4))
    return pd.DataFrame({"y": y, "x": x, "z": z, "z2": z**2 + v, "w": w, "g": g, "t": t, "count": count})


def bootstrap(formula, data, options=None, **keys):
    return fit(formula, data, fits={"b": {"method": "bayes_bootstrap", **(options or {})}}, **keys)


def solved(formula, data, method, clusters, **keys):
    """Each row's weight in three draws, and the printed coefficients that the exact solver finds under them."""
    se = {"cluster": list(clusters)} if clusters else "classical"
    wald = fit(formula, data, fits={method: {"se": se}}, **keys).fits[method].solution
    units = Units.of(wald.model.design, clusters)
    problem, multipliers = problem_of(wald, units), units.draw(np.random.default_rng(2), 3)
    found = problem.unpack(problem.solvers[-1].solve(multipliers)).coefficients @ wald.model.to_printed.T
    return multipliers[:, units.of_rows], found


def dummies(data):
    return np.c_[pd.get_dummies(data.g), pd.get_dummies(data.t, drop_first=True)].astype(float)


def test_dirichlet_weights_give_a_mean_its_known_variance():
    """Rubin (1981): the sum of squares over n (n + 1). A row with a frequency counts as so many rows."""
    y, copies = np.array([1.0, 2, 4, 9, 20]), np.array([3.0, 1, 2, 1, 1])
    means = Way.unstratified(np.arange(5), copies).draw(np.random.default_rng(1), 200_000) @ (copies * y) / 8
    every = np.repeat(y, copies.astype(int))
    assert means.mean() == pytest.approx(every.mean(), abs=0.02)
    assert means.var() == pytest.approx(every.var() / 9, rel=0.02)


def test_the_widened_mean_has_the_sd_of_students_posterior():
    y = np.random.default_rng(1).exponential(size=20)
    found = rows(bootstrap("y ~ 1", pd.DataFrame({"y": y}), {"ess": 20_000}), "b").iloc[0]
    assert abs(found.estimate - y.mean()) < 4 * found.mcse
    assert abs(found.sd - stats.t(19, scale=stats.sem(y)).std()) < 4 * found.mcse_sd


def test_weights_in_strata_give_every_stratum_the_same_share_of_its_variance():
    """The second stratum has a fifth cluster, with no rows in use."""
    totals, strata = np.array([1.0, 4, 2, 7, -3, 5]), np.array([0, 0, 1, 1, 1, 1])
    way = Way(np.arange(6), strata, np.array([2.0, 5.0]), np.ones(6))
    design_based = 2 * np.var([1, 4], ddof=1) + 5 * np.var([2, 7, -3, 5, 0], ddof=1)
    multipliers = way.draw(np.random.default_rng(1), 200_000)
    assert multipliers.min() > 0
    assert np.var(multipliers @ totals) == pytest.approx(design_based / 3, rel=0.02)
    assert way.covariance_root(totals[:, None]).item() ** 2 == pytest.approx(design_based / 3)


@pytest.mark.parametrize("clusters", [(), ("g",), ("t",), ("g", "t")])
def test_each_draw_with_absorbed_effects_is_the_weighted_fit_with_dummies(clusters):
    data = panel()
    columns = np.c_[data.x, data.w, dummies(data)]
    for weights, found in zip(*solved("y ~ x + w | g + t", data, "ols", clusters), strict=True):
        np.testing.assert_allclose(found, sm.WLS(data.y, columns, weights).fit().params[:2], atol=1e-7)
    for weights, found in zip(*solved("count ~ x + w | g + t", data, "mle", clusters, family="poisson"), strict=True):
        wanted = sm.GLM(data["count"], columns, sm.families.Poisson(), var_weights=weights).fit()
        np.testing.assert_allclose(found, wanted.params[:2], atol=5e-5)


@pytest.mark.parametrize("joint", [True, False])
@pytest.mark.parametrize("sets", ["g", "g + t", "g + t + k"])
def test_many_draws_climb_together_to_their_weighted_maxima(monkeypatch, sets, joint):
    monkeypatch.setattr(absorbed_ascent._Joint, "is_affordable", joint)
    monkeypatch.setattr(absorbed_ascent, "maximise", None)  # no draw may be left to the fit's own search
    rng = np.random.default_rng(3)
    data = panel(12, 20).assign(k=rng.integers(0, 4, 240), y=lambda own: (own.w / 2 > rng.normal(size=240)) * 1)
    columns = np.c_[data.x, data.w, np.ones(240), pd.get_dummies(data[sets.split(" + ")].astype(str), drop_first=True)]
    family = sm.families.Binomial(sm.families.links.Probit())
    draws = solved(f"y ~ x + w | {sets}", data, "mle", ("g",), family="binomial", link="probit")
    for weights, found in zip(*draws, strict=True):
        wanted = sm.GLM(data.y, columns.astype(float), family, var_weights=weights).fit(tol=1e-12)
        np.testing.assert_allclose(found, wanted.params[:2], atol=5e-5)


@pytest.mark.parametrize("absorbed", [False, True])
def test_each_draw_with_instruments_is_weighted_two_stage_least_squares(absorbed):
    data = panel()
    controls = dummies(data) if absorbed else np.ones(len(data))
    formula = "y ~ w | g + t | x ~ z + z2" if absorbed else "y ~ w | x ~ z + z2"
    for weights, found in zip(*solved(formula, data, "2sls", ("g",)), strict=True):
        fitted = sm.WLS(data.x, np.c_[data.w, data.z, data.z2, controls], weights).fit().fittedvalues
        wanted = sm.WLS(data.y, np.c_[data.w, fitted, controls], weights).fit().params[:2]
        np.testing.assert_allclose(sorted(found[-2:]), sorted(wanted), atol=1e-7)


def test_each_draw_of_a_probit_model_is_the_weighted_maximum():
    data = panel().assign(y=lambda own: (own.y > 0.5) * 1)
    family = sm.families.Binomial(sm.families.links.Probit())
    for weights, found in zip(*solved("y ~ x", data, "mle", ("g",), family="binomial", link="probit"), strict=True):
        wanted = sm.GLM(data.y, sm.add_constant(data.x), family, var_weights=weights).fit()
        np.testing.assert_allclose(found, wanted.params, atol=1e-4)


@pytest.mark.parametrize(
    ("formula", "family", "in_r"),
    [
        ("Surv(count + 1, b) ~ x + w", "cox", [0.2022454, 0.2786026]),
        ("o ~ x + w", "ordinal", [0.7113483, 1.3526120]),
        ("k ~ x + w", "negbinomial", [2.4343795, 0.1178914, 0.1302271]),
    ],
)
def test_a_draw_is_what_coxph_polr_and_glm_nb_give_under_its_weights(formula, family, in_r):
    data = panel()
    data = data.assign(b=(data.y > 0) * 1, o=np.digitize(data.y, [-1, 1]), k=data["count"] * (1 + data.g % 3))
    np.testing.assert_allclose(solved(formula, data, "mle", ("g",), family=family)[1][0], in_r, atol=2e-5)


def test_plain_draws_match_a_loop_of_lm_wfit_in_r():
    """R had 20,000 draws of rexp(50)[chick], as here. Each row is the mean, sd and ends of one coefficient."""
    in_r = np.array([[8.7465344, 0.5146139, 7.7317259, 9.7432126], [16.219501, 10.352457, -3.765691, 37.110764]])
    data = pd.read_csv(Path(__file__).parents[2] / "examples/robust/chick_weight.csv")
    wald = fit("weight ~ Time + factor(Diet)", data, fits={"ols": {"se": {"cluster": "Chick"}}}).fits["ols"].solution
    units = Units.of(wald.model.design, ("Chick",))
    problem = problem_of(wald, units)
    moves, _ = solving.moves(problem, units, np.random.default_rng(1), 20_000)
    draws = wald.model.to_printed[1:3] @ problem.unpack(moves).coefficients.T
    found = np.c_[draws.mean(axis=1), draws.std(axis=1), np.quantile(draws, [0.025, 0.975], axis=1).T]
    errors = np.outer(in_r[:, 1], [1, 0.71, 2.67, 2.67]) * np.sqrt(2 / 20_000)
    assert (np.abs(found - in_r) < 4 * errors).all()


def test_a_shortcut_moves_the_summaries_by_far_less_than_their_monte_carlo_error():
    wald = fit("y ~ x | g + t", panel(3000, 3), fits={"ols": None}).fits["ols"].solution
    units = Units.of(wald.model.design, ("g",))
    problem, multipliers = problem_of(wald, units), units.draw(np.random.default_rng(1), 1000)
    shortcut = solving._chosen(problem, units, 10**7, solving._GREATEST_GAP)
    assert shortcut.name == "linear"
    exact, quick = problem.solvers[-1].solve(multipliers), shortcut.solve(multipliers)
    assert abs(np.mean(exact - quick)) < 0.004 * exact.std()
    assert quick.std() == pytest.approx(exact.std(), rel=0.003)


def test_few_clusters_take_no_shortcut():
    wald = fit("y ~ x | g + t", panel(), fits={"ols": None}).fits["ols"].solution
    units = Units.of(wald.model.design, ("g",))
    assert solving._chosen(problem_of(wald, units), units, 10**9, solving._GREATEST_GAP).name == "exact"


@pytest.mark.parametrize("formula", ["y ~ w + treated", "y ~ w + treated | g + t"])
def test_a_predictor_that_varies_in_one_cluster_has_no_posterior(formula):
    data = panel().assign(treated=lambda own: ((own.g == 0) & (own.t > 2)) * 1)
    hypotheses = {"lone": "treated > 0", "shared": "w > 0"}
    result = bootstrap(formula, data, {"se": BY_G, "ess": 400}, hypotheses=hypotheses, checks=True)
    found, statistics = rows(result, "b"), result.fits["b"].statistics
    assert found.loc["treated", ["estimate", "sd", "lower", "upper"]].isna().all()
    assert found.lower["w"] < 1 < found.upper["w"]
    assert "no number for treated" in notes(result, "b")
    assert statistics["probability(lone)"] is None and statistics["probability(shared)"] > 0.9
    assert not any("treated" in name for name in statistics)


def test_a_separated_term_has_no_posterior_and_the_others_keep_theirs():
    data = panel().assign(rare=lambda own: (own.t == 0) * 1, y=lambda own: (own.y > 0.5) * (own.t > 0) * 1)
    result = bootstrap("y ~ x + rare", data, {"ess": 400}, family="binomial")
    assert rows(result, "b").lower.isna().tolist() == [False, False, True]
    assert "separation" in notes(result, "b")


def test_it_is_the_default_of_designs_and_follows_the_frequentist_clusters():
    data = panel()
    result = fit("y ~ x | g", data)
    assert list(result.fits) == ["ols", "bayes_bootstrap"]
    assert result.fits["bayes_bootstrap"].bootstrap.clusters == (12,)
    result = fit("y ~ w | x ~ z", data, fits={"2sls": {"se": {"cluster": "t"}}, "bayes_bootstrap": None})
    found = result.fits["bayes_bootstrap"]
    assert found.bootstrap.clusters == (6,) and found.assumes == result.fits["2sls"].assumes
    assert found.estimates[1].estimate == pytest.approx(np.median(found.draws[1]))


def test_what_it_cannot_do_is_refused_by_name():
    with pytest.raises(InputError, match="bayes_bootstrap is not available for a mixed model"):
        bootstrap("y ~ x + (1 | g)", panel())
    with pytest.raises(InputError, match="no classical errors"):
        bootstrap("y ~ x", panel(), {"se": "classical"})
