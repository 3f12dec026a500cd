"""What a survey's fit must and must not depend on, what is refused, and its checks."""

import numpy as np
import pandas as pd
import pytest

from bothways.errors import InputError
from support.fitting import fit, notes, rows

WEIGHTS = {"column": "w", "kind": "sampling"}
DESIGN = {"weights": WEIGHTS, "survey": {"strata": "s", "cluster": "c"}}


def sample(n=400):
    rng = np.random.default_rng(5)
    x, cluster = rng.normal(size=n), np.arange(n) % 20
    eta = 0.5 * x + rng.normal(0, 0.3, 20)[cluster]
    columns = {"x": x, "s": cluster // 4, "c": cluster % 4, "unit": cluster, "w": rng.integers(1, 5, n)}
    return pd.DataFrame(columns).assign(
        y=eta + rng.standard_t(4, n),
        share=rng.beta(2 * np.exp(eta), 2),
        count=rng.poisson(np.exp(1 + eta) * rng.gamma(2, 0.5, n)) * (rng.random(n) < 0.7),
        kind=np.digitize(eta + rng.logistic(size=n), [-0.5, 0.5]),
    )


def reference(formula, data, **keys):
    label = "mle" if "family" in keys else "ols"
    return rows(fit(formula, data, fits={label: None}, **keys), label)[["estimate", "sd", "lower", "upper"]]


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x", "student"),
        ("share ~ x", "beta"),
        ("count ~ x", "negbinomial"),
        ("count ~ x", "zero_inflated_poisson"),
        ("count ~ x", "hurdle_negbinomial"),
        ("kind ~ x", "multinomial"),
    ],
)
def test_one_stratum_gives_the_clustered_errors_of_repeated_rows_at_any_scale(formula, family):
    data = sample()
    found = reference(formula, data.assign(w=data.w * 1e7), family=family, weights=WEIGHTS, survey={"cluster": "unit"})
    counted = {"weights": WEIGHTS | {"kind": "frequency"}, "fits": {"mle": {"se": {"cluster": "unit"}}}}
    repeated = rows(fit(formula, data, family=family, **counted), "mle")
    n = data.w.sum()
    np.testing.assert_allclose(found.estimate, repeated.estimate, rtol=1e-4)
    np.testing.assert_allclose(found.sd, repeated.sd * np.sqrt((n - len(repeated)) / (n - 1)), rtol=1e-4)


def test_every_way_of_leaving_rows_out_keeps_the_design():
    data = sample()
    data["kept"] = np.where(data.unit % 4 == 0, "no", "yes")
    is_kept = data.kept == "yes"
    expected = reference("y ~ x", data, subset='kept == "yes"', **DESIGN)
    np.testing.assert_allclose(reference("y ~ x", data.assign(w=data.w * is_kept), **DESIGN), expected)
    np.testing.assert_allclose(reference("y ~ x", data.assign(x=data.x.where(is_kept)), **DESIGN), expected)
    by_level = fit("y ~ x", data, by="kept", fits={"ols": None}, **DESIGN).analyses["model[yes]"]
    np.testing.assert_allclose(rows(by_level, "ols")[expected.columns], expected)
    assert not np.allclose(reference("y ~ x", data[is_kept], **DESIGN).sd, expected.sd, rtol=0.01)


def test_absorbed_effects_are_the_clusters_unless_the_design_names_others():
    data = sample()
    data.loc[0, ["unit", "w"]] = 99, 1000  # a singleton, which is left out
    expected = reference("y ~ x + factor(unit)", data, weights=WEIGHTS, survey={"cluster": "unit"}).loc["x"]
    result = fit("y ~ x | unit", data, weights=WEIGHTS, fits={"ols": None})
    np.testing.assert_allclose(rows(result, "ols").loc["x", ["estimate", "sd"]].astype(float), expected[:2])
    assert result.fits["ols"].statistics["df_residual"] == 18
    without = fit("y ~ x | unit", data[1:], weights=WEIGHTS, fits={"ols": None})
    np.testing.assert_allclose(rows(result, "ols", "auxiliary").estimate, rows(without, "ols", "auxiliary").estimate)


def test_a_weighted_likelihood_has_no_aic():
    found = fit("count ~ x", sample(), family="poisson", fits={"mle": None}, **DESIGN).fits["mle"]
    assert set(found.statistics) == {"n", "df_residual", "design_effect(Intercept)", "design_effect(x)"}
    assert found.statistics["df_residual"] == 20 - 5 + 1 - 2
    assert {row.test for row in found.anova} == {"design-based Wald"}


def test_too_few_degrees_of_freedom_leave_errors_without_intervals():
    data = sample().assign(c=lambda frame: frame.c % 2)
    result = fit("y ~ poly(x, 5)", data, fits={"ols": None}, checks=True, **DESIGN)
    found = rows(result, "ols")
    assert found.sd.notna().all() and found.lower.isna().all() and found.p_value.isna().all()
    assert "5 degrees of freedom" in notes(result, "ols")


@pytest.mark.parametrize("column", ["w", "s", "c"])
def test_a_missing_design_value_is_refused_and_the_advice_works(column):
    data = sample()
    data[column] = data[column].where(data.index != 7)
    with pytest.raises(InputError, match=f"{column}. is missing in 1 row, first in row 8") as refusal:
        reference("y ~ x", data, **DESIGN)
    subset = str(refusal.value).split('"')[-2]
    np.testing.assert_allclose(
        reference("y ~ x", data, subset=subset, **DESIGN), reference("y ~ x", data.dropna(), **DESIGN)
    )


def test_a_lonely_cluster_and_a_negative_weight_are_refused():
    data = sample()
    lonely = data.assign(s=data.s.astype(str).where(data.unit != 3, "island"))
    with pytest.raises(InputError, match=r"stratum .island. of .s. has only one cluster"):
        reference("y ~ x", lonely, **DESIGN)
    assert reference("y ~ x", lonely, subset='s != "island"', **DESIGN).sd.notna().all()
    with pytest.raises(InputError, match="cannot be negative"):
        reference("y ~ x", data.assign(w=data.w - 2), **DESIGN)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"formula": "y ~ x + (1 | unit)"}, "group terms"),
        ({"ar": 1, "order_by": ".row"}, "`ar` is not available"),
        ({"fits": {"gibbs": None}}, "gibbs is not available with sampling weights"),
        ({"fits": {"ols": {"se": "hc3"}}}, "Remove `se`"),
        ({"weights": WEIGHTS | {"kind": "precision"}}, "kind: sampling"),
        ({"by": "c"}, "cannot also give"),
    ],
)
def test_what_would_ignore_the_design_is_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        fit(**{"formula": "y ~ x", "data": sample(), **DESIGN} | keys)


def failed_checks(formula, data, label, **keys):
    found = fit(formula, data, fits={label: None}, checks=True, **DESIGN, **keys).fits[label]
    checks = found.criticism.diagnosis.checks
    assert not any(check.skipped for check in checks)
    return {check.name for check in checks if check.failed}


def test_the_checks_find_a_bend_and_a_changing_hazard_ratio():
    data = sample(1000)
    assert failed_checks("y ~ x", data, "ols") == set()
    assert failed_checks("I(y + x^2) ~ x", data, "ols") == {"curvature"}
    waits = np.random.default_rng(1).exponential(size=len(data))
    data = data.assign(arm=data.x > 0, status=1)
    for times, expected in ((waits * (1 + data.arm), set()), (waits ** (1 + data.arm), {"proportional_hazards"})):
        assert failed_checks("Surv(time, status) ~ arm", data.assign(time=times), "mle", family="cox") == expected
