"""What every record of the catalogue promises, in every family that it accepts. A new record needs no word here."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from bothways.config.catalogue import FAMILIES, METHODS, Outline
from bothways.config.options import FitOptions, resolved
from support.families import predictors_of, with_parameters
from support.fitting import fit, rows

ROWS, GROUPS = 1000, 40
TRUTH = {"Intercept": 0.3, "x": 0.6, "arm[b]": -0.8}
ENDS = ["lower", "upper"]
OPTIONS = {"prior": "flat", "ess": 400, "max_draws": 50_000, "penalty": 2.0, "standardize": False}
OPTIONS["se"] = {"cluster": "g"}


def models_for(method):
    """The plainest model of each family that the method accepts. Richer ones are tried only if it accepts none."""
    for structure in (
        {},
        {"groups": True},
        {"ar": True},
        {"unstructured": True},
        {"instrumented": True},
        {"absorbed": True},
    ):
        models = [Outline(name, record.links[0], **structure) for name, record in FAMILIES.items()]
        models = [model for model in models if not model.correlated or model.has("normal errors")]
        models = [model for model in models if not (model.groups and model.has("no group terms"))]
        if accepted := [model for model in models if method.accepts(model)]:
            return accepted
    raise AssertionError(f"no model is known that {method.module} accepts")


# As the default fit of a survey, say, the bootstrap is the same module again.
RECORDS = [method for method in METHODS if not (method.resamples and method.role == "default")]
CASES = {f"{method.module}-{model.family}": (method, model) for method in RECORDS for model in models_for(method)}
# The slowest methods know nothing of their family, so most of their cases wait for `make calibrate`.
SLOW = {name for name in CASES if name.startswith("glmm_") and not name.endswith(("-binomial", "-student"))}
SLOW |= {name for name in CASES if name.startswith("bayes_bootstrap") and not name.endswith(("-gaussian", "-cox"))}
PARAMETERS = [
    pytest.param(*case, id=name, marks=[pytest.mark.slow] if name in SLOW else []) for name, case in CASES.items()
]
pytestmark = pytest.mark.parametrize(("method", "model"), PARAMETERS)


def family_of(model):
    return with_parameters(f"{model.family}-{model.link}")


@cache
def data_for(model):
    rng, time = np.random.default_rng(1), np.arange(ROWS)
    x, treated, group = rng.normal(0, 2, ROWS), rng.random(ROWS) < 0.5, time % GROUPS
    eta = np.c_[np.ones(ROWS), x, treated] @ list(TRUTH.values())
    if model.groups:
        eta += rng.normal(0, 0.5, GROUPS)[group]
    y = family_of(model).simulate(np.tile(eta, (predictors_of(model.family), 1)), np.ones(ROWS), rng)
    return pd.DataFrame({"y": y, "x": x, "arm": np.where(treated, "b", "a"), "g": group, "time": time})


def run(method, model, data):
    """It predicts for each arm at the mean of x, which is where adjusted means are taken."""
    keys = {"family": model.family, "contrasts": {"twice": {"x": 2}}}
    new = pd.DataFrame({"x": data.x.mean(), "arm": ["a", "b"]})
    if 97 in data.y.values:  # a count, and no code for a missing value
        keys["keep"] = {"y": [97]}
    if model.ar:
        keys |= {"ar": 1, "order_by": "time"}
        new["time"] = [1, 2]
    if model.unstructured:
        keys |= {"covariance": "unstructured", "series_by": "unit", "order_by": "visit"}
        data = data.assign(unit=data.time // 2, visit=data.time % 2)
        new["visit"] = 1
    formula = "y ~ x + arm + (1 | g)" if model.groups else "y ~ x + arm"
    if model.instrumented:
        formula = "y ~ 1 | x + arm ~ z + I(arm == 'b' | time < 100)"
        data = data.assign(z=data.x / data.x.std() + np.sin(data.time))
    if model.absorbed:
        formula, new = f"{formula} | g", None
    if model.has("censored"):
        formula = formula.replace("y", "Surv(y, y > 0)", 1)
    options = {"ess": 400} if "ess" in method.options else {}
    return fit(formula, data, predict=new, fits={"it": {"method": method.name, **options}}, **keys)


@cache
def fitted(method, model):
    return run(method, model, data_for(model))


def test_it_takes_the_options_of_its_record_and_no_others(method, model):
    assert set(OPTIONS) == set(FitOptions.model_fields) - {"method"}
    for option, value in OPTIONS.items():
        given = FitOptions.model_validate({option: value})
        if option in method.options:
            assert getattr(resolved(method.name, given, model), option) == getattr(given, option)
        else:
            with pytest.raises(ValueError, match=f"cannot honour `{option}`"):
                resolved(method.name, given, model)


def test_its_estimates_are_the_parameters_of_the_model(method, model):
    found = fitted(method, model).fits["it"]
    assert found.status == "ok" and found.method == method.name
    keys = [estimate.key for estimate in found.estimates]
    assert len(set(keys)) == len(keys)
    coefficients = [key for key in keys if key[0] == "coefficient"]
    printed = list(TRUTH)[model.has("thresholds") or model.has("baseline hazard") or model.absorbed :]
    assert [term for _, _, term in coefficients] == printed * predictors_of(model.family)
    assert keys[: len(coefficients)] == coefficients
    if method.interval:
        own = found.solution.model.auxiliary_keys
        if method.resamples and model.least_squares:  # which models only the mean
            return
        assert keys[len(coefficients) :][: len(own)] == own
        printed = found.solution.model.threshold_terms or [one.name for one in family_of(model).parameters]
        if model.unstructured:
            printed = ["sigma[0]", "sigma[1]", "cor[0,1]"]
        assert set(printed) <= {term.split("~")[0] for _, _, term in own}


def test_its_intervals_are_of_the_stated_kind_and_hold_the_estimates(method, model):
    result = fitted(method, model)
    assert result.fits["it"].interval == method.interval
    assert (result.fits["it"].draws is not None) == (method.interval == "credible")
    slopes = result.query("role in ('coefficient', 'derived') and not term.str.startswith('anderson_rubin')")
    assert slopes[[*ENDS]].notna().eq(bool(method.interval)).all(axis=None)
    # A profile interval comes without a standard error.
    assert slopes.sd[~slopes.term.str.startswith("icc(")].notna().eq(bool(method.interval)).all()
    assert rows(result, "it").p_value.notna().eq(method.interval == "confidence").all()
    for table in (result.estimates, result.predictions.query("kind == 'mean'")):
        bounded = table[~table.get("term", table.fit).str.startswith("anderson_rubin")].dropna(subset=ENDS)
        assert (bounded.lower < bounded.estimate).all() and (bounded.estimate < bounded.upper).all()


def test_the_same_seed_gives_the_same_numbers(method, model):
    first, second = fitted(method, model), run(method, model, data_for(model))
    for table in ("estimates", "predictions", "statistics"):
        pd.testing.assert_frame_equal(getattr(first, table), getattr(second, table), check_exact=True)


def test_a_contrast_of_one_term_is_that_term(method, model):
    result, summaries = fitted(method, model), ["estimate", "sd"]
    contrast, slope = rows(result, "it", "derived").loc[["twice"]], rows(result, "it").loc[["x"]]
    np.testing.assert_allclose(contrast[summaries], 2 * slope[summaries], rtol=1e-9)


def test_predictions_agree_with_adjusted_means(method, model):
    result = fitted(method, model)
    predicted = result.predictions.query("kind == 'mean'")
    if model.absorbed:  # whose level is in effects that are not estimated
        assert predicted.empty
        return
    if model.has("censored"):  # which predicts survival, and no mean
        assert (np.diff(result.predictions.estimate.to_numpy().reshape(2, -1)) <= 0).all()
        return
    if model.has("classes") or model.has("thresholds"):  # whose probabilities are no function of one mean
        np.testing.assert_allclose(predicted.groupby("row").estimate.sum(), 1, rtol=1e-9)
        return
    if model.has("two parts"):  # whose adjusted means are the count part's
        return
    # A posterior mean does not pass through a link, as quantiles do. Those are interpolated between two draws.
    summaries = ENDS if method.interval == "credible" else ["estimate", *ENDS]
    if "Wald intervals for predictions" in method.summary:  # its other intervals are then of another kind
        summaries = ["estimate"]
    if model.groups and not model.linear:  # adjusted means are a typical group's, and not the population's
        predicted = result.predictions.query("kind == 'typical'")
    means = rows(result, "it", "derived").loc[["mean(arm[a])", "mean(arm[b])"], summaries].to_numpy()
    np.testing.assert_allclose(predicted[summaries], family_of(model).link.inverse(means), rtol=1e-4)


def test_units_do_not_matter(method, model):
    data = data_for(model)
    y_unit = 100.0 if model.linear else 1.0
    first = rows(fitted(method, model), "it")
    second = rows(run(method, model, data.assign(x=data.x * 1000, y=data.y * y_unit)), "it")
    scale = np.where(first.index == "x", y_unit / 1000, y_unit)
    errors = {"estimate": "mcse", "sd": "mcse_sd", "lower": "mcse_lower", "upper": "mcse_upper"}
    for summary in errors if method.interval else ["estimate"]:
        noise = np.hypot(first[errors[summary]], second[errors[summary]] / scale).fillna(0)
        gap = np.abs(first[summary] - second[summary] / scale)
        assert (gap <= 4.5 * noise + 1e-5 * first[summary].abs()).all(), summary


def test_it_recovers_the_truth(method, model):
    """With an sd small enough that the truth can be told from zero."""
    found = rows(fitted(method, model), "it").drop("Intercept", errors="ignore")
    truth = found.index.map(TRUTH).to_numpy()
    sd = found.sd if method.interval else rows(fit("y ~ x + arm", data_for(model)), "ols").sd.drop("Intercept")
    assert (np.abs(found.estimate - truth) < 3.5 * sd).all()
    assert (3.5 * sd < np.abs(truth)).all()
