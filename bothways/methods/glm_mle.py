"""Maximum likelihood for generalised linear models, with Wald intervals."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from bothways.arrays import Floats, Mask
from bothways.checks.dispersion import dispersion, pearson
from bothways.families import Dispersed, Poisson
from bothways.families.log_link import Gamma
from bothways.inference import existence, tabulate
from bothways.inference.confirm import statsmodels_solution
from bothways.inference.deviance import analysis_of_deviance
from bothways.inference.dispersed import DispersedPosterior
from bothways.inference.finish import finish
from bothways.inference.likelihood import Likelihood
from bothways.inference.mode import Posterior, find_mode
from bothways.inference.request import Request
from bothways.inference.response_scale import glm_predictor
from bothways.inference.sandwich import ROUNDING, Robust, Scores, sandwich
from bothways.inference.separation import find_separation, null_space
from bothways.inference.solution import Wald
from bothways.records import Estimate, Fit, finite

_FAILED = "Maximum likelihood did not converge, so there are no estimates. Look for extreme values."
_QUASI_LIKELIHOOD = (
    "The response is fractional, so this is a quasi-likelihood fit: it models only the mean, and has no likelihood."
)
_POISSON_LIMIT = (
    "The counts vary no more than a Poisson model allows, so theta is infinite and has no estimate. "
    "The coefficients are the Poisson model's."
)


def fit(request: Request) -> Fit:
    design, reduction, classes = request.design, request.reduction, np.eye(len(request.design.outcomes))
    if shortage := existence.too_few_rows(design, reduction):
        return shortage
    basis = reduction.basis * np.sqrt(reduction.total_weight)
    to_working, to_printed = np.kron(classes, basis), np.kron(classes, reduction.to_printed)
    likelihood, notes = Likelihood.of(design, basis), existence.aliasing_notes(design, reduction)
    whole = mode = find_mode(Posterior.flat(likelihood))

    # Under separation the remaining rows still determine whatever the runaway directions leave alone.
    fitted, inside, rows = likelihood, np.eye(likelihood.dimension), np.arange(design.rows)
    if separation := find_separation(likelihood, mode):
        clause = separation.clause(design, to_printed @ to_working)
        notes += (f"Not estimable: {clause}. {existence.USE_A_PROPER_PRIOR}",)
        inside, rows = null_space(separation.directions.T), rows[~separation.rows]
        if len(classes) > 1 or not inside.shape[1]:
            return existence.without_numbers(design, "confidence", " ".join(notes))
        fitted = likelihood.restricted(~separation.rows, inside)
        mode = find_mode(Posterior.flat(fitted))

    auxiliary: tuple[Estimate, ...] = ()
    df = design.n - reduction.rank if design.family == "gamma" else np.inf
    if isinstance(fitted.family, Dispersed):
        fitted, estimate, converged = _with_dispersion(request, fitted, fitted.family)
        if design.family == "gamma" and estimate.estimate is None:
            return existence.without_numbers(design, "confidence", f"Not estimable: {existence.EXACT_FIT}.")
        auxiliary, notes = (estimate,), notes + (_POISSON_LIMIT,) * (estimate.estimate is None)
        likelihood, mode = replace(likelihood, family=fitted.family), find_mode(Posterior.flat(fitted), mode.theta)
        mode = replace(mode, converged=mode.converged and converged)
    solution = statsmodels_solution(fitted, mode) if mode.converged else None
    if solution is None:
        return existence.without_numbers(design, "confidence", _FAILED, status="not_converged")
    theta, factor = solution
    errors = Robust(factor, df) if request.options.se == "classical" else _robust(request, fitted, theta, factor, rows)

    def finite_limit(x: Floats) -> Mask:
        return ~separation.affects(x @ to_working) if separation else np.ones(len(x), bool)

    wald = Wald(to_working @ inside @ theta, to_working @ inside @ errors.factor, request.level, errors.df)
    classical = request.options.se == "classical"
    if not classical:
        rounding = ROUNDING * to_working @ inside @ factor
        wald = replace(wald, rounding=rounding, negligible=rounding)
    absent = np.tile(reduction.is_arbitrary, len(classes)) | ~finite_limit(to_printed)
    coefficients = tabulate.blanked(wald.linear(to_printed), absent)
    wald = replace(wald, known=lambda x: reduction.estimable(x) & finite_limit(x))
    spread, spread_notes = dispersion(request, fitted, theta)
    estimates = tabulate.estimates(tabulate.coefficient_keys(design), coefficients)
    if design.response.fractional:
        notes += (_QUASI_LIKELIHOOD,)
    found = Fit(
        "confidence",
        estimates + auxiliary,
        **tabulate.predictions(design, glm_predictor(design, fitted.family, wald)),
        statistics=_statistics(request, likelihood, fitted.log_density(theta[None])[0], inside @ theta) | spread,
        anova=analysis_of_deviance(request, likelihood, whole) if classical else (),
        notes=notes + (errors.notes or existence.zero_error_notes(estimates)) + spread_notes * classical,
    )
    return finish(request, found, wald)


def _with_dispersion(request: Request, likelihood: Likelihood, family: Dispersed) -> tuple[Likelihood, Estimate, bool]:
    """The likelihood at the fitted parameter, its estimate with an interval from the log scale, and convergence."""
    mode = DispersedPosterior(Posterior.flat(likelihood), family, prior_sd=np.inf).mode()
    if mode is None:
        return replace(likelihood, family=Poisson()), Estimate("auxiliary", "", family.term), True
    value, log_sd = np.exp(mode.theta[-1]), mode.factor[-1, -1]
    if isinstance(family, Gamma):
        # As in R, standard errors use Pearson's estimate of the dispersion.
        df = request.design.n - request.reduction.rank
        fitted: Dispersed = Gamma(df / pearson(likelihood, mode.theta[:-1]))
    else:
        fitted = family.at(mode.theta[-1])
    with np.errstate(over="ignore"):
        ends = value * np.exp(ndtri(np.array(request.tails)) * log_sd)
    estimate = Estimate("auxiliary", "", family.term, float(value), float(value * log_sd), *map(finite, ends))
    return replace(likelihood, family=fitted), estimate, mode.converged


def _robust(request: Request, likelihood: Likelihood, theta: Floats, bread: Floats, rows: np.ndarray) -> Robust:
    def scores(some: slice) -> Scores:
        eta, weights = likelihood.eta(theta, some), likelihood.weights[some]
        score = likelihood.family.score(likelihood.y[:, some], eta) * weights
        return Scores(likelihood.z[some], score, likelihood.family.information(eta)[0, 0] * weights, rows[some])

    return sandwich(request, bread, map(scores, likelihood.row_blocks()))


def _statistics(request: Request, likelihood: Likelihood, maximum: float, theta: Floats) -> dict[str, float | None]:
    """Separated rows add nothing to `maximum`, as their probability tends to 1."""
    design, family, weights = request.design, likelihood.family, likelihood.weights
    deviance = max(2 * (weights @ family.saturated(likelihood.y) - maximum), 0.0)
    if isinstance(family, Gamma):  # R's logLik takes the mean deviance for the dispersion
        deviance /= family.parameter
        family = Gamma(weights.sum() / deviance)
        maximum = replace(likelihood, family=family).log_density(theta[None])[0]
    log_likelihood = maximum + weights @ family.constant(likelihood.y, design.vector("trials", 1.0))
    values = {
        "n": design.n,
        "df_residual": design.n - likelihood.dimension,
        "log_likelihood": log_likelihood,
        "aic": 2 * (likelihood.dimension + (design.family in ("gamma", "negbinomial"))) - 2 * log_likelihood,
        "deviance": deviance,
    }
    if design.response.fractional:
        del values["log_likelihood"], values["aic"]
    return {name: finite(value) for name, value in values.items()}
