"""What the posteriors of models with normal errors share: propriety, sigma's distribution, and the exact forms."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtri, poch, stdtrit

from bothways import limits
from bothways.arrays import Floats, inverse_triangle, row_norms, triangle
from bothways.design.design import NewRows
from bothways.inference import existence, tabulate
from bothways.inference.finish import coefficients, finish
from bothways.inference.quantities import Linear, Quantity
from bothways.inference.request import Request
from bothways.inference.solution import Draws, Paths
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.products import product
from bothways.results import Fit
from bothways.threads import shared

_DIRECT_CHAINS = 4
_CELLS_AT_ONCE = 1 << 20  # of the draws, which are too large to copy whole


def impropriety(model: Model, exact_fit_matters: bool = True) -> str | None:
    """Why the posterior does not integrate, if it does not."""
    if model.normal_prior.flat and len(model.reduction.aliased):
        return existence.collinearity(model)
    if exact_fit_matters and model.reduction.rss == 0 and not model.normal_prior.b:
        return existence.EXACT_FIT
    return None


def degrees_of_freedom(model: Model) -> float:
    """Sets the posterior's tails: sigma has moments of every order below it."""
    prior = model.normal_prior
    if prior.used.sigma_from_residuals:
        return model.residual_df
    return prior.a + model.design.n - (len(model.design.names) if prior.flat else 0)


def moment_limits(model: Model) -> tuple[float, float]:
    """For the coefficients and for sigma, under a prior that does not scale with sigma."""
    df = degrees_of_freedom(model)
    return (df if model.normal_prior.flat else np.inf), df


def posterior_notes(model: Model, df: float) -> tuple[str, ...]:
    notes = existence.prior_dependence_notes(model)
    if df <= 4:
        notes += (
            f"With {df:g} degrees of freedom the posterior's tails are so heavy that some means or sds do not exist.",
        )
    return notes


def sigma_interval(sum_of_squares: float, df: float, request: Request) -> dict[str, Floats]:
    """For sigma and sigma^2, when sum_of_squares / sigma^2 is chi-squared."""
    lower, upper = sum_of_squares / chdtri(df, np.array(request.tails))
    return {"lower": np.array([np.sqrt(lower), lower]), "upper": np.array([np.sqrt(upper), upper])}


def exact_posterior(request: Request, model: Model) -> Fit:
    """The normal-gamma posterior. Stacking the prior under the data's factor makes it a least-squares problem."""
    reduction, prior = model.reduction, model.normal_prior
    if cause := impropriety(model, exact_fit_matters=prior.flat):
        return existence.improper(request, model, cause)
    prior_rows = np.c_[prior.root, prior.root @ (prior.mean - reduction.origin)]
    stacked = triangle(np.c_[reduction.r, reduction.z], prior_rows)
    upper = stacked[:-1, :-1]
    misfit = 0.0 if prior.used.sigma_from_residuals else stacked[-1, -1] ** 2
    a = degrees_of_freedom(model)
    b = prior.b + reduction.rss + misfit
    if b <= 1e-28 * (reduction.z @ reduction.z):
        return existence.improper(request, model, existence.EXACT_FIT)
    centre = solve_triangular(upper, stacked[:-1, -1]) + reduction.origin
    factor = inverse_triangle(upper)

    count = min(4 * (request.options.ess or 0), limits.STORED_NUMBERS // 5 // (len(centre) + 2))
    sigma = np.sqrt(b / request.rng.chisquare(a, count - count % _DIRECT_CHAINS))
    working = request.rng.standard_normal((len(centre), len(sigma)))
    printed = np.empty((len(model.to_printed) + 2, len(sigma)))
    printed[-2:] = sigma, sigma**2

    def transform(some: slice) -> None:
        working[:, some] = product(factor, working[:, some]) * sigma[some] + centre[:, None]
        printed[:-2, some] = product(model.to_printed, working[:, some])

    size = _CELLS_AT_ONCE // max(len(centre), 1)
    shared(transform, [slice(start, start + size) for start in range(0, len(sigma), size)])
    draws = Parameters(working.T, {"sigma": sigma}, chains=_DIRECT_CHAINS)
    solution = MultivariateT(model, centre, factor, a, b, Draws(model, draws, request.level, request.rng, a))
    noise = tabulate.estimates(model.auxiliary_keys, _sigma_moments(a, b) | sigma_interval(b, a, request))
    return finish(
        request,
        solution,
        coefficients(solution) + noise,
        statistics={"a_posterior": a, "b_posterior": float(b)},
        prior=prior.used,
        notes=posterior_notes(model, a),
        draws=draws.by_chain(printed),
    )


@dataclass(frozen=True)
class MultivariateT:
    """centre + sigma * factor * normal, with b / sigma^2 chi-squared on a degrees of freedom.

    Linear functions are summarised exactly, and any other by the draws.
    """

    model: Model
    centre: Floats
    factor: Floats
    a: float
    b: float
    draws: Draws

    @property
    def parameters(self) -> Parameters:
        return self.draws.parameters

    def summarise(self, quantity: Quantity, errors: bool = True) -> tabulate.Columns:
        if not isinstance(quantity, Linear):
            return self.draws.summarise(quantity, errors)
        return self._summary(
            quantity.tangent(Parameters(self.centre[None])).value, row_norms(product(quantity.rows, self.factor))
        )

    def predict(self, rows: NewRows, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        centre, spread = rows.x @ self.centre + rows.offset, row_norms(rows.x @ self.factor)
        return self._summary(centre, spread), self._summary(centre, np.sqrt(spread**2 + 1 / rows.precision))

    def forecast(self, paths: Paths, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        return self.draws.forecast(paths, errors)

    def _summary(self, centre: Floats, spread: Floats) -> tabulate.Columns:
        a, b = self.a, self.b
        half = stdtrit(a, (1 + self.draws.level) / 2) * np.sqrt(b / a) * spread
        sd = spread * np.sqrt(b / (a - 2) if a > 2 else np.nan)
        return {"estimate": centre + (0 if a > 1 else np.nan), "sd": sd, "lower": centre - half, "upper": centre + half}


def _sigma_moments(a: float, b: float) -> dict[str, Floats]:
    """sigma^2 is inverse gamma with shape a/2 and scale b/2."""
    mean = np.sqrt(b / 2) / poch((a - 1) / 2, 0.5) if a > 1 else np.nan
    square = b / (a - 2) if a > 2 else np.nan
    square_sd = square * np.sqrt(2 / (a - 4)) if a > 4 else np.nan
    return {"estimate": np.array([mean, square]), "sd": np.array([np.sqrt(square - mean**2), square_sd])}
