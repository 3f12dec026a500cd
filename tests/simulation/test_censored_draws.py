"""Simulated censored times look like the data that they were fitted to."""

import numpy as np
import pandas as pd
import pytest

from bothways.coverage.simulation import Responses
from bothways.families.support import Times
from bothways.inference.request import Case
from support import ROOT
from support.fitting import fit, rows

LUNG = pd.read_csv(ROOT / "examples/survival/lung.csv").dropna()


@pytest.mark.parametrize(("family", "more"), [("cox", " + strata(sex)"), ("weibull", "")])
def test_the_draws_keep_the_effect_and_the_censoring(family, more):
    formula, keys = f"Surv(time, status) ~ ecog{more}", {"family": family, "fits": {"mle": None}}
    result = fit(formula, LUNG, event="dead", **keys)
    subject = result._subject
    case = Case("lung", subject.design, subject.analysis.fits, 0.95, 1, list(subject.fits))
    times, is_event = Times.unpack(Responses(case, subject.fits[0], 50).draw(np.random.default_rng(1)))
    assert times.max() <= LUNG.time.max()
    assert is_event.mean() == pytest.approx((LUNG.status == "dead").mean(), abs=0.03)
    drawn = pd.concat([LUNG] * 50, ignore_index=True).assign(time=times, status=is_event)
    again = rows(fit(formula, drawn, **keys), "mle")
    assert (np.abs(again.estimate - rows(result, "mle").estimate) < 3.5 * again.sd).all()
