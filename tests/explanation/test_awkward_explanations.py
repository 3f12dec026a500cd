"""Every model is explained or skipped cleanly, and its explanation can be stored and printed."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bothways import serial
from bothways.report import explanation
from bothways.report.html import render_html
from bothways.report.pdf import render_pdf
from bothways.report.section import build_section
from bothways.report.view import Document
from bothways.results import Fit
from support import cars
from support.awkward import HOSTILE
from support.fitting import fit

DATA = cars().assign(
    w=np.arange(50) % 3 + 1,
    g=[f"g{i % 7}" for i in range(50)],
    odd=[HOSTILE, "plain"] * 25,
    day=np.datetime64("2024-01-01") + np.arange(50),
    one=1.0,
)
WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 61))).add_prefix("x")
FAST = {"ess": 200}
LINEAR = {"fits": {"ols": None, "noninformative": FAST, "conjugate": FAST, "gibbs": FAST}}
BOTH = {"fits": {"mle": None, "bayes": FAST}}
TIGHT = {"prior": {"mean": 0, "sd": 0.01}, **FAST}
CASES = {
    "intercept only": ("dist ~ 1", DATA, LINEAR),
    "no intercept": ("dist ~ 0 + speed + g", DATA, LINEAR),
    "aliased": ("dist ~ speed + I(2 * speed) + one", DATA, LINEAR),
    "n below k": ("dist ~ speed + w + day", DATA.iloc[[0, 4, 8]], LINEAR),
    "n is k": ("dist ~ speed", DATA.iloc[1:3], LINEAR),
    "one df": ("dist ~ speed", DATA.iloc[[0, 20, 49]], LINEAR),
    "exact": ("I(2 * speed) ~ speed", DATA, LINEAR),
    "far": ("dist ~ I(speed + 1e14) * w", DATA, LINEAR),
    "far counts": ("dist ~ I(speed + 1e14)", DATA, {"family": "poisson", **BOTH}),
    "precision": ("dist ~ speed + odd", DATA, {"weights": {"column": "w", "kind": "precision"}, **LINEAR}),
    "frequency": ("dist ~ speed + day", DATA, {"weights": {"column": "w", "kind": "frequency"}, **LINEAR}),
    "offset": ("dist ~ speed + w + offset(log(speed))", DATA, {"family": "negbinomial", **BOTH}),
    "counts": ("cbind(w, 3 - w) ~ speed + odd", DATA, {"family": "binomial", **BOTH}),
    "aliased counts": ("dist ~ speed + I(2 * speed)", DATA, {"family": "poisson", **BOTH}),
    "separated": ("I(speed > 15) ~ speed", DATA, {"family": "binomial", **BOTH}),
    "classes": ("factor(w) ~ speed + odd", DATA, {"family": "multinomial", **BOTH}),
    "gamma": ("dist ~ sqrt(speed - 4) + w", DATA, {"family": "gamma", **BOTH}),
    "mixed": ("dist ~ speed + w + (1 | g)", DATA, BOTH),
    "autoregressive": ("dist ~ speed + w", DATA, {"order_by": ".row", "ar": 1, **BOTH}),
    "lagged": ("dist ~ lag(dist, 1) + speed", DATA, {"order_by": ".row", **LINEAR}),
    "penalised": ("dist ~ speed + w", DATA, {"fits": {"ols": None, "ridge": None, "bayes_lasso": FAST}}),
    "tight": ("dist ~ speed", DATA, {"fits": {"ols": None, "conjugate": TIGHT, "gibbs": TIGHT}}),
    "not converged": ("dist ~ speed", DATA, {"fits": {"ols": None, "gibbs": {"max_draws": 1000}}}),
    "wide": ("x0 ~ .", WIDE, {"fits": {"ols": None, "conjugate": TIGHT}}),
}


@pytest.mark.parametrize("name", CASES)
def test_it_is_explained_stored_and_printed(name, tmp_path):
    formula, data, keys = CASES[name]
    subject = fit(formula, data, checks=True, **keys)._subject
    for found in subject.fits:
        assert found.explanation.failed == () if found.status == "ok" else found.explanation is None
        assert len({e.key for e in found.estimates}) == len(found.estimates)
    serial.save(tmp_path / "fits.json", [replace(found, draws=None, solution=None) for found in subject.fits], Fit)
    assert [f.explanation for f in serial.load(tmp_path / "fits.json", Fit)] == [f.explanation for f in subject.fits]
    section = build_section(subject, [explanation.blocks])
    document = Document("t", "s", section.findings, (section,))
    page = render_html(document).partition("<body")[2]
    assert not re.search(r"\b(nan|None|inf)\b", re.sub(r"<[^>]*>", "", page)) and "<script>document" not in page
    if name in ("precision", "classes", "wide"):
        assert render_pdf(document).startswith(b"%PDF")


def test_the_same_seed_gives_the_same_explanation():
    one, two = (fit("dist ~ speed", DATA, checks=True, family="poisson", **BOTH).fits["bayes"] for _ in range(2))
    assert one.explanation.tipping[0].route == "refitted"
    assert one == two


def test_a_breakdown_costs_only_its_own_step(monkeypatch):
    def broken(*_):
        raise np.linalg.LinAlgError

    monkeypatch.setattr("bothways.assessment.tipping_points", broken)
    result = fit("dist ~ speed", DATA, checks=True, fits={"gibbs": FAST})
    assert result.fits["gibbs"].explanation.predictive
    assert "has no tipping points" in str(build_section(result._subject, [explanation.blocks]))
