"""What the Gaussian methods share: propriety, the distribution of sigma, and the exact posterior."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtri, poch, stdtrit

from bothways import limits
from bothways.arrays import Floats, Integers, inverse_triangle, row_norms, triangle
from bothways.data.design import NewRows
from bothways.inference import existence, tabulate
from bothways.inference.finish import finish
from bothways.inference.request import Request
from bothways.inference.solution import Draws, Paths
from bothways.priors import NormalPrior
from bothways.records import Fit

_DIRECT_CHAINS = 4


def impropriety(request: Request, prior: NormalPrior, exact_fit_matters: bool = True) -> str | None:
    """Why the posterior does not integrate, if it does not."""
    design, reduction = request.design, request.reduction
    if prior.flat and len(reduction.aliased):
        return existence.collinearity(design, reduction)
    if exact_fit_matters and reduction.rss == 0 and not prior.used.b:
        return existence.EXACT_FIT
    return None


def degrees_of_freedom(request: Request, prior: NormalPrior) -> float:
    """Sets the posterior's tails: sigma has moments of every order below it."""
    if prior.used.sigma_from_residuals:
        return request.design.n - request.reduction.rank
    return (prior.used.a or 0.0) + request.design.n - prior.flat * len(request.design.names)


def sigma_interval(sum_of_squares: float, df: float, request: Request) -> dict[str, Floats]:
    """For sigma and sigma^2, when sum_of_squares / sigma^2 is chi-squared."""
    lower, upper = sum_of_squares / chdtri(df, np.array(request.tails))
    return {"lower": np.array([np.sqrt(lower), lower]), "upper": np.array([np.sqrt(upper), upper])}


def missing_moments_notes(df: float) -> tuple[str, ...]:
    if df > 4:
        return ()
    return (f"With {df:g} degrees of freedom the posterior's tails are so heavy that some means or sds do not exist.",)


def exact_posterior(request: Request, prior: NormalPrior) -> Fit:
    """The normal-gamma posterior. Stacking the prior under the data's factor makes it a least-squares problem."""
    design, reduction = request.design, request.reduction
    if cause := impropriety(request, prior, exact_fit_matters=prior.flat):
        return existence.improper(design, cause, prior.used)
    pull = prior.root @ (prior.mean - reduction.origin)
    stacked = triangle(np.c_[reduction.r, reduction.z], np.c_[prior.root, pull])
    upper = stacked[:-1, :-1]
    misfit = 0.0 if prior.used.sigma_from_residuals else stacked[-1, -1] ** 2
    a, b = degrees_of_freedom(request, prior), (prior.used.b or 0.0) + reduction.rss + misfit
    if b <= 1e-28 * (reduction.z @ reduction.z):
        return existence.improper(design, existence.EXACT_FIT, prior.used)
    mean, factor = solve_triangular(upper, stacked[:-1, -1]) + reduction.origin, inverse_triangle(upper)

    student = _Student(mean, factor, a, b, request.level, _direct_draws(request, mean, factor, a, b))
    sigma = student.draws.sigma
    assert sigma is not None
    fit = Fit(
        "credible",
        tabulate.estimates(tabulate.coefficient_keys(design), student.linear(reduction.to_printed))
        + tabulate.estimates(tabulate.SIGMA, _sigma_moments(a, b) | sigma_interval(b, a, request)),
        **tabulate.predictions(design, student.predict),
        statistics={"n": design.n, "a_posterior": a, "b_posterior": float(b)},
        prior=prior.used,
        notes=existence.prior_dependence_notes(design, reduction) + missing_moments_notes(a),
        draws=np.concatenate([np.tensordot(reduction.to_printed, student.draws.values, 1), [sigma, sigma**2]]),
    )
    return finish(request, fit, student)


@dataclass(frozen=True)
class _Student:
    """centre + sigma * factor * normal, with b / sigma^2 chi-squared on a degrees of freedom."""

    centre: Floats
    factor: Floats
    a: float
    b: float
    level: float
    draws: Draws

    def linear(self, rows: Floats, means: Integers | None = None) -> tabulate.Columns:
        return self._summary(rows @ self.centre, row_norms(rows @ self.factor))

    def predict(self, rows: NewRows, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        centre, spread = rows.x @ self.centre + rows.offset, row_norms(rows.x @ self.factor)
        return self._summary(centre, spread), self._summary(centre, np.sqrt(spread**2 + 1 / rows.precision))

    def forecast(self, paths: Paths, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        return self.draws.forecast(paths, errors)

    def _summary(self, centre: Floats, spread: Floats) -> tabulate.Columns:
        a, b = self.a, self.b
        half = stdtrit(a, (1 + self.level) / 2) * np.sqrt(b / a) * spread
        sd = spread * np.sqrt(b / (a - 2) if a > 2 else np.nan)
        return {"estimate": centre + (0 if a > 1 else np.nan), "sd": sd, "lower": centre - half, "upper": centre + half}


def _sigma_moments(a: float, b: float) -> dict[str, Floats]:
    """sigma^2 is inverse gamma with shape a/2 and scale b/2."""
    mean = np.sqrt(b / 2) / poch((a - 1) / 2, 0.5) if a > 1 else np.nan
    square = b / (a - 2) if a > 2 else np.nan
    square_sd = square * np.sqrt(2 / (a - 4)) if a > 4 else np.nan
    return {"estimate": np.array([mean, square]), "sd": np.array([np.sqrt(square - mean**2), square_sd])}


def _direct_draws(request: Request, centre: Floats, factor: Floats, a: float, b: float) -> Draws:
    wanted = min(4 * (request.options.ess or 0), limits.STORED_NUMBERS // 5 // (len(centre) + 2))
    sigma = np.sqrt(b / request.rng.chisquare(a, (_DIRECT_CHAINS, wanted // _DIRECT_CHAINS)))
    noise = np.tensordot(factor, request.rng.standard_normal((len(centre), *sigma.shape)), 1)
    return Draws(centre[:, None, None] + sigma * noise, sigma, request.level, request.rng, a)
