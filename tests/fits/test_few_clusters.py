"""Intervals and tests where few clusters carry an estimate: against clubSandwich, dense algebra and simulation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from bothways.coverage.simulation import set_response
from bothways.methods import run_fit
from bothways.reading.store import Store
from support.fitting import fit, rows
from support.oracles import REFERENCE, frozen

CLUB = frozen("conventions")
GRUNFELD = pd.read_csv(REFERENCE / "data" / "grunfeld.csv")
MODELS = {
    "linear": ("y ~ between + within + treated", "gaussian", "ols"),
    "absorbed": ("y ~ within + trend + treated:late | g + period", "gaussian", "ols"),
    "logistic": ("y ~ between + within + treated", "binomial", "mle"),
}


def clustered(formula, data, cluster="g", family="gaussian", method="ols", intervals="adjusted", **keys):
    se = {"cluster": cluster, "intervals": intervals}
    return fit(formula, data, family=family, fits={"it": {"method": method, "se": se}}, **keys)


def panel(rng, clusters, balanced):
    """A sixth of the clusters, or two, are treated."""
    sizes = np.full(clusters, 5) if balanced else rng.permutation(np.geomspace(1, 15, clusters).round().astype(int))
    g = np.repeat(np.arange(clusters), 4 * sizes)
    period = np.arange(len(g)) % 4
    predictors = {
        "between": rng.normal(size=clusters)[g],
        "within": rng.normal(size=len(g)),
        "trend": rng.normal(size=clusters)[g] * period,
        "treated": g < max(clusters // 6, 2),
        "late": period > 1,
    }
    return pd.DataFrame({"y": response(rng, g, period), "g": g, "period": period, **predictors}).astype(float)


def response(rng, g, period, family="gaussian"):
    """No predictor has an effect. Each cluster has a level and a trend of its own."""
    level, trend = rng.normal(size=(2, g.max() + 1))[:, g]
    signal = 0.5 * level + 0.15 * trend * (period - 1.5)
    if family == "binomial":
        return 1.0 * (rng.random(len(g)) < special.expit(1.6 * signal))
    return signal + rng.normal(size=len(g))


def clustering_of(result):
    wald = result.fits["it"].solution
    return wald.robust.few_clusters.ways[0], wald.model.to_printed


@pytest.mark.parametrize(("name", "more"), [("pooled", ""), ("with_effects", "+ factor(firm) + factor(year)")])
def test_degrees_of_freedom_without_a_random_effect_are_club_sandwich_s(name, more):
    way, printed = clustering_of(clustered(f"inv ~ value + capital {more}", GRUNFELD, "firm"))
    way = replace(way, sums=0 * way.sums, all_sums=0 * way.all_sums)
    assert [way.moments(printed[[row]])[1] for row in (1, 2)] == pytest.approx(CLUB[name]["each"], rel=1e-8)
    assert way.moments(printed[1:3])[1] - 1 == pytest.approx(CLUB[name]["joint"], rel=1e-8)


def test_many_functions_at_once_have_the_references_of_each_alone():
    rng = np.random.default_rng(2)
    result = clustered("y ~ between + within + treated", panel(rng, 9, balanced=False), ["g", "period"])
    few = result.fits["it"].solution.robust.few_clusters
    functions = rng.normal(size=(70, 4))
    functions[3], functions[66, 1] = 0.0, np.nan
    found = few.references(functions)
    assert len(set(found)) > 35 and found[3] == found[66] == (1.0, few.df)
    np.testing.assert_allclose(found, [few.reference(row[None]) for row in functions], rtol=1e-10)


def test_interval_follows_from_the_dense_quadratic_form():
    data = panel(np.random.default_rng(1), 8, balanced=False)
    found = rows(clustered("y ~ between + within", data), "it").loc["between"]
    x, member = np.c_[np.ones(len(data)), data.between, data.within], np.eye(8)[data.g.astype(int)]
    n, sizes = len(x), member.sum(axis=0)
    annihilator = np.eye(n) - x @ np.linalg.pinv(x)
    residuals = annihilator @ data.y
    between = np.sum((residuals @ member) ** 2 / sizes)
    within = (residuals @ residuals - between) / (n - 8)
    errors = np.eye(n) + (between / within - 7) / (n - sizes @ sizes / n) * member @ member.T
    assert errors[0, 1] > 0
    influence = np.linalg.pinv(x)[1]
    scores = annihilator @ (member * influence[:, None])
    form = scores.T @ errors @ scores
    bias = 8 / 7 * (n - 1) / (n - 3) * np.trace(form) / (influence @ errors @ influence)
    t = stats.t(np.trace(form) ** 2 / np.sum(form**2), scale=found["sd"] / np.sqrt(bias))
    assert found["upper"] - found["estimate"] == pytest.approx(t.ppf(0.975))
    assert found["p_value"] == pytest.approx(2 * t.sf(abs(found["estimate"])))


def test_absorbed_effects_give_the_intervals_of_written_ones():
    absorbed = rows(clustered("inv ~ value + capital | firm + year", GRUNFELD, "firm"), "it")
    written = rows(clustered("inv ~ value + capital + factor(firm) + factor(year)", GRUNFELD, "firm"), "it")
    np.testing.assert_allclose(absorbed["upper"], written["upper"][absorbed.index], rtol=1e-6)


def test_every_test_of_one_difference_agrees_and_the_standard_error_stays():
    data = panel(np.random.default_rng(2), 8, balanced=False).assign(arm=lambda own: np.where(own.treated, "b", "a"))
    keys = {"hypotheses": {"none": "arm[b] = 0"}}
    result = clustered("y ~ arm + within", data, **keys)
    ours = rows(result, "it").loc["arm[b]"]
    conventional = rows(clustered("y ~ arm + within", data, intervals="conventional"), "it").loc["arm[b]"]
    assert ours["sd"] == conventional["sd"] and ours["p_value"] > conventional["p_value"]
    p_values = [
        result.fits["it"].statistics["p_value(none)"],
        result.anova.query("term == 'arm'")["p_value"].iloc[0],
        rows(result, "it", "derived").filter(like=" - ", axis=0)["p_value"].iloc[0],
    ]
    assert p_values == pytest.approx([ours["p_value"]] * 3)


@pytest.mark.parametrize("intervals", ["adjusted", "conventional"])
def test_a_hypothesis_too_large_for_the_clusters_has_no_test(intervals):
    tests = clustered("inv ~ value + factor(year)", GRUNFELD, "firm", intervals=intervals).anova.query("type == 2")
    assert tests["p_value"].isna().tolist() == [False, True]


def test_a_new_observation_is_no_surer_than_its_mean():
    result = clustered("inv ~ value + capital", GRUNFELD, "firm", predict={"value": [20_000], "capital": [9_000]})
    widths = {row.kind: row.upper - row.lower for row in result.fits["it"].predictions}
    assert widths["new"] > widths["mean"]


def test_frequencies_give_what_repeated_rows_do():
    data = panel(np.random.default_rng(3), 6, balanced=False).assign(count=lambda own: 1 + own.period)
    weighted = clustered("y ~ between + within", data, weights={"column": "count", "kind": "frequency"})
    repeated = clustered("y ~ between + within", data.loc[data.index.repeat(data["count"])])
    np.testing.assert_allclose(rows(weighted, "it")["upper"], rows(repeated, "it")["upper"])


def test_two_treated_clusters_are_found_among_thousands():
    rng, g = np.random.default_rng(4), np.arange(20_000) // 4
    data = pd.DataFrame({"y": rng.normal(size=len(g)), "x": rng.normal(size=len(g)), "treated": 1.0 * (g < 2), "g": g})
    found = rows(clustered("y ~ x + treated", data), "it")
    multiples = (found["upper"] - found["estimate"]) / found["sd"]
    assert multiples["x"] == pytest.approx(stats.t.ppf(0.975, 4999))
    # The variance of a mean of two, from their own residuals, is half the truth and has one degree of freedom.
    assert multiples["treated"] == pytest.approx(np.sqrt(2) * stats.t.ppf(0.975, 1), rel=0.02)


def simulated_fits(model, clusters, balanced, datasets):
    """The predictors are drawn afresh for every 50 responses."""
    formula, family, method = MODELS[model]
    rng = np.random.default_rng([clusters, balanced])
    for _ in range(datasets // 50):
        data = panel(rng, clusters, balanced)
        subject = clustered(formula, data.assign(y=1.0 * (data.y > 0)), family=family, method=method)._subject
        design = replace(subject.design, store=Store())
        for name in subject.design.store.slots.keys() - {"curve.x"}:
            design.store.write(name, subject.design.store.read(name))
        for _ in range(50):
            y = response(rng, data.g.to_numpy(int), data.period.to_numpy(), family)
            if design.absorbed:
                design.store.write(f"within{len(design.names)}", design.projection().residuals(y[:, None])[:, 0])
            set_response(design, y)
            yield run_fit(design, "", "it", subject.analysis.fits["it"], 0.95, 0, frugal=True)


def coverage(model, clusters, balanced, datasets):
    """Of each slope's default and conventional interval, and the share of joint tests of the first two that reject."""
    covered, rejected, reach = [], [], stats.t.ppf(0.975, clusters - 1)
    for result in simulated_fits(model, clusters, balanced, datasets):
        slopes = [row for row in result.estimates if row.role == "coefficient" and row.term != "Intercept"]
        if all(row.sd for row in slopes):
            covered.append([(row.lower < 0 < row.upper, abs(row.estimate) < reach * row.sd) for row in slopes])
            both = result.solution.model.to_printed[-3:-1]
            test = result.solution.test(both, both @ result.solution.centre)
            rejected.append(test is not None and test.p_value < 0.05)
    return np.mean(covered, axis=0).T, np.mean(rejected)


@pytest.mark.slow
@pytest.mark.parametrize("balanced", [True, False])
@pytest.mark.parametrize("clusters", [6, 12, 50])
@pytest.mark.parametrize("model", MODELS)
def test_default_intervals_cover(model, clusters, balanced):
    (default, _), rejected = coverage(model, clusters, balanced, 1000)
    assert default.min() > 0.91 and rejected < 0.09
