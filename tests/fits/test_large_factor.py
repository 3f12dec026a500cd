"""A factor of many levels is reduced through its means. The answers are those of least squares on its dummy columns."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import glm
from statsmodels.genmod import families

import bothways

LEVELS = 70


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(5)
    level = rng.permutation(900) % LEVELS
    frame = pd.DataFrame({"g": [f"L{i:02}" for i in level], "x": rng.normal(size=900) + level / 20})
    frame["h"], frame["w"], frame["o"] = rng.choice(["a", "b"], 900), rng.uniform(0.2, 3, 900), rng.normal(size=900)
    return frame.assign(y=frame.x + np.sin(level) + rng.normal(size=900), between=np.cos(level))


def least_squares(formula, data, **keys):
    return bothways.fit(formula, data, fits={"ols": None}, checks=False, **keys).query("role == 'coefficient'")


@pytest.mark.parametrize("terms", ["g", "x + h + g", "0 + g + x", "x * h + g + offset(o)"])
def test_it_equals_least_squares_on_dummy_columns(data, terms):
    found = least_squares(f"y ~ {terms}", data, weights={"column": "w", "kind": "precision"})
    columns = {f"g[{level}]": data.g == level for level in data.g}
    columns |= {"Intercept": np.ones(len(data)), "x": data.x, "h[b]": data.h == "b", "x:h[b]": data.x * (data.h == "b")}
    root = np.sqrt(data.w.to_numpy())
    x = np.column_stack([columns[term] for term in found.term]) * root[:, None]
    estimates, (rss,), *_ = np.linalg.lstsq(x, (data.y - data.o * ("offset" in terms)) * root)
    np.testing.assert_allclose(found.estimate, estimates, rtol=1e-9, atol=1e-11)
    np.testing.assert_allclose(found.sd, np.sqrt(np.diag(np.linalg.inv(x.T @ x)) * rss / (len(x) - x.shape[1])), 1e-9)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_column_that_is_constant_within_levels_is_aliased(data):
    found = least_squares("y ~ g + between + x", data).set_index("term").estimate
    assert np.isnan(found["between"])
    assert found["x"] == pytest.approx(least_squares("y ~ g + x", data).set_index("term").estimate["x"], rel=1e-10)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_exact_fit_has_no_standard_errors(data):
    assert least_squares("between ~ g", data).sd.isna().all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("family", "method"), [("gaussian", "ols"), ("poisson", "mle")])
def test_leverages_and_distances_are_those_of_statsmodels(data, family, method):
    data = data.assign(y=np.random.default_rng(1).poisson(np.exp(1.5 + data.x / 4)))
    found = bothways.fit("y ~ x + g", data, family=family, fits={method: None}).fits[method].criticism.diagnosis.points
    model = glm("y ~ x + g", data, family=getattr(families, family.title())())
    theirs = model.fit(tol=1e-12).get_influence()
    rows = [point.row - 1 for point in found]
    np.testing.assert_allclose([point.leverage for point in found], theirs.hat_matrix_diag[rows], rtol=1e-7)
    np.testing.assert_allclose([point.cook for point in found], np.array(theirs.cooks_distance[0])[rows], rtol=1e-6)
