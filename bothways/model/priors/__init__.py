"""`auto`, `flat` and user-given priors, as a normal prior on the working coefficients."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.linalg import solve_triangular

from bothways.arrays import Floats, inverse_triangle, row_norms, triangle
from bothways.config.schema import Prior
from bothways.design.coding import by_term
from bothways.design.design import Design
from bothways.design.reduction import Reduction
from bothways.errors import InputError, listing, located
from bothways.model.priors.auto import AUTO_WIDTH, AutoPrior, Pilot, RoughFit, spans_constant
from bothways.results import Learnt, PriorUsed

_PILOT_WIDTH = 10.0  # times the shared prior's
Choice = Literal["auto", "flat"] | Prior | None


@dataclass(frozen=True)
class NormalPrior:
    """The log density is -|root (gamma - mean)|^2 / 2. A flat prior's root has no rows."""

    root: Floats
    mean: Floats
    used: PriorUsed

    @property
    def flat(self) -> bool:
        return not len(self.root)

    @property
    def a(self) -> float:
        """With normal errors, the precision is Gamma(a/2, b/2)."""
        return self.used.a or 0.0

    @property
    def b(self) -> float:
        return self.used.b or 0.0


def response_sd(design: Design, reduction: Reduction) -> float:
    """Of the response less any offset, unless the offset explains it to the last digit."""
    sd = float(np.linalg.norm(reduction.spread[:, -1])) * (design.n / (design.n - 1)) ** 0.5
    return sd or float(np.std(design.store.read("y"), ddof=1))


def unseen_directions(reduction: Reduction, root: Floats) -> Floats:
    """The directions that only the prior informs, each about one prior sd long."""
    return reduction.null_space / row_norms((root[:, : len(reduction.origin)] @ reduction.null_space).T)


def normal_prior(
    design: Design, reduction: Reduction, choice: Choice, learn: Callable[[AutoPrior], Learnt], conjugate: bool = False
) -> NormalPrior:
    """Every fit's prior is built here. A conjugate prior's covariance is in units of sigma^2."""
    size = len(design.names) * len(design.outcomes)
    if choice == "flat":
        prior = NormalPrior(np.zeros((0, size)), np.zeros(size), PriorUsed("flat"))
    elif isinstance(choice, Prior) and _covers_all(choice):
        unused = NormalPrior(np.eye(size), np.zeros(size), PriorUsed("given"))
        prior = _described(design, reduction, choice, unused)
    else:
        prior = _described(design, reduction, choice, _auto(design, reduction, learn, conjugate))
    if design.outline.has("normal errors"):
        used = _with_sigma(design, reduction, choice, prior.used, conjugate)
    else:
        used = replace(prior.used, log_normal=_log_normal_priors(design, reduction))
    if design.groupings:
        used = replace(used, group_scale=response_sd(design, reduction))
    return replace(prior, used=used)


def _log_normal_priors(design: Design, reduction: Reduction) -> dict[str, tuple[float, float]]:
    found = {}
    for parameter in design.distribution.parameters:
        mean, sd = parameter.prior
        unit = (reduction.residual_sd or 1.0) if parameter.has_units else 1.0
        found[parameter.name] = (mean + float(np.log(unit)), sd)
    return found


def gaussian_prior(design: Design, reduction: Reduction, choice: Choice, conjugate: bool = False) -> NormalPrior:
    """The prior of a Gaussian model, which learns from least squares."""
    pilot = _least_squares_pilot(design, reduction)
    return normal_prior(design, reduction, choice, lambda auto: auto.learn(reduction.means[-1:], pilot), conjugate)


def unlearnt_prior(design: Design, reduction: Reduction, choice: Choice) -> NormalPrior:
    """With no effect widened, and `auto` centred on the response's mean in a linear model, or else on zero."""
    centre = float(reduction.means[-1]) if design.outline.linear else 0.0
    return normal_prior(design, reduction, choice, lambda _: Learnt((centre,) * len(design.outcomes), {}))


def check_prior(design: Design, choice: Choice) -> None:
    """Raises what fitting would, without fitting."""
    if isinstance(choice, Prior):
        unlearnt_prior(design, design.reduction(), choice)


def auto_sigma_prior(design: Design, reduction: Reduction) -> tuple[float, float]:
    """a and b. They are zero unless the fit is exact, which would leave the posterior improper."""
    return (0.0, 0.0) if reduction.rss > 0 else (1.0, _error_variance(design, reduction))


def _error_variance(design: Design, reduction: Reduction) -> float:
    if reduction.rss > 0:
        return float(reduction.rss / (design.n - reduction.rank))
    # sigma^2 belongs to a row of weight 1, so it carries the units of precision weights.
    return float(response_sd(design, reduction) ** 2 * reduction.total_weight / design.n)


def _least_squares_pilot(design: Design, reduction: Reduction) -> Pilot:
    def pilot(root: Floats, mean: Floats) -> RoughFit:
        data = np.c_[reduction.r, reduction.z] / np.sqrt(_error_variance(design, reduction))
        stacked = triangle(data, np.c_[root, root @ (mean - reduction.origin)] / _PILOT_WIDTH)
        factor = inverse_triangle(stacked[:-1, :-1])
        return RoughFit(reduction.origin + factor @ stacked[:-1, -1], factor)

    return pilot


