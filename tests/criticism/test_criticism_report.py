import json
import re
from dataclasses import replace

import numpy as np
import pytest
from criticism_helpers import PROPER, checks_of, criticised, only, within_error

from bothways import serial
from bothways.checks.fitted import NUMERICAL_FAILURE
from bothways.config.schema import Config
from bothways.design import observations
from bothways.report import criticism
from bothways.report.answer import trust
from bothways.report.comparison import comparison_sections
from bothways.report.html import render_html
from bothways.report.pdf import render_pdf
from bothways.report.view import Document, Section
from bothways.results import Fit
from support import cars
from support.awkward import HOSTILE
from support.sections import whole

OLS, MLE = {"fits": {"ols": None}}, {"fits": {"mle": None}}
DATA = cars().assign(
    f=np.arange(50) % 3 + 1,
    g=np.arange(50) % 5,
    far=lambda d: (d.dist > 40) * 1,
    alone=["a"] + ["b"] * 49,
    band=lambda d: np.array([*"abc"])[np.digitize(d.dist, [26, 51])],
)


def text_of(sections):
    document = Document(
        "t", "s", tuple(p for section in sections for p in section.findings), tuple(map(whole, sections))
    )
    assert render_pdf(document).startswith(b"%PDF")
    return re.sub(r"<[^>]*>", "", render_html(document).partition("<body")[2])


def page(subject):
    blocks = (*trust.cautions(subject), *trust.remedies(subject), *criticism.blocks(subject))
    return text_of([Section("s", blocks)]) + " ".join(trust.checks(subject))


def weights(kind):
    return {"weights": {"column": "f", "kind": kind}}


@pytest.mark.parametrize(
    ("formula", "data", "keys", "phrase"),
    [
        ("dist ~ speed", DATA, {"family": "poisson"}, "Try family: negbinomial"),
        ("I(speed^3 + dist) ~ speed", DATA, OLS, "Try adding I(speed^2)"),
        ("dist ~ speed + I(speed^2)", DATA, OLS, "fewer than two predictors"),
        ("dist ~ speed", DATA.assign(dist=[400, *DATA.dist[1:]]), {}, "row 1 of those used"),
        ("dist ~ speed", DATA, {"fits": {"gibbs": {"prior": {"sd": 0.01}}}}, "prior: auto"),
        ("dist ~ 1", DATA, {}, "Shapiro"),
        ("dist ~ 0 + speed + f", DATA, {}, "no intercept"),
        ("I(dist + 1e12) ~ I(speed + 1e14)", DATA, {}, "Cook's distance 0.34"),
        ("dist ~ speed + I(2 * speed)", DATA, {}, "exact combinations"),
        ("dist ~ speed + alone", DATA, {}, "Pareto k is above"),
        ("I(2 * speed) ~ speed", DATA, {}, "leaves no residuals"),
        ("dist ~ speed + f + g", DATA[1:4], {}, "fewer than 5"),
        ("dist ~ speed", DATA[1:3], {}, "fewer than 5"),
        ("dist ~ speed + f", DATA, {"fits": {"lasso": None}}, "fitted by least squares"),
        ("dist ~ speed + f", DATA, {"fits": {"bayes_lasso": None}}, "prior is flat"),
        ("dist ~ speed", DATA, {"family": "gamma", **weights("precision")}, "not a probability distribution"),
        ("I(speed > 15) ~ speed", DATA, {"family": "binomial"}, "fitted by bayes"),
        ("far ~ speed", DATA, {"family": "binomial", "fits": {"firth": None}}, "fitted by firth"),
        ("far ~ 1", DATA, {"family": "binomial"}, "too few distinct"),
        ("f ~ speed", DATA, {"family": "negbinomial"}, "quantile residuals of mle"),
        ("band ~ speed + I(2 * speed)", DATA, {"family": "multinomial"}, "Calibration: c"),
        ("dist ~ speed + (speed | g) + (1 | f)", DATA, {"fits": {"reml": None}}, "given the group effects"),
        ("dist ~ speed + (1 | g)", DATA, weights("frequency"), "says nothing of new groups"),
        ("dist ~ speed + I(2 * speed)", DATA, {"ar": 2, "order_by": ".row"}, "innovations"),
        ("y ~ speed", DATA.assign(y=DATA.band.replace("a", HOSTILE)), {"family": "multinomial", **MLE}, "panic"),
    ],
)
def test_awkward_analyses_are_checked_or_say_why_not(formula, data, keys, phrase, tmp_path):
    subject = criticised(formula, data, **keys)
    stored = [replace(fit, draws=None, solution=None) for fit in subject.fits]
    serial.save(tmp_path / "fits.json", stored, Fit)
    json.loads((tmp_path / "fits.json").read_text(), parse_constant=pytest.fail)
    assert serial.load(tmp_path / "fits.json", Fit) == stored
    text = page(subject).replace("&#39;", "'")
    assert phrase in text
    assert NUMERICAL_FAILURE[1:] not in text
    assert not re.search(r"\b(nan|None|inf)\b", text)


