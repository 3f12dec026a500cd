"""From the `prior` option to a normal prior on the working coefficients, and from a fit's record to its words."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bothways.arrays import Floats, row_norms
from bothways.config.options import PriorChoice, stated_prior
from bothways.design.design import Design
from bothways.design.reduction import Reduction
from bothways.model.priors import auto, auxiliary, flat, horseshoe, laplace, stated
from bothways.model.priors.auto import AutoPrior
from bothways.model.priors.auxiliary import auto_sigma_prior
from bothways.model.priors.base import NormalPrior, Numerals, Wording
from bothways.model.priors.horseshoe import InterceptOnly
from bothways.results import Learnt, PriorUsed

__all__ = ["NormalPrior", "auto_sigma_prior"]

Choice = PriorChoice | None
_BY_KIND = {
    "flat": flat,
    "auto": auto,
    "given": stated,
    "partly given": stated,
    "laplace": laplace,
    "horseshoe": horseshoe,
}


def wordings(design: Design, used: PriorUsed, write: Numerals) -> list[Wording]:
    """The coefficients' comes first."""
    return [_BY_KIND[used.kind].wording(design, used, write), *auxiliary.wordings(design, used, write)]


def normal_prior(
    design: Design,
    reduction: Reduction,
    choice: Choice,
    learn: Callable[[AutoPrior], Learnt],
    conjugate: bool = False,
    level: Callable[[], InterceptOnly] | None = None,
) -> NormalPrior:
    """Every fit's prior is built here. A conjugate prior's covariance is in units of sigma^2.

    A method that takes the horseshoe passes `level`.
    """
    size = len(design.names) * len(design.outcomes)
    given = stated_prior(choice)
    if choice == "flat":
        prior = flat.prior(size)
    elif given is not None and given.horseshoe is not None:
        assert level is not None
        prior = stated.described(design, reduction, None, horseshoe.prior(design, reduction, given.horseshoe, level()))
    elif given is not None and stated.covers_all(given) and not design.printed.start:
        unused = NormalPrior(np.eye(size), np.zeros(size), PriorUsed("given"))
        prior = stated.described(design, reduction, given, unused)
    else:
        prior = stated.described(design, reduction, given, auto.prior(design, reduction, learn, conjugate))
    return replace(prior, used=auxiliary.completed(design, reduction, given, prior.used, conjugate))


def gaussian_prior(design: Design, reduction: Reduction, choice: Choice, conjugate: bool = False) -> NormalPrior:
    """The prior of a Gaussian model, which learns from least squares."""
    pilot = auto.least_squares_pilot(design, reduction)
    level = InterceptOnly(reduction.means[-1:], reduction.total_weight)

    def learn(shared: AutoPrior) -> Learnt:
        return design.once("learnt from least squares", lambda: shared.learn(level.centres, pilot))

    return normal_prior(design, reduction, choice, learn, conjugate, lambda: level)


def unlearnt_prior(design: Design, reduction: Reduction, choice: Choice) -> NormalPrior:
    """With no effect widened, and `auto` centred on the response's mean in a linear model, or else on zero."""
    centre = float(reduction.means[-1]) if design.outline.linear else 0.0
    centres = (centre,) * len(design.outcomes)
    level = InterceptOnly(np.array(centres), reduction.total_weight)
    return normal_prior(design, reduction, choice, lambda _: Learnt(centres, {}), level=lambda: level)


def check_prior(design: Design, choice: Choice) -> None:
    """Raises what fitting would, without fitting."""
    if stated_prior(choice):
        unlearnt_prior(design, design.reduction(), choice)


def unseen_directions(reduction: Reduction, root: Floats) -> Floats:
    """The directions that only the prior informs, each about one prior sd long."""
    return reduction.null_space / row_norms((root[:, : len(reduction.origin)] @ reduction.null_space).T)
