"""Any parameter of a family can have columns of its own in the likelihood. The answers are glmmTMB's `dispformula`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bothways.config.schema import Analysis
from bothways.design.build import build_design
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.posterior import Posterior, find_mode
from support.oracles import REFERENCE, frozen


@pytest.mark.parametrize(("family", "in_r"), [("gaussian", "gaussian"), ("negbinomial", "nbinom2"), ("gamma", "Gamma")])
def test_a_second_linear_predictor_matches_glmmtmb(family, in_r, tmp_path):
    analysis = Analysis(data="data/airquality.csv", formula="Ozone ~ Temp", family=family)
    model = Model(build_design(analysis, REFERENCE, tmp_path / "store"))
    wind = pd.read_csv(REFERENCE / analysis.data).dropna(subset="Ozone").Wind
    likelihood = replace(Likelihood.of(model), free=(np.c_[np.ones(len(wind)), wind - 10],))
    mode = find_mode(Posterior.flat(likelihood))
    estimate = np.r_[model.to_printed @ likelihood.working(mode.point), mode.point[2:]]
    factor = np.r_[model.to_printed @ likelihood.to_working @ mode.factor, mode.factor[2:]]
    expected = frozen("families")[f"submodel {in_r}"]
    np.testing.assert_allclose(estimate, expected["estimate"], rtol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(factor, axis=1), expected["sd"], rtol=1e-5)
