"""The shortcuts of a wide likelihood change neither the function nor what is sampled from it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from bothways import threads
from bothways.config.loading import validate_config
from bothways.design.build import build_design
from bothways.inference import anova
from bothways.inference.term_hypotheses import new_directions
from bothways.model.columns import SparseColumns
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.reading.formats import from_frame
from support.fitting import fit, notes, rows


def levels(family, count=70, size=12):
    rng = np.random.default_rng(8)
    g = rng.permutation(count * size) % count
    x = rng.normal(size=len(g))
    counts = rng.negative_binomial(4, 4 / (4 + np.exp(1 + x / 3)))
    classes = np.digitize(x + rng.logistic(size=len(g)), [-1, 1])
    y = {"binomial": classes == 1, "multinomial": classes, "ordinal": classes, "gamma": counts + 0.5}.get(
        family, counts
    )
    return pd.DataFrame({"y": 1 * y, "x": x, "g": [f"L{level:02}" for level in g], "w": rng.integers(1, 3, len(g))})


def slopes(count, columns, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, columns)) + 0.5 * rng.normal(size=(count, 1))
    y = rng.random(count) < expit(x @ rng.normal(size=columns) / np.sqrt(columns))
    return pd.DataFrame(x).add_prefix("x").assign(y=1 * y)


@pytest.mark.parametrize(
    "family", ["binomial", "poisson", "negbinomial", "gamma", "multinomial", "ordinal", "zero_inflated_poisson"]
)
def test_sparse_columns_give_the_dense_likelihood(family, tmp_path):
    keys = {"family": family, "weights": {"column": "w", "kind": "frequency"}}
    config = validate_config({"analyses": {"a": {"data": "data", "formula": "y ~ x + g", **keys}}})
    analysis = config.analyses["a"]
    design = build_design(analysis, tmp_path, tmp_path / "design.bin", data=from_frame(levels(family), analysis))
    quick = Likelihood.of(Model(design)).freed()
    rng = np.random.default_rng(1)
    part = quick.restricted(rng.random(len(quick.z)) < 0.8, np.linalg.qr(rng.normal(size=(71, 68)))[0])
    for own in (quick, part):
        dense = replace(own, z=own.z.copy())
        assert isinstance(own.columns, SparseColumns) and not isinstance(dense.columns, SparseColumns)
        points = own.start() + rng.normal(size=(20, own.dimension)) / 50
        np.testing.assert_allclose(own.log_density(points), dense.log_density(points), rtol=1e-12)
        np.testing.assert_allclose(own.gradient(points), dense.gradient(points), atol=1e-9)
        np.testing.assert_allclose(own.information(points[0]), dense.information(points[0]), atol=1e-7)
        rough = own.in_single_precision().gradient(points.astype("f4"))
        np.testing.assert_allclose(rough, dense.gradient(points), atol=0.05)


@pytest.mark.parametrize(("empty", "scale"), [("L00", 1), ("L41", 10**6)])
def test_a_level_without_events_is_found_among_many(empty, scale):
    data = levels("poisson").assign(y=lambda d: (d.y + 1) * scale * (d.g != empty))
    found = fit("y ~ x + g", data, family="poisson", fits={"mle": None})
    assert "separation" in notes(found, "mle") and "12 rows" in notes(found, "mle")
    assert all(row.sum_sq > 0 for row in found.fits["mle"].anova)
    rest = data[data.g != empty]
    theirs = GLM(rest.y, np.c_[rest.x, pd.get_dummies(rest.g, dtype=float)], families.Poisson()).fit()
    np.testing.assert_allclose(
        rows(found, "mle").loc["x", ["estimate", "sd"]].tolist(), [theirs.params.iloc[0], theirs.bse.iloc[0]], rtol=1e-6
    )


def test_the_maximum_takes_one_information_matrix(monkeypatch):
    data, calls, information = slopes(2500, 130, 3), [], Likelihood.information
    monkeypatch.setattr(
        Likelihood, "information", lambda *given, **keys: calls.append(1) or information(*given, **keys)
    )
    found = rows(fit("y ~ .", data, family="binomial", fits={"mle": None}), "mle")
    assert len(calls) == 2  # the other is for the standard errors
    theirs = GLM(data.y, np.c_[np.ones(len(data)), data.drop(columns="y")], families.Binomial()).fit(tol=1e-13)
    np.testing.assert_allclose(found.estimate, theirs.params, atol=1e-9)
    np.testing.assert_allclose(found.sd, theirs.bse, rtol=1e-7)


def posterior(data):
    found = fit("y ~ .", data, family="binomial", fits={"bayes": {"ess": 2000}})
    return found.fits["bayes"].sampler.name, rows(found, "bayes")


def test_the_refined_proposal_samples_what_hamiltonian_chains_do(monkeypatch):
    data = slopes(2000, 64, 4)
    name, found = posterior(data)
    monkeypatch.setattr("bothways.methods.glm_bayes.refined", lambda posterior, laplace, printed: laplace)
    other, expected = posterior(data)
    assert (name, other) == ("Independence Metropolis", "Hamiltonian Monte Carlo")
    for column, error in {"estimate": "mcse", "sd": "mcse_sd", "lower": "mcse_lower", "upper": "mcse_upper"}.items():
        z = (found[column] - expected[column]) / np.hypot(found[error], expected[error])
        assert np.abs(z).max() < 4.5 and np.mean(z**2) < 1.7


def test_one_skewed_coefficient_among_many_is_left_to_hamiltonian_chains():
    data = slopes(2000, 64, 4)
    rare = np.r_[np.flatnonzero(data.y == 1)[:6], np.flatnonzero(data.y == 0)[:150]]
    assert posterior(data.assign(rare=1.0 * data.index.isin(rare)))[0] == "Hamiltonian Monte Carlo"


def test_threads_change_no_bit(monkeypatch):
    for module in ("products", "model.likelihood"):
        monkeypatch.setattr(f"bothways.{module}.WORTH_SHARING", 0)
    found = []
    for count in (1, 3):
        with threads.allowed(count):
            found.append(fit("y ~ .", slopes(2600, 64, 4), family="binomial", fits={"bayes": {"ess": 400}}))
    pd.testing.assert_frame_equal(*map(pd.DataFrame, found), check_exact=True)


def test_terms_apart_from_an_aliased_column_are_tested_without_an_svd(monkeypatch):
    data, calls = slopes(200, 20, 5).assign(total=lambda d: d.x0 + d.x1), []
    monkeypatch.setattr(anova, "new_directions", lambda *given: calls.append(1) or new_directions(*given))
    found = {row.term: row for row in fit("y ~ .", data, fits={"ols": None}).fits["ols"].anova if row.type == 2}
    assert len(calls) == 3 and found["x0"].df == found["total"].df == 0
    x = np.c_[np.ones(200), data.iloc[:, :20]]
    whole, without = (np.linalg.lstsq(own, data.y)[1][0] for own in (x, np.delete(x, 8, axis=1)))
    assert found["x7"].sum_sq == pytest.approx(without - whole, rel=1e-8)
