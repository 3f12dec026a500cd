"""Absorbed fixed effects, against fixest and against fits with a column for each level."""

import numpy as np
import pandas as pd
import pytest

from bothways import InputError
from support.fitting import fit, notes, rows
from support.oracles import REFERENCE, assert_columns, frozen

CASES = frozen("absorbed")


def method_of(keys):
    return "ols" if keys.get("family", "gaussian") == "gaussian" else "mle"


@pytest.mark.parametrize("name", CASES)
def test_fixest(name):
    case = CASES[name]
    method = method_of(case["keys"])
    fits = {"clustered": {"method": method}} | {se: {"method": method, "se": se} for se in ("classical", "hc1")}
    if name == "fractional":  # which has no likelihood for classical errors to rest on
        del fits["classical"]
    rtol = 1e-5 if name == "cloglog" else 1e-6  # fixest's Fisher scoring stops that far short
    result = fit(case["formula"], REFERENCE / case["data"], fits=fits, **case["keys"])
    for label in fits:
        found = rows(result, label).dropna(subset="estimate")
        assert list(found.index) == case["terms"]
        np.testing.assert_allclose(found.estimate, case["estimate"], rtol=rtol)
        np.testing.assert_allclose(found.sd, case[label], rtol=rtol)
    assert_columns(result.fits["clustered"].statistics, case["statistics"], 1e-8)
