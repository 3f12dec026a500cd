"""Large data wait on disk and are taken a few rows or columns at a time, which must change no number."""

import numpy as np
import pandas as pd
import pytest

import bothways

CASES = {
    "nested and crossing": ("y ~ x + w | firm + year", {}),
    "many crossing": ("y ~ x + w | firm + pair", {}),
    "weighted": ("y ~ x + w | firm", {"weights": {"column": "size", "kind": "precision"}}),
    "instrumented": ("y ~ w | firm + year | x ~ z", {}),
    "counts": ("count ~ x + w | firm + year", {"family": "poisson"}),
    "no effects": ("y ~ x + w", {"fits": {"bayes_bootstrap": None}}),
}


@pytest.mark.parametrize("case", CASES)
def test_pieces_give_the_intervals_of_the_whole(monkeypatch, case):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(120, 3)), columns=["z", "w", "y"])
    data["firm"], data["year"] = np.divmod(np.arange(120), 10)
    data["x"], data["pair"] = data.z + rng.normal(size=120), rng.permutation(120) // 3
    data["count"], data["size"] = rng.poisson(3, 120), rng.uniform(1, 3, 120)
    formula, keys = CASES[case]
    if case == "many crossing":
        monkeypatch.setattr("bothways.inference.bootstrap.absorbed._MOST_DUMMIES", 0)
        keys = {"fits": {"bayes_bootstrap": {"ess": 100}}}

    def intervals():
        result = bothways.fit(formula, data, checks=False, **keys)
        return result[result.role == "coefficient"][["lower", "upper"]].to_numpy()

    whole = intervals()
    monkeypatch.setattr("bothways.inference.bootstrap.weights._CELLS_AT_ONCE", 50 if case != "counts" else 50_000)
    monkeypatch.setattr("bothways.design.long_matrix._MOST_HELD_CELLS", 0)
    monkeypatch.setattr("bothways.reading.passes._BLOCK_ROWS", 50)
    assert np.isfinite(whole).all()
    np.testing.assert_allclose(intervals(), whole, rtol=1e-9)
