"""NIST's certified values and posteriordb's Stan runs."""

import numpy as np
import pytest

from support.fitting import fit, rows, statistic
from support.oracles import OUTSIDE, outside


def assert_digits(found, certified, digits):
    np.testing.assert_allclose(found, np.array(certified, float), rtol=10.0**-digits)


@pytest.mark.parametrize("case", outside("nist/certified.json", "sets"))
def test_nist(case):
    name = case["file"].removesuffix(".csv")
    result = fit(case["formula"], OUTSIDE / "nist" / case["file"])
    assert {found.status for found in result.fits.values()} <= {"ok", "not_estimable"}
    if case["kind"] != "linear":
        digits = 3 if name in ("SmLs07", "SmLs08", "SmLs09") else 9
        assert_digits([statistic(result, "ols", "f"), result.anova.f[0]], [case["f_statistic"]] * 2, digits)
        return
    digits = 5 if name == "Wampler5" else 7
    assert_digits(rows(result, "ols").estimate, case["estimates"], digits)
    assert_digits(statistic(result, "ols", "r_squared"), case["r_squared"], 7)
    if float(case["residual_sd"]):
        assert_digits(rows(result, "ols").sd, case["standard_errors"], 6)
        assert_digits(rows(result, "noninformative").estimate, case["estimates"], digits)
    else:
        assert rows(result, "ols").sd.isna().all()
        assert result.fits["noninformative"].status == "not_estimable"


def normal_prior(case, terms):
    """Priors that are flat, or on a centred intercept, become a normal one too wide to matter."""
    stated = [case["priors"]["intercept" if term == "Intercept" else "slopes"] for term in terms]
    if all(prior["dist"] == "flat" for prior in stated):
        return "flat"
    normal = [prior if prior["dist"] == "normal" else {"mean": 0, "sd": 1e4} for prior in stated]
    return {"mean": [prior["mean"] for prior in normal], "sd": [prior["sd"] for prior in normal]}


@pytest.mark.parametrize("case", outside("posteriordb/reference.json", "posteriors"))
def test_posteriordb(case):
    expected = {term: summary for term, summary in case["parameters"].items() if term != "sigma"}
    options = {"prior": normal_prior(case, expected)}
    found = rows(fit(case["formula"], OUTSIDE / "posteriordb" / case["data"], fits={"gibbs": options}), "gibbs")
    assert [term.replace("[", "").replace("]", "") for term in found.index] == list(expected)
    means, sds = (np.array([summary[key] for summary in expected.values()]) for key in ("mean", "sd"))
    assert np.all(np.abs(found.estimate - means) < 0.1 * sds)
    np.testing.assert_allclose(found.sd, sds, rtol=0.05)
