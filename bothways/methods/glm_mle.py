"""Maximum likelihood for generalised linear models, with Wald intervals."""

import warnings
from typing import Any

import numpy as np
from statsmodels.base.model import LikelihoodModel
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from bothways.arrays import Floats
from bothways.checks.dispersion import dispersion
from bothways.data.design import NewRows
from bothways.inference import existence, tabulate
from bothways.inference.likelihood import Likelihood
from bothways.inference.mode import Mode, Posterior, find_mode
from bothways.inference.request import Request
from bothways.inference.separation import find_separation, null_space
from bothways.inference.wald import Wald
from bothways.records import Fit, finite

_STATSMODELS_FAMILIES = {"binomial": families.Binomial, "poisson": families.Poisson}


def fit(request: Request) -> Fit:
    design, reduction = request.design, request.reduction
    if design.rows < len(design.names):
        cause = existence.collinearity(design, reduction)
        return existence.without_numbers(design, "confidence", f"The maximum likelihood is not unique: {cause}.")
    classes = len(design.outcomes)
    basis = reduction.basis * np.sqrt(reduction.total_weight)
    to_printed = np.kron(np.eye(classes), reduction.to_printed_without_aliased() @ basis)
    absent = np.tile(np.isin(np.arange(len(design.names)), reduction.aliased), classes)
    to_printed[absent] = 0
    likelihood, notes = Likelihood.of(design, basis), existence.aliasing_notes(design, reduction)
    mode = find_mode(Posterior.flat(likelihood))

    # Under separation the remaining rows still determine whatever the runaway directions leave alone.
    fitted, inside = likelihood, np.eye(likelihood.dimension)
    if separation := find_separation(likelihood, mode):
        clause = separation.clause(design, to_printed)
        notes += (f"Not estimable: {clause}. {existence.USE_A_PROPER_PRIOR}",)
        absent |= separation.affects(to_printed)
        inside = null_space(separation.directions.T)
        if classes > 1 or not inside.shape[1]:
            return existence.without_numbers(design, "confidence", " ".join(notes))
        fitted = likelihood.restricted(~separation.rows, inside)
        mode = find_mode(Posterior.flat(fitted))
    solution = _statsmodels_solution(design.family, fitted, mode) if mode.converged else None
    if solution is None:
        failure = "Maximum likelihood did not converge, so there are no estimates. Look for extreme values."
        return existence.without_numbers(design, "confidence", failure, status="not_converged")
    theta, factor = solution
    wald = Wald(inside @ theta, inside @ factor, request.tails)

    def predict(rows: NewRows, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        z = rows.x @ basis
        unknown = ~reduction.estimable(rows.x) | (separation.affects(z) if separation else False)
        mean, new = wald.predict(likelihood.family, z, rows.offset)
        return tabulate.blanked(mean, unknown), tabulate.blanked(new, unknown)

    spread, spread_notes = dispersion(request, fitted, theta)
    return Fit(
        "confidence",
        tabulate.estimates(tabulate.coefficient_keys(design), tabulate.blanked(wald.linear(to_printed), absent)),
        **tabulate.predictions(design, predict),
        statistics=_statistics(request, likelihood, fitted.log_density(theta[None])[0]) | spread,
        notes=notes + spread_notes,
    )


class _OwnLikelihood(LikelihoodModel):  # type: ignore[misc]
    """Where statsmodels' own models fail: MNLogit ignores weights, and GLM clips probabilities near 0 and 1."""

    def __init__(self, likelihood: Likelihood) -> None:
        super().__init__(likelihood.y[0], likelihood.z, hasconst=False)
        self.likelihood = likelihood

    def loglike(self, params: Floats) -> float:
        return float(self.likelihood.log_density(params[None])[0])

    def score(self, params: Floats) -> Floats:
        return self.likelihood.gradient(params[None])[0]

    def hessian(self, params: Floats) -> Floats:
        return -self.likelihood.information(params)


def _statsmodels_solution(family: str, likelihood: Likelihood, mode: Mode) -> tuple[Floats, Floats] | None:
    """The estimate and a factor of its covariance, or None unless statsmodels confirms the mode.

    Its Newton steps are undamped and can run away, so it starts from the mode already found.
    """
    options: dict[str, Any] = {"start_params": mode.theta, "method": "newton", "maxiter": 20, "disp": False}
    with warnings.catch_warnings(action="ignore"):
        try:
            if family in _STATSMODELS_FAMILIES and likelihood.family.variance(likelihood.eta(mode.theta)).min() > 1e-9:
                model = GLM(
                    likelihood.y[0],
                    likelihood.z,
                    _STATSMODELS_FAMILIES[family](),
                    offset=likelihood.offset,
                    var_weights=likelihood.weights,
                    hasconst=False,
                )
                # Its IRLS start takes three times the memory. "eim" is the expected information, as in R.
                results = model.fit(max_start_irls=0, cov_type="eim", **options)
            else:
                results = _OwnLikelihood(likelihood).fit(**options)
            factor = np.linalg.cholesky(results.cov_params())
        except (np.linalg.LinAlgError, ValueError):
            return None
    standard_errors_apart = np.linalg.norm(np.linalg.solve(mode.factor, results.params - mode.theta))
    return (results.params, factor) if standard_errors_apart < 1e-3 else None


def _statistics(request: Request, likelihood: Likelihood, maximum: float) -> dict[str, float | None]:
    """Separated rows add nothing to `maximum`, as their probability tends to 1."""
    design, family, weights = request.design, likelihood.family, likelihood.weights
    log_likelihood = maximum + weights @ family.constant(likelihood.y, design.vector("trials", 1.0))
    values = {
        "n": design.n,
        "df_residual": design.n - likelihood.dimension,
        "log_likelihood": log_likelihood,
        "aic": 2 * likelihood.dimension - 2 * log_likelihood,
        "deviance": max(2 * (weights @ family.saturated(likelihood.y) - maximum), 0.0),
    }
    return {name: finite(value) for name, value in values.items()}
