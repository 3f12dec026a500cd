"""How Surv() and strata() are read, and what is refused by name."""

import numpy as np
import pandas as pd
import pytest

from bothways.config.loading import validate_config
from bothways.errors import InputError
from support.fitting import fit, rows

RNG = np.random.default_rng(1)
DATA = pd.DataFrame({"time": RNG.exponential(size=40).round(2) + 0.01, "status": RNG.integers(0, 2, 40)})
DATA = DATA.assign(x=RNG.normal(size=40), g=np.resize(["a", "b"], 40), start=0.0)
PLAIN = "Surv(time, status) ~ x"


def slope(formula, data=DATA, **keys):
    return rows(fit(formula, data, **{"family": "cox", "fits": {"mle": None}} | keys), "mle").estimate["x"]


def with_cell(column, value):
    data = DATA.copy()
    data.loc[4, column] = value
    return data


@pytest.mark.parametrize(
    ("response", "status", "keys"),
    [
        ("Surv(time, status)", DATA.status + 1, {}),
        ("Surv(time, status)", DATA.status == 1, {}),
        ("Surv(time, status)", DATA.status.map({0: "No", 1: "Yes"}), {}),
        ("Surv(time, status)", DATA.status.map({0: "lost", 1: "died"}), {"event": "died"}),
        ("Surv(time, status)", 1 - DATA.status, {"event": "0"}),
        ("Surv(time, status == 3)", DATA.status * 3, {}),
        ("survival::Surv(event = status, time = time)", DATA.status, {}),
        ("Surv(start, time, status)", DATA.status, {}),
        ("Surv(time * 0.1 + 0.2 - 0.2, status)", DATA.status, {}),
    ],
)
def test_every_way_to_write_the_response_is_the_same(response, status, keys):
    assert slope(f"{response} ~ x", DATA.assign(status=status), **keys) == pytest.approx(slope(PLAIN))


def test_an_event_at_time_zero_is_the_first():
    first = DATA.assign(time=np.where(DATA.time > 0.2, DATA.time, 0))
    assert slope(PLAIN, first) == pytest.approx(slope(PLAIN, first.assign(time=first.time + 1)))


@pytest.mark.parametrize(
    ("formula", "data", "keys", "words"),
    [
        (PLAIN, with_cell("time", -1), {}, "time cannot be negative"),
        (PLAIN, with_cell("time", 0), {"family": "weibull"}, "'time' is 0 in"),
        (PLAIN, with_cell("status", 3), {}, "'status' is 3 in"),
        (PLAIN, with_cell("status", 2), {}, "'status' is 2 in"),
        (PLAIN, DATA.assign(status=0), {}, "no events"),
        (PLAIN, DATA.assign(status=DATA.status + 1), {"subset": "status == 1"}, "no events"),
        (PLAIN, DATA.assign(status=DATA.status.map({0: "lost", 1: "died"})), {}, "`event` key"),
        ("Surv(start, time, status) ~ x", with_cell("start", 99), {}, "start must come before its stop"),
        ("Surv(start, time, status) ~ x", DATA, {"family": "weibull"}, "Use `family: cox`"),
        ("Surv(time) ~ x", DATA, {}, r"write Surv\(time, status\)"),
        ("Surv(time, status, type = 'left') ~ x", DATA, {}, "only right censoring"),
        (f"{PLAIN} + (1 | g)", DATA, {}, "group terms"),
        (f"{PLAIN} + x:strata(g)", DATA, {}, "can only be added"),
        (f"{PLAIN} + strata(g)", DATA, {"family": "weibull"}, "submodels"),
        (f"{PLAIN} + strata(g)", DATA, {"predict": [{"x": 0, "g": "c"}]}, "stratum"),
        (f"{PLAIN} + x:log(time)", DATA, {}, "cannot be a predictor"),
        (f"{PLAIN} + cluster(g)", DATA, {}, "se: {cluster"),
        (f"{PLAIN} - 1", DATA, {}, "stands for its intercept"),
        ("Surv(time, status) ~ strata(g)", DATA, {}, "needs a predictor"),
        (PLAIN, DATA, {"family": "gaussian", "fits": {}}, r"Surv\(\) needs `family: cox`"),
        ("time ~ x", DATA, {}, r"needs Surv\(time, status\)"),
        ("time ~ x + strata(g)", DATA, {"family": "gamma"}, "no meaning"),
        (PLAIN, DATA, {"fits": {"mle": {"se": "hc3"}}}, "hc3"),
        (PLAIN, DATA, {"order_by": "x"}, "`order_by`"),
        (PLAIN, DATA, {"weights": {"column": "time", "kind": "precision"}}, "no precision weights"),
        (PLAIN, DATA, {"submodels": {"scale": "~ g"}}, "no such parameter"),
    ],
)
def test_it_is_refused_by_name(formula, data, keys, words):
    with pytest.raises(InputError, match=words):
        slope(formula, data, **keys)


def test_time_varying_rows_cannot_be_simulated():
    analysis = {"data": "a.csv", "formula": "Surv(start, time, status) ~ x", "family": "cox", "simulate": 20}
    with pytest.raises(InputError, match="`simulate` is not available"):
        validate_config({"analyses": {"a": analysis}})
