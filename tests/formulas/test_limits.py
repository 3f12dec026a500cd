"""Input past a limit is refused before anything large is built."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from bothways import InputError, limits
from support.fitting import fit, ols

ROWS = 20_000
DATA = pd.DataFrame({"y": np.sin(np.arange(ROWS)), "id": [f"p{row}" for row in range(ROWS)]})
DATA = DATA.assign(**{f"x{j}": np.arange(ROWS) % (400 + j) for j in range(30)})


@pytest.mark.parametrize(
    ("formula", "keys", "message"),
    [
        ("y ~ id", {}, "'id' has 20,000 levels, past the limit of 2,000"),
        ("y ~ id", {"subset": "x0 == 1 | x0 == 2"}, "one for each row"),
        ("y ~ factor(x0) * factor(x1) * factor(x2)", {}, "past the limit of 2,000"),
        ("y ~ (. - id)^30", {}, "more than the limit of 2,000 terms"),
        ("y ~ " + "*".join(f"x{j}" for j in range(30)), {}, "more than the limit of 2,000 terms"),
        ("y ~ poly(x0, 100000)", {}, "limit of 30"),
        ("y ~ bs(x0, df = 1e9)", {}, "limit of"),
        ("y ~ cut(x0, 1e9)", {}, "limit of"),
        ("y ~ x0" + " + x0" * limits.FORMULA_CHARACTERS, {}, "longer than the limit"),
        ("y ~ " + "(" * 5000 + "x0" + ")" * 5000, {}, "nested deeper"),
        ("y ~ I(x0" + " + x0" * 5000 + ")", {}, "limit of 200 operations"),
        ("x0 ~ y", {"family": "multinomial"}, "400 classes, past the limit of 50"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refused_without_allocating(formula, keys, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            fit(formula, DATA, **keys)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_the_limits_are_above_a_long_written_formula():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(700, 500))).add_prefix("predictor_").assign(y=rng.normal(size=700))
    expected = np.linalg.lstsq(np.c_[np.ones(700), data.iloc[:, :500]], data.y)[0]
    np.testing.assert_allclose(ols("y ~ " + " + ".join(data.columns[:500]), data).estimate, expected, rtol=1e-7)


def test_a_level_for_each_row_of_counts_is_not_an_id():
    data = DATA.head(60).assign(yes=3, no=np.arange(60) + 1)
    result = fit("cbind(yes, no) ~ 0 + id", data, family="binomial", fits={"mle": None})
    np.testing.assert_allclose(np.sort(result.estimate), np.sort(np.log(3 / data.no)), atol=1e-8)
