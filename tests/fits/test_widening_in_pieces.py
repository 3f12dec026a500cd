"""Large data are widened a few rows or columns at a time, which must change no number."""

import numpy as np
import pandas as pd

import bothways


def test_pieces_give_the_intervals_of_the_whole(monkeypatch):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(120, 3)), columns=["x", "w", "y"])
    data["firm"], data["year"] = np.divmod(np.arange(120), 10)

    def intervals():
        result = bothways.fit("y ~ x + w | firm + year", data, fits={"bayes_bootstrap": None}, checks=False)
        return result[["lower", "upper"]].to_numpy()

    whole = intervals()
    monkeypatch.setattr("bothways.inference.bootstrap.widening._CELLS_AT_ONCE", 50)
    assert np.isfinite(whole).all()
    np.testing.assert_allclose(intervals(), whole, rtol=1e-9)
