"""A normal or Student t prior that the user states for the printed coefficients. Terms that it omits keep `auto`."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from bothways.arrays import Floats, inverse_triangle, row_norms, triangle
from bothways.config.schema import Prior
from bothways.design.coding import by_term
from bothways.design.design import Design
from bothways.design.reduction import Reduction
from bothways.errors import InputError, listing, located
from bothways.model.priors.base import (
    MOST_LISTED,
    NormalPrior,
    Numerals,
    Wording,
    normal_formula,
    printed_moments,
)
from bothways.products import product
from bothways.results import PriorUsed, finite

_MOST_INLINE = 4


def wording(design: Design, used: PriorUsed, write: Numerals) -> Wording:
    if used.dfs:
        return _student_wording(design, used, write)
    formulas = [normal_formula(used, "bold(beta)", "bold(m)", "", "bold(V)")]
    in_full = used.kind == "given"
    tabulated = not in_full or used.correlated or len(used.means) > _MOST_INLINE
    if not tabulated:
        variances = [write.in_math(sd**2, 6) for sd in used.sds]
        matrix = f"{variances[0]} thin bold(I)" if len(set(variances)) == 1 else f'"diag"({", ".join(variances)})'
        formulas += [f"bold(m) = ({', '.join(write.in_math(mean, 6) for mean in used.means)})", f"bold(V) = {matrix}"]
    sentence = "The prior is the one stated."
    if not in_full:
        sentence = "Terms that the stated prior does not name keep their automatic prior."
    return Wording(_in_paper(design, used, write), tuple(formulas), sentence, tabulated=tabulated)


def _student_wording(design: Design, used: PriorUsed, write: Numerals) -> Wording:
    details = [
        f"{f'ν = {df:g}' if df else 'normal'}, centre {write.significant(mean)}, scale {write.significant(scale)}"
        for df, (mean, scale) in zip(used.dfs, printed_moments(used), strict=True)
    ]
    in_paper = "independent Student t priors on the coefficients"
    sentence = "Each coefficient has the stated t prior, with centre $m_j$ and scale $s_j$."
    if None in used.dfs:
        in_paper = "Student t priors on some coefficients and normal priors on the others"
        sentence = "The stated t priors have centre $m_j$ and scale $s_j$. Terms without $nu_j$ have a normal prior."
    if len(set(details)) == 1:
        in_paper += f" ({details[0]})"
    elif used.correlated or len(details) > MOST_LISTED or len(design.outcomes) > 1:
        in_paper += ", which the full report tabulates"
    else:
        named = zip(design.names[design.printed], details, strict=True)
        in_paper += f" ({'; '.join(f'{name}: {detail}' for name, detail in named)})"
    return Wording(in_paper, ("(beta_j - m_j) slash s_j tilde t_(nu_j)",), sentence, tabulated=True)


def _in_paper(design: Design, used: PriorUsed, write: Numerals) -> str:
    if used.correlated or len(used.means) > MOST_LISTED or len(design.outcomes) > 1:
        return "a multivariate normal prior on the coefficients, which the full report tabulates"
    details = [
        f"{name}: mean {write.significant(mean)}, SD {write.significant(sd)}"
        for name, (mean, sd) in zip(design.names[design.printed], printed_moments(used), strict=True)
    ]
    if used.scaled_by_sigma:
        details.append("SDs in units of σ")
    return f"independent normal priors on the coefficients ({'; '.join(details)})"


def covers_all(prior: Prior) -> bool:
    """Only a mapping can leave a term to `auto`."""
    spread = prior.sd if prior.sd is not None else prior.variance
    return spread is not None and not any(isinstance(part, dict) for part in (prior.mean, spread, prior.df))


def described(design: Design, reduction: Reduction, choice: Prior | None, prior: NormalPrior) -> NormalPrior:
    """With whatever the user stated in place, and each printed coefficient's mean and sd in `used`."""
    to_printed = np.kron(np.eye(len(design.outcomes)), reduction.to_printed)
    printed = design.printed
    if printed.start:  # an unprinted intercept keeps its automatic prior, which is on the mean linear predictor
        to_printed[0] = reduction.means[:-1]
    whole_factor, centre = product(to_printed, inverse_triangle(prior.root)), to_printed @ prior.mean
    factor, means = whole_factor[printed], centre[printed]
    if choice is not None and (choice.variance is not None or choice.sd is not None):
        with located("prior"):
            factor, means, named = _given(design, choice, factor, means)
        used = PriorUsed("given", learnt=prior.used.learnt) if named.all() else replace(prior.used, kind="partly given")
        if choice.df is not None:
            with located("prior"):
                dfs = np.where(named, _by_coefficient(design, "df", choice.df), np.nan)
            used = replace(used, dfs=tuple(map(finite, dfs)))
        whole_factor = np.diag(row_norms(whole_factor))
        whole_factor[printed, printed] = factor
        centre[printed] = means
        root = solve_triangular(whole_factor, to_printed, lower=True)
        prior = NormalPrior(root, solve_triangular(to_printed, centre, unit_diagonal=True), used)
    sds = row_norms(factor)
    standard = factor / sds[:, None]
    correlated = np.abs(standard @ standard.T - np.eye(len(sds))).max(initial=0) > 1e-9
    moments = replace(prior.used, means=tuple(means.tolist()), sds=tuple(sds.tolist()), correlated=bool(correlated))
    return replace(prior, used=moments)


def _given(design: Design, prior: Prior, auto_factor: Floats, auto_means: Floats) -> tuple[Floats, Floats, np.ndarray]:
    """A lower Cholesky factor and means for the printed coefficients, and which of them the user named."""
    key, spread = ("sd", prior.sd) if prior.sd is not None else ("variance", prior.variance)
    means = _by_coefficient(design, "mean", 0.0 if prior.mean is None else prior.mean)
    if isinstance(spread, list) and spread and isinstance(spread[0], list):
        factor = _cholesky(design, spread)
        return factor, np.where(np.isnan(means), auto_means, means), np.ones(len(means), bool)
    sds = _by_coefficient(design, key, spread) ** (1.0 if key == "sd" else 0.5)
    # Beside a mapping, a single number is for the mapping's terms.
    parts = {"mean": prior.mean, key: spread, "df": prior.df}
    mapped = [~np.isnan(_by_coefficient(design, name, part)) for name, part in parts.items() if isinstance(part, dict)]
    listed = any(isinstance(part, list) for part in parts.values())
    named = np.any(mapped, axis=0) if mapped and not listed else np.ones(len(means), bool)
    factor = np.diag(np.where(np.isnan(sds), row_norms(auto_factor), sds))
    factor[np.ix_(~named, ~named)] = triangle(auto_factor[~named].T).T
    return factor, np.where(named & ~np.isnan(means), means, auto_means), named


def _by_coefficient(design: Design, key: str, given: Any) -> Floats:
    """NaN where a mapping is silent. What is given for one multinomial class holds for all."""
    names, classes = design.names[design.printed], len(design.outcomes)
    if isinstance(given, dict):
        with located(key):
            return np.tile(by_term(names, given), classes)
    if isinstance(given, list) and len(given) not in (len(names), len(names) * classes):
        raise InputError(f"`{key}` lists {len(given)} numbers, but {_coefficients(design)}")
    return np.resize(np.array(given, dtype=float), len(names) * classes)


def _cholesky(design: Design, rows: list[Any]) -> Floats:
    k, classes = len(design.names[design.printed]), len(design.outcomes)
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
    names = design.names[design.printed]
    return f"the model has {len(names)} coefficients: {listing(names)}."
