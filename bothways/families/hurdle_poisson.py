"""The hurdle Poisson family."""

from bothways.families.poisson import Poisson
from bothways.families.two_parts import ANY_ZERO, Hurdle


class HurdlePoisson(Hurdle):
    title = "hurdle Poisson"
    counts = Poisson()
    parameters = (ANY_ZERO,)
    remedy = "`family: hurdle_negbinomial`"
    limit = None


BY_LINK = {"log": HurdlePoisson()}
