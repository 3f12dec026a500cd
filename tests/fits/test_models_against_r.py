"""emmeans, sandwich, glmnet, lme4 with lmerTest, arima and brglm2, from frozen values."""

import numpy as np
import pytest

from support.fitting import fit, rows
from support.oracles import REFERENCE, assert_columns, frozen

CASES = frozen("models")


def cases(group):
    return pytest.mark.parametrize("name", [name for name in CASES if name.startswith(group)])


def fitted(name, **keys):
    case = CASES[name]
    return fit(case["formula"], REFERENCE / case["data"], **case["keys"], **keys), case["expected"]


@cases("means")
def test_adjusted_means_and_tukey_intervals(name):
    result, expected = fitted(name)
    # R's qtukey is documented to four decimal places.
    means = rows(result, "it", "derived").filter(regex=r"^(?!icc\()", axis=0)
    assert_columns(means, expected["derived"], 1e-4)


@cases("robust")
def test_robust_errors(name):
    result, expected = fitted(name)
    assert_columns(rows(result, "it"), expected["coefficient"], 1e-6)


@cases("penalised")
def test_penalised_estimates(name):
    result, expected = fitted(name)
    assert_columns(rows(result, "it"), expected["coefficient"], 1e-6)
    assert result[["sd", "lower", "upper", "p_value"]].isna().all(axis=None) and set(result.interval) == {""}


@cases("firth")
def test_firth(name):
    result, expected = fitted(name)
    assert_columns(rows(result, "it"), expected["coefficient"], 1e-5)


@cases("mixed")
def test_mixed_models_to_four_digits(name):
    result, expected = fitted(name, group_effects=True)
    assert_columns(result.fits["it"].statistics, expected["statistics"], 1e-8)
    assert_columns(rows(result, "it"), expected["coefficient"], 1e-4)
    components, effects = (rows(result, "it", role).estimate for role in ("auxiliary", "group"))
    assert components.to_dict() == pytest.approx(expected["components"], rel=1e-4)
    assert effects.to_dict() == pytest.approx(expected["effects"], rel=1e-4, abs=1e-5 * effects.abs().max())


@cases("ar")
def test_autoregressive_errors(name):
    result, expected = fitted(name)
    auxiliary, found = rows(result, "it", "auxiliary"), result.fits["it"]
    assert_columns(found.statistics, expected["statistics"], 1e-8)
    assert_columns(rows(result, "it"), expected["coefficient"], 1e-4)
    assert_columns(auxiliary.iloc[2:], expected["ar"], 1e-3)  # arima's errors come from finite differences
    assert auxiliary.loc["sigma2", "estimate"] == pytest.approx(expected["sigma2"], rel=1e-6)
    np.testing.assert_allclose(found.autocorrelation[:5], expected["autocorrelation"], atol=1e-4)
    # R's forecast errors leave out the parameters' uncertainty, which is the width of our mean's interval.
    mean, new = (result.predictions.query(f"kind == '{kind}'") for kind in ("mean", "new"))
    noise = (
        np.sqrt((new.upper - new.estimate).to_numpy() ** 2 - (mean.upper - mean.estimate).to_numpy() ** 2) / 1.959964
    )
    assert_columns({"estimate": mean.estimate, "sd": noise}, expected["forecast"], 1e-5)
    assert (mean.upper - mean.lower).min() > 0.3
