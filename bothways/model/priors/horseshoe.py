"""The regularised horseshoe on the slopes of standardised columns (Piironen and Vehtari, 2017)."""

from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats, row_norms
from bothways.config.options import Horseshoe
from bothways.design.design import Design
from bothways.design.reduction import Reduction
from bothways.errors import InputError, counted
from bothways.model.priors.auto import AUTO_WIDTH
from bothways.model.priors.base import NormalPrior, Numerals, Wording, response_sd
from bothways.results import HorseshoeUsed, Learnt, PriorUsed

SLAB_DF = 4.0
_MOST_EXPECTED = 5.0  # by default
_CONSTANT = 1e-11  # a column's sd over its root mean square


class InterceptOnly(NamedTuple):
    centres: Floats
    """One for each linear predictor."""
    information: float
    """What all rows together say of a centre. With normal errors it is for sigma = 1."""


def prior(design: Design, reduction: Reduction, choice: Horseshoe, level: InterceptOnly) -> NormalPrior:
    """Its rows are standard normals at the slab's scale, which is `auto`'s for a lone slope."""
    classes, intercept = len(design.outcomes), int(design.coding.intercept)
    slopes = classes * (len(design.names) - intercept)
    if not slopes:
        raise InputError("prior: the horseshoe is a prior on slopes, and the model has none. Use `prior: auto`.")
    expected = choice.expected or min(slopes / 2, _MOST_EXPECTED)
    if expected >= slopes:
        raise InputError(
            f"prior: the horseshoe's `expected` is {expected:g}, and the model has {counted(slopes, 'slope')}. "
            "Expect fewer than there are or, if all may matter, use `prior: auto`."
        )
    slab = AUTO_WIDTH * (response_sd(design, reduction) if design.outline.linear else 1.0)
    root = _column_sizes(design, reduction)[:, None] * reduction.to_printed / slab
    mean = np.zeros((classes, len(design.names)))
    if intercept:
        root[0], mean[:, 0] = reduction.means[:-1] / slab, level.centres
    # With this global scale, the prior's mean number of unshrunk slopes is `expected`: their equation 3.12.
    global_scale = expected / (slopes - expected) / np.sqrt(level.information)
    used = HorseshoeUsed(expected, slopes, float(global_scale), slab)
    learnt = Learnt(tuple(level.centres.tolist()), {})
    return NormalPrior(
        np.kron(np.eye(classes), root), mean.ravel(), PriorUsed("horseshoe", learnt=learnt, horseshoe=used)
    )


def _column_sizes(design: Design, reduction: Reduction) -> Floats:
    """Each printed column's sd. A constant column has its value instead, and an empty one 1."""
    to_working = np.linalg.inv(reduction.to_printed)
    sds = row_norms((reduction.spread[:, :-1] @ to_working).T)
    sizes = np.hypot(sds, reduction.means[:-1] @ to_working)
    return np.where(sds > _CONSTANT * sizes, sds, np.where(sizes > 0, sizes, 1.0))


def shrunk(design: Design) -> np.ndarray:
    """Which coefficients are slopes."""
    return np.tile(np.arange(len(design.names)) >= design.coding.intercept, len(design.outcomes))


def variances(used: HorseshoeUsed, sigma: float) -> tuple[Floats, Floats]:
    """A slope's prior variance over the slab's, as nodes and their weights.

    The log of a product of two standard half-Cauchy variables has a density proportional to t / sinh t.
    """
    logs, slab_logs = np.arange(-19.9, 20, 0.2)[:, None], np.arange(-8, 3.1, 0.5)
    weights = logs / np.sinh(logs) * np.exp(SLAB_DF / 2 * (slab_logs - np.exp(slab_logs)))
    local = np.exp(-2 * logs) * (used.slab_scale / (used.global_scale * sigma)) ** 2
    return 1 / (local + np.exp(slab_logs)).ravel(), weights.ravel() / weights.sum()


def wording(design: Design, used: PriorUsed, write: Numerals) -> Wording:
    assert used.horseshoe is not None and used.learnt is not None
    expected, slopes = used.horseshoe.expected, used.horseshoe.slopes
    tau, slab = used.horseshoe.global_scale, used.horseshoe.slab_scale
    in_sigmas = design.outline.has("normal errors")
    in_paper = (
        f"a regularised horseshoe prior on the standardised slopes ({expected:g} of {slopes:,} expected "
        f"to matter, global scale {write.significant(tau)}{'σ' if in_sigmas else ''}, slab of scale "
        f"{write.significant(slab)} on {SLAB_DF:g} degrees of freedom)"
    )
    formulas = [
        's_j beta_j tilde "Normal"(0, (tau^(-2) lambda_j^(-2) + c^(-2))^(-1))',
        'lambda_j tilde "Half-Cauchy"(0, 1)',
        f'tau tilde "Half-Cauchy"(0, {write.in_math(tau)}{" thin sigma" if in_sigmas else ""})',
        f"{SLAB_DF:g} ({write.in_math(slab)} slash c)^2 tilde chi^2_{SLAB_DF:g}",
    ]
    if design.coding.intercept and not design.printed.start:  # thresholds have their own wording, and hazards no level
        centre = write.in_math(used.learnt.centres[0]) if len(design.outcomes) == 1 else "log(n_c slash n_0)"
        formulas.append(f'macron(bold(x))^top bold(beta) tilde "Normal"({centre}, ({write.in_math(slab)})^2)')
        in_paper = f"a normal prior (SD {write.significant(slab)}) on the average linear predictor, {in_paper}"
    sentence = (
        f"The regularised horseshoe expects {expected:g} of the {slopes:,} slopes to matter. It pulls small slopes "
        "towards zero and leaves large ones nearly alone; $s_j$ is the SD of column $j$."
    )
    return Wording(in_paper, tuple(formulas), sentence, reference="horseshoe")
