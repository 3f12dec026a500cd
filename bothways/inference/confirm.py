"""A generalised linear model's estimate and covariance from statsmodels, checked against the mode already found."""

import warnings
from typing import Any

import numpy as np
from statsmodels.base.model import LikelihoodModel
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from bothways.arrays import Floats
from bothways.families import Family
from bothways.inference.likelihood import Likelihood
from bothways.inference.mode import Mode

_links = families.links
_FAMILIES = {
    "Logit": lambda _: families.Binomial(),
    "Probit": lambda _: families.Binomial(_links.Probit()),
    "Cloglog": lambda _: families.Binomial(_links.CLogLog()),
    "Poisson": lambda _: families.Poisson(),
    "NegativeBinomial": lambda family: families.NegativeBinomial(alpha=1 / family.parameter),
    "Gamma": lambda _: families.Gamma(_links.Log()),
}


class _OwnLikelihood(LikelihoodModel):  # type: ignore[misc]
    """Where statsmodels' own models fail: MNLogit ignores weights, and GLM clips means near 0 and 1."""

    def __init__(self, likelihood: Likelihood) -> None:
        super().__init__(likelihood.y[0], likelihood.z, hasconst=False)
        self.likelihood = likelihood

    def loglike(self, params: Floats) -> float:
        return float(self.likelihood.log_density(params[None])[0])

    def score(self, params: Floats) -> Floats:
        return self.likelihood.gradient(params[None])[0]

    def hessian(self, params: Floats) -> Floats:
        return -self.likelihood.information(params, expected=True)


def statsmodels_solution(likelihood: Likelihood, mode: Mode) -> tuple[Floats, Floats] | None:
    """The estimate and a factor of its covariance, or None unless statsmodels stays at the mode.

    Its Newton steps are undamped and can run away, so it starts there.
    """
    options: dict[str, Any] = {"start_params": mode.theta, "method": "newton", "maxiter": 20, "disp": False}
    family, name = likelihood.family, type(likelihood.family).__name__
    with warnings.catch_warnings(action="ignore"):
        try:
            if name in _FAMILIES and family.variance(likelihood.eta(mode.theta)).min() > 1e-9:
                data = {"offset": likelihood.offset, "var_weights": likelihood.weights, "hasconst": False}
                model = GLM(likelihood.y[0], likelihood.z, _FAMILIES[name](family), **data)  # type: ignore[no-untyped-call]
                # Its IRLS start takes three times the memory. "eim" is the expected information, as in R.
                results = model.fit(max_start_irls=0, cov_type="eim", scale=_scale(family), **options)
            else:
                results = _OwnLikelihood(likelihood).fit(**options)
            factor = np.linalg.cholesky(results.cov_params())
        except (np.linalg.LinAlgError, ValueError):
            return None
    standard_errors_apart = np.linalg.norm(np.linalg.solve(mode.factor, results.params - mode.theta))
    return (results.params, factor) if standard_errors_apart < 1e-3 else None


def _scale(family: Family) -> float:
    return float(1 / family.parameter) if getattr(family, "term", "") == "shape" else 1.0  # type: ignore[attr-defined]
