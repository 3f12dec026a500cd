import numpy as np
import pytest

from bothways.effects import averages
from support.fitting import fit, rows


def test_the_slopes_of_all_predictors_share_one_derivative(monkeypatch):
    """Under a log link each is its coefficient times the mean count."""
    rng = np.random.default_rng(1)
    data = {"y": rng.poisson(3, 60), **{name: rng.normal(size=60) for name in "abc"}}
    sizes, tangent = [], averages.Slopes.tangent
    monkeypatch.setattr(averages.Slopes, "tangent", lambda own, at: sizes.append(len(own.effects)) or tangent(own, at))
    result = fit("y ~ a + b + c", data, family="poisson", checks=True, fits={"mle": None})
    assert set(sizes) == {3}
    slopes, effects = (rows(result, "mle", role).estimate for role in ("coefficient", "derived"))
    for name in "abc":
        assert effects[f"effect({name})"] == pytest.approx(slopes[name] * data["y"].mean())
