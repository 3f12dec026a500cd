"""`auto`, `flat` and user-given priors, as a normal prior on the working coefficients."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.linalg import solve_triangular

from bothways.arrays import Floats, inverse_triangle, row_norms, triangle
from bothways.config.schema import Prior
from bothways.data.derived import by_term
from bothways.data.design import Design
from bothways.data.reduction import Reduction
from bothways.errors import InputError, listing, located
from bothways.records import PriorUsed

AUTO_WIDTH = 2.5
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


def response_sd(design: Design, reduction: Reduction) -> float:
    """Of the response less any offset, unless the offset explains it to the last digit."""
    sd = float(np.linalg.norm(reduction.spread[:, -1])) * (design.n / (design.n - 1)) ** 0.5
    return sd or float(np.std(design.store.read("y"), ddof=1))


def unseen_directions(reduction: Reduction, prior: NormalPrior) -> Floats:
    """The directions that only the prior informs, each about one prior sd long."""
    return reduction.null_space / row_norms((prior.root[:, : len(reduction.origin)] @ reduction.null_space).T)


def gaussian_prior(design: Design, reduction: Reduction, choice: Choice, conjugate: bool = False) -> NormalPrior:
    """With `a` and `b` in `used`. A conjugate prior's covariance is in units of sigma^2."""
    variance = response_sd(design, reduction) ** 2
    through_origin = not _spans_constant(design, reduction)
    scale = np.sqrt(variance + reduction.means[-1] ** 2 * through_origin)
    # sigma^2 belongs to a row of weight 1, so it carries the units of precision weights.
    error_variance = variance * reduction.total_weight / design.n
    a, b = 1.0, error_variance
    if reduction.rss > 0:
        a, b, error_variance = 0.0, 0.0, reduction.rss / (design.n - reduction.rank)
    if choice == "flat":
        a, b = 0.0, 0.0
    elif isinstance(choice, Prior) and choice.a is not None and choice.b is not None:
        a, b = choice.a, choice.b
    scale /= np.sqrt(error_variance) if conjugate else 1.0
    prior = coefficient_prior(design, reduction, choice, reduction.means[-1:], float(scale))
    return replace(prior, used=replace(prior.used, a=a, b=b, scaled_by_sigma=conjugate and not prior.flat))


def coefficient_prior(
    design: Design, reduction: Reduction, choice: Choice, centres: Floats, scale: float = 1.0
) -> NormalPrior:
    """`centres` is the intercept-only fit, one for each linear predictor."""
    size = len(design.names) * len(design.outcomes)
    if choice == "flat":
        return NormalPrior(np.zeros((0, size)), np.zeros(size), PriorUsed("flat"))
    to_printed = np.kron(np.eye(len(design.outcomes)), reduction.to_printed)
    prior = _auto(design, reduction, centres, AUTO_WIDTH * scale)
    factor, means = to_printed @ inverse_triangle(prior.root), to_printed @ prior.mean
    if isinstance(choice, Prior) and (choice.variance is not None or choice.sd is not None):
        with located("prior"):
            factor, means, named = _given(design, choice, factor, means)
        used = PriorUsed("given") if named.all() else replace(prior.used, kind="partly given")
        root = solve_triangular(factor, to_printed, lower=True)
        prior = NormalPrior(root, solve_triangular(to_printed, means, unit_diagonal=True), used)
    sds = row_norms(factor)
    correlated = np.abs((factor / sds[:, None]) @ (factor / sds[:, None]).T - np.eye(size)).max() > 1e-9
    described = replace(prior.used, means=tuple(means.tolist()), sds=tuple(sds.tolist()), correlated=bool(correlated))
    return replace(prior, used=described)


def check_prior(design: Design, choice: Choice) -> None:
    """Raises what fitting would, without fitting."""
    coefficient_prior(design, design.reduction(), choice, np.zeros(len(design.outcomes)))


def _spans_constant(design: Design, reduction: Reduction) -> bool:
    """True with an intercept, and also for cell means such as y ~ 0 + group."""
    explained = reduction.total_weight * np.sum((reduction.means[:-1] @ reduction.basis) ** 2)
    return design.coding.intercept or bool(explained > 1 - 1e-12)


def _auto(design: Design, reduction: Reduction, centres: Floats, sd: float) -> NormalPrior:
    """The linear predictor has this sd at the columns' means, and the slopes have covariance sd^2 C^-1.

    Both are statements about fitted values, so they hold under any change of units, origin or baseline.
    """
    count = design.n if design.family == "gaussian" else reduction.total_weight
    means, spread = reduction.means[:-1], reduction.spread[:, :-1] * np.sqrt(count / max(count - 1, 1))
    centred = _spans_constant(design, reduction)
    form: Literal["centred", "diagonal", "origin"] = "centred" if centred else "origin"
    if len(reduction.aliased):
        sds = np.where(_constant_columns(reduction), 1.0, row_norms(spread.T))
        form, spread = "diagonal", np.diag(sds)[design.coding.intercept :]
    root = triangle(means[None], spread) / sd
    unit = np.eye(len(means))[0]  # the coefficients whose fitted values are all 1
    if not design.coding.intercept:
        unit = reduction.basis @ (means @ reduction.basis) * reduction.total_weight * centred
    # Each class against the baseline has the same variance as against any other class.
    classes = len(centres)
    between = np.linalg.cholesky(np.linalg.inv((np.eye(classes) + 1) / 2)).T
    used = PriorUsed("auto", auto_form=form, auto_centre=float(centres[0]) * centred, auto_sd=sd)
    return NormalPrior(np.kron(between, root), np.outer(centres, unit).ravel(), used)


def _constant_columns(reduction: Reduction) -> np.ndarray:
    return row_norms(reduction.spread[:, :-1].T) <= 1e-12 * np.abs(reduction.means[:-1])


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