@pytest.mark.parametrize(
    ("formula", "keys"),
    [
        ("dist ~ speed", {"ar": 2, "order_by": ".row"}),
        ("band ~ speed", {"family": "multinomial"}),
        ("dist ~ speed + (1 | g)", {}),
    ],
)
def test_a_subsample_is_declared(formula, keys, monkeypatch):
    whole = criticised(formula, DATA, fits={"bayes": {"ess": 400}}, **keys).fits[0]
    monkeypatch.setattr(observations, "MOST_EXAMINED", 30)
    part = criticised(formula, DATA, fits={"bayes": {"ess": 400}}, **keys)
    assert "use 30 of the 50 observations" in page(part)
    assert within_error(part.fits[0], "elpd_loo", whole.statistics["elpd_loo"])


def test_a_sound_model_is_said_to_pass():
    assert list(trust.checks(criticised("dist ~ speed", DATA, **OLS))) == ["No model check failed."]


@pytest.mark.parametrize("fit", ["not estimable", "not converged"])
def test_a_failed_fit_is_not_assessed(fit):
    options = {"prior": "flat"} if fit == "not estimable" else {"ess": 100000, "max_draws": 1000}
    found = only("gibbs", "dist ~ speed + I(2 * speed)", DATA, options)
    assert found.status == fit.replace(" ", "_")
    assert found.statistics.keys() <= {"n"}


@pytest.mark.parametrize(
    ("formula", "method", "keys"),
    [
        ("dist ~ speed + g", "conjugate", {"options": {"prior": PROPER}}),
        ("dist ~ speed + g", "mle", {"family": "poisson"}),
        ("cbind(dist, 130 - dist) ~ speed", "mle", {"family": "binomial"}),
        ("band ~ speed", "mle", {"family": "multinomial"}),
    ],
)
def test_frequency_weights_equal_the_expanded_data(formula, method, keys):
    short = only(method, formula, DATA, **keys, **weights("frequency"))
    long = only(method, formula, DATA.loc[DATA.index.repeat(DATA.f)], **keys)
    assert short.statistics == pytest.approx(long.statistics, rel=1e-6)
    assert checks_of(short).keys() == checks_of(long).keys()


def compared(**analyses):
    subjects = {
        name: criticised(data=DATA.assign(**keys.pop("columns", {})), name=name, **keys)
        for name, keys in analyses.items()
    }
    config = Config.model_construct(analyses={name: subject.analysis for name, subject in subjects.items()})
    sections = comparison_sections(config, {name: subject.fits for name, subject in subjects.items()})
    return text_of(sections) if sections else ""


def test_models_of_the_same_data_are_compared():
    text = compared(
        poisson={"formula": "dist ~ speed", "family": "poisson"},
        negative={"formula": "dist ~ speed", "family": "negbinomial"},
        linear={"formula": "dist ~ speed", **OLS},
    )
    assert re.search(r"Leave-one-out favours negative, by 6[01]\S* in elpd \(standard error 2\d", text)
    assert "Bayes factor for bayes in negative" in text
    assert "A density (linear)" in text
    assert "419.2" not in text


def test_the_baseline_class_does_not_keep_models_apart():
    softmax = {"formula": "band ~ speed", "family": "multinomial", **MLE}
    assert "not tell one and other apart" in compared(one=dict(softmax), other=softmax | {"reference": {"band": "c"}})


def test_reml_never_compares():
    text = compared(
        fixed={"formula": "dist ~ speed", **OLS}, mixed={"formula": "dist ~ (1 | g)", "fits": {"reml": None}}
    )
    assert "REML cannot compare" in text
    assert "favours" not in text


@pytest.mark.parametrize(
    "other",
    [
        {"formula": "log(dist) ~ speed"},
        {"formula": "dist ~ speed", "subset": "speed > 4"},
        {"formula": "dist ~ speed", **weights("frequency")},
        {"formula": "dist ~ speed + z", "columns": {"z": DATA.g.where(DATA.index > 0)}},
    ],
)
def test_other_data_are_never_compared(other):
    assert "AIC" not in compared(one={"formula": "dist ~ speed", **OLS}, other=other | OLS)


def test_equal_values_in_different_rows_are_not_compared():
    binary = {"family": "binomial", **MLE}
    columns = {"a": DATA.speed.where(DATA.index != 0), "b": DATA.speed.where(DATA.index != 1)}
    text = compared(**{name: {"formula": f"far ~ {name}", "columns": columns, **binary} for name in "ab"})
    assert "No comparison is made between a and b" in text
