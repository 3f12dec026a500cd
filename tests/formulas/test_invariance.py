"""Row order, units and the way rows are grouped change no result."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import cars
from support.fitting import fit, ols, rows
from support.oracles import SUMMARIES, assert_within_monte_carlo_error

EXACT = {
    "gaussian": ["ols", "noninformative", "conjugate"],
    "binomial": ["mle"],
    "poisson": ["mle"],
    "multinomial": ["mle"],
}
RESPONSES = {"gaussian": "y", "binomial": "I(y > 0)", "poisson": "count", "multinomial": "cut(y, c(-Inf, -1, 1, Inf))"}
seeds, families = st.integers(0, 10**6), st.sampled_from(list(EXACT))


def simulated(seed, n=90):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.integers(-20, 20, n) * 1.0, "z": rng.normal(size=n), "g": list("abc") * (n // 3)})
    return data.assign(y=data.x / 30 + 2 * rng.normal(size=n), count=rng.poisson(4, n), w=rng.integers(0, 4, n))


def exact_fits(family, right, data, **keys):
    return fit(f"{RESPONSES[family]} ~ {right}", data, family=family, fits=dict.fromkeys(EXACT[family]), **keys)


@given(seeds, families)
def test_row_order(seed, family):
    data = simulated(seed)
    first, second = (
        exact_fits(family, "x * g + poly(z, 2)", d) for d in (data, data.sample(frac=1, random_state=seed))
    )
    pd.testing.assert_frame_equal(first.estimates, second.estimates, rtol=1e-7)


@given(seeds, families, st.integers(-14, 14), st.sampled_from([0, 2015, 10**9, 10**14]))
def test_units_and_origin(seed, family, power, origin):
    data, unit = simulated(seed), 10.0**power if not origin else 1.0
    moved = data.assign(x=data.x * unit + origin)
    first, second = (exact_fits(family, "x * g + z", d, predict=d.head(3)) for d in (data, moved))
    slopes = first.term.str.startswith("x")
    for column in SUMMARIES:
        np.testing.assert_allclose(second[column][slopes] * unit, first[column][slopes], rtol=1e-7)
    assert second.estimate.isna().equals(first.estimate.isna())
    pd.testing.assert_frame_equal(first.predictions, second.predictions, rtol=1e-7)


@pytest.mark.parametrize("move", ["speed * 1e14", "speed * 1e-14", "speed + 1e14"])
def test_a_true_alias_is_found_in_any_units(move):
    found = ols("dist ~ x + twin", cars().eval(f"x = {move}\ntwin = x / 7"))
    assert found.estimate[["x", "twin"]].isna().all()


@settings(max_examples=8)
@given(seeds, families)
def test_frequency_weights_equal_the_expanded_data(seed, family):
    data = simulated(seed)
    formula, keys = f"{RESPONSES[family]} ~ scale(x) + g + bs(z, df = 2, degree = 1)", {"family": family}
    weighted = fit(formula, data, weights={"column": "w", "kind": "frequency"}, **keys)
    expanded = fit(formula, data.loc[data.index.repeat(data.w)], **keys)
    for label, found in weighted.fits.items():
        first, second = (result[result["fit"] == label] for result in (weighted, expanded))
        assert found.statistics == pytest.approx(expanded.fits[label].statistics)
        if found.sampler is None:
            pd.testing.assert_frame_equal(first, second, rtol=1e-7)
        else:
            assert found.prior.sds == pytest.approx(expanded.fits[label].prior.sds)
            assert_within_monte_carlo_error(
                first, {n: second[n].to_numpy() for pair in SUMMARIES.items() for n in pair}
            )
    pd.testing.assert_frame_equal(weighted.anova, expanded.anova, rtol=1e-7)


def test_the_scale_of_precision_weights_changes_only_sigma():
    data = simulated(1).eval("big = w * 1e6")
    first, second = (
        exact_fits("gaussian", "x", data, weights={"column": c, "kind": "precision"}) for c in ("w", "big")
    )
    pd.testing.assert_frame_equal(rows(first, "conjugate"), rows(second, "conjugate"), rtol=1e-9)


def test_blocks_of_rows_add_up(monkeypatch):
    data = simulated(2, n=600)
    whole = [exact_fits(family, "x * g + z", data).estimates for family in EXACT]
    monkeypatch.setattr("bothways.design.design._BLOCK_CELLS", 1)
    monkeypatch.setattr("bothways.model.columns._CACHED_CELLS", 64)
    monkeypatch.setattr("bothways.model.likelihood._MOST_CELLS_IN_MEMORY", 0)
    for family, expected in zip(EXACT, whole, strict=True):
        pd.testing.assert_frame_equal(exact_fits(family, "x * g + z", data).estimates, expected, rtol=1e-8)
