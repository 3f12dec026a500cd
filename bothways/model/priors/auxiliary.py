"""The priors beside the coefficients': of sigma, group terms, autoregression and the family's own parameters."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bothways.config.schema import Prior
from bothways.design.design import Design
from bothways.design.reduction import Reduction
from bothways.model.priors.auto import AUTO_WIDTH
from bothways.model.priors.base import Numerals, Wording, error_variance, response_sd
from bothways.results import LKJ_SHAPE, PriorUsed


def completed(
    design: Design, reduction: Reduction, stated: Prior | None, used: PriorUsed, conjugate: bool
) -> PriorUsed:
    if design.groupings:
        used = replace(used, group_scale=_group_scale(design, reduction, stated))
    if design.outline.has("normal errors"):
        return _with_sigma(design, reduction, stated, used, conjugate)
    return replace(used, log_normal=_log_normal_priors(design, reduction))


def _group_scale(design: Design, reduction: Reduction, stated: Prior | None) -> float:
    """The mean of the exponential prior on each sd of the standardised group effects."""
    if stated is not None and stated.group_sd is not None:
        return stated.group_sd
    return response_sd(design, reduction) if design.outline.linear else 1.0


def wordings(design: Design, used: PriorUsed, write: Numerals) -> Iterator[Wording]:
    if used.a is not None and used.b is not None:
        yield _sigma_wording(used.a, used.b, used.sigma_from_residuals, write)
    if design.groupings:
        yield Wording(
            f"exponential priors (mean {write.significant(used.group_scale)}) on the standardised group SDs",
            (f'tau tilde "Exponential"("mean" {write.in_math(used.group_scale)})',),
            "The SDs $tau$ and any correlations $bold(R)$ are of the standardised group effects.",
        )
    if any(size > 1 for grouping in design.groupings for size in grouping.blocks):
        yield Wording(
            f"an LKJ({LKJ_SHAPE:g}) prior on the group correlations", (f'bold(R) tilde "LKJ"({LKJ_SHAPE:g})',)
        )
    if design.visits:
        yield Wording(
            "a uniform prior on each correlation, from an inverse Wishart's correlation matrix",
            ('R_(s t) tilde "Uniform"(-1, 1)',),
            "Each time's $sigma$ has the prior below. The correlations $bold(R)$ are those of an inverse Wishart "
            f"matrix on {len(design.visits) + 1} degrees of freedom.",
        )
    if design.ar:
        yield Wording(
            "uniform priors on the partial autocorrelations",
            ('rho_j tilde "Uniform"(-1, 1)',),
            "The $rho_j$ are the partial autocorrelations.",
        )
    if design.outline.has("thresholds"):
        yield from _threshold_wordings(used, write)
        return
    parameters = {parameter.name: parameter for parameter in design.distribution.parameters}
    for name, (mean, sd) in used.log_normal.items():
        moments = f"mean {write.significant(mean)}, SD {write.significant(sd)}"
        symbol, scale = parameters[name].symbol, parameters[name].on_link_scale
        predictor = parameters[name].link.notation.format(symbol)
        if name in design.submodels and design.submodels[name].terms:
            yield Wording(
                f"a normal prior ({moments}) on the average {scale}, with the same variance "
                "shared among its orthonormalised predictors",
                (f'macron(bold(z))^top bold(gamma)_{symbol} tilde "Normal"({write.in_math(mean)}, {sd:g}^2)',),
                f"The slopes of ${predictor}$ share the same variance, as in the automatic prior.",
            )
            continue
        formula = f'{predictor} tilde "Normal"({write.in_math(mean)}, {write.in_math(sd)}^2)'
        yield Wording(f"a normal prior ({moments}) on {scale}", (formula,))


def _threshold_wordings(used: PriorUsed, write: Numerals) -> Iterator[Wording]:
    if used.learnt is not None:
        centre = write.in_math(-used.learnt.centres[0])
        yield Wording(
            f"a normal prior (SD {AUTO_WIDTH:g}) on the mean threshold at the mean of the predictors",
            (f'macron(theta) - macron(bold(x))^top bold(beta) tilde "Normal"({centre}, {AUTO_WIDTH}^2)',),
        )
    if used.log_normal:
        mean, sd = next(iter(used.log_normal.values()))  # all gaps have the same
        yield Wording(
            f"log-normal priors (median {np.exp(mean):.3g}, log SD {sd:g}) on the gaps between thresholds",
            (f'log(theta_j - theta_(j - 1)) tilde "Normal"({write.in_math(mean)}, {sd:g}^2)',),
        )


def _sigma_wording(a: float, b: float, from_residuals: bool, write: Numerals) -> Wording:
    if from_residuals:
        return Wording(
            "σ² inferred from the least-squares residuals alone",
            ('"RSS" slash sigma^2 | bold(y) tilde chi^2_(n - k)',),
            "Only the least-squares residuals inform $sigma$.",
        )
    if not (a or b):
        return Wording("a prior density proportional to 1/σ² on σ²", ("p(sigma^2) prop 1 slash sigma^2",))
    moments = f"shape {write.significant(a / 2, 6)}, rate {write.significant(b / 2, 6)}"
    formula = f'1 slash sigma^2 tilde "Gamma"("shape" {write.in_math(a / 2, 6)}, "rate" {write.in_math(b / 2, 6)})'
    return Wording(f"a gamma prior ({moments}) on the precision 1/σ²", (formula,))


def auto_sigma_prior(design: Design, reduction: Reduction) -> tuple[float, float]:
    """a and b. They are zero unless the fit is exact, which would leave the posterior improper."""
    return (0.0, 0.0) if reduction.rss > 0 else (1.0, error_variance(design, reduction))


def _with_sigma(
    design: Design, reduction: Reduction, stated: Prior | None, used: PriorUsed, conjugate: bool
) -> PriorUsed:
    if used.kind == "flat":
        return replace(used, a=0.0, b=0.0)
    if stated is not None and stated.a is not None:
        return replace(used, a=stated.a, b=stated.b, scaled_by_sigma=conjugate)
    a, b = auto_sigma_prior(design, reduction)
    if used.horseshoe:  # a few slopes among more columns than rows may explain nearly all of the response's variance
        b /= design.n
    # A conjugate prior counts as k further observations of sigma, which an automatic one has no right to.
    from_residuals = conjugate and used.kind != "given" and not b
    return replace(used, a=a, b=b, scaled_by_sigma=conjugate, sigma_from_residuals=from_residuals)


def _log_normal_priors(design: Design, reduction: Reduction) -> dict[str, tuple[float, float]]:
    found = {}
    for parameter in design.distribution.parameters:
        mean, sd = parameter.prior
        unit = (reduction.residual_sd or 1.0) if parameter.has_units else 1.0
        found[parameter.name] = (mean + float(np.log(unit)), sd)
    return found