def _with_sigma(design: Design, reduction: Reduction, choice: Choice, used: PriorUsed, conjugate: bool) -> PriorUsed:
    if used.kind == "flat":
        return replace(used, a=0.0, b=0.0)
    if isinstance(choice, Prior) and choice.a is not None:
        return replace(used, a=choice.a, b=choice.b, scaled_by_sigma=conjugate)
    a, b = auto_sigma_prior(design, reduction)
    # A conjugate prior counts as k further observations of sigma, which an automatic one has no right to.
    from_residuals = conjugate and used.kind != "given" and not b
    return replace(used, a=a, b=b, scaled_by_sigma=conjugate, sigma_from_residuals=from_residuals)


def _auto(design: Design, reduction: Reduction, learn: Callable[[AutoPrior], Learnt], conjugate: bool) -> NormalPrior:
    scale = 1.0
    if design.outline.linear:
        level = 0.0 if spans_constant(design, reduction) else reduction.means[-1]
        scale = float(np.hypot(response_sd(design, reduction), level))
    auto = AutoPrior(design, reduction, AUTO_WIDTH * scale)
    learnt = learn(auto)
    unit = _error_variance(design, reduction) ** 0.5 if conjugate else 1.0
    form: Literal["centred", "origin"] = "centred" if auto.centred else "origin"
    used = PriorUsed("auto", auto_form=form, auto_slopes=auto.slopes, learnt=learnt, auto_sd=auto.sd / unit)
    return NormalPrior(auto.root(learnt.added) * unit, auto.mean(np.array(learnt.centres)), used)


def _covers_all(prior: Prior) -> bool:
    """Only a mapping can leave a term to `auto`."""
    spread = prior.sd if prior.sd is not None else prior.variance
    return spread is not None and not isinstance(spread, dict) and not isinstance(prior.mean, dict)


def _described(design: Design, reduction: Reduction, choice: Choice, prior: NormalPrior) -> NormalPrior:
    """With whatever the user stated in place, and each printed coefficient's mean and sd in `used`."""
    to_printed = np.kron(np.eye(len(design.outcomes)), reduction.to_printed)
    factor, means = to_printed @ inverse_triangle(prior.root), to_printed @ prior.mean
    if isinstance(choice, Prior) and (choice.variance is not None or choice.sd is not None):
        with located("prior"):
            factor, means, named = _given(design, choice, factor, means)
        used = PriorUsed("given", learnt=prior.used.learnt) if named.all() else replace(prior.used, kind="partly given")
        root = solve_triangular(factor, to_printed, lower=True)
        prior = NormalPrior(root, solve_triangular(to_printed, means, unit_diagonal=True), used)
    sds = row_norms(factor)
    correlated = np.abs((factor / sds[:, None]) @ (factor / sds[:, None]).T - np.eye(len(sds))).max() > 1e-9
    described = replace(prior.used, means=tuple(means.tolist()), sds=tuple(sds.tolist()), correlated=bool(correlated))
    return replace(prior, used=described)


def _given(design: Design, prior: Prior, auto_factor: Floats, auto_means: Floats) -> tuple[Floats, Floats, np.ndarray]:
    """A lower Cholesky factor and means for the printed coefficients, and which of them the user named."""
    key, spread = ("sd", prior.sd) if prior.sd is not None else ("variance", prior.variance)
    means = _by_coefficient(design, "mean", 0.0 if prior.mean is None else prior.mean)
    if isinstance(spread, list) and spread and isinstance(spread[0], list):
        factor = _cholesky(design, spread)
        return factor, np.where(np.isnan(means), auto_means, means), np.ones(len(means), bool)
    sds = _by_coefficient(design, key, spread) ** (1.0 if key == "sd" else 0.5)
    # Beside a mapping, a single number is for the mapping's terms.
    mapped = [~np.isnan(v) for given, v in ((prior.mean, means), (spread, sds)) if isinstance(given, dict)]
    listed = isinstance(prior.mean, list) or isinstance(spread, list)
    named = np.any(mapped, axis=0) if mapped and not listed else np.ones(len(means), bool)
    factor = np.diag(np.where(np.isnan(sds), row_norms(auto_factor), sds))
    factor[np.ix_(~named, ~named)] = triangle(auto_factor[~named].T).T
    return factor, np.where(named & ~np.isnan(means), means, auto_means), named


def _by_coefficient(design: Design, key: str, given: Any) -> Floats:
    """NaN where a mapping is silent. What is given for one multinomial class holds for all."""
    names, classes = design.names, len(design.outcomes)
    if isinstance(given, dict):
        with located(key):
            return np.tile(by_term(names, given), classes)
    if isinstance(given, list) and len(given) not in (len(names), len(names) * classes):
        raise InputError(f"`{key}` lists {len(given)} numbers, but {_coefficients(design)}")
    return np.resize(np.array(given, dtype=float), len(names) * classes)


def _cholesky(design: Design, rows: list[Any]) -> Floats:
    k, classes = len(design.names), len(design.outcomes)
    if len(rows) not in (k, k * classes) or any(len(row) != len(rows) for row in rows):
        raise InputError(f"`variance` must be a square matrix of the right size: {_coefficients(design)}")
    matrix = np.kron(np.eye(k * classes // len(rows)), rows)
    try:
        if np.allclose(matrix, matrix.T, rtol=1e-9, atol=0):
            return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        pass
    raise InputError("`variance` must be a covariance matrix: symmetric and positive definite.")


def _coefficients(design: Design) -> str:
    return f"the model has {len(design.names)} coefficients: {listing(design.names)}."
