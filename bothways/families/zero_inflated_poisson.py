"""The zero-inflated Poisson family."""

from bothways.families.poisson import Poisson
from bothways.families.two_parts import STRUCTURAL_ZERO, ZeroInflated


class ZeroInflatedPoisson(ZeroInflated):
    title = "zero-inflated Poisson"
    counts = Poisson()
    parameters = (STRUCTURAL_ZERO,)
    remedy = "`family: zero_inflated_negbinomial`"
    limit = None


BY_LINK = {"log": ZeroInflatedPoisson()}
