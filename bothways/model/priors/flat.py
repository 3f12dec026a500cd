"""`flat`: every value of the coefficients is as likely as any other."""

import numpy as np

from bothways.design.design import Design
from bothways.model.priors.base import NormalPrior, Numerals, Wording
from bothways.results import PriorUsed


def prior(size: int) -> NormalPrior:
    return NormalPrior(np.zeros((0, size)), np.zeros(size), PriorUsed("flat"))


def wording(design: Design, used: PriorUsed, write: Numerals) -> Wording:
    return Wording("a flat prior on the coefficients", ("p(bold(beta)) prop 1",), "The coefficients' prior is flat.")
