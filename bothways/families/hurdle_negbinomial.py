"""The hurdle negative binomial family."""

from bothways.families.base import FURTHER_TERM, Limit
from bothways.families.hurdle_poisson import HurdlePoisson
from bothways.families.negbinomial import NegativeBinomial
from bothways.families.two_parts import ANY_ZERO, Hurdle


class HurdleNegativeBinomial(Hurdle):
    title = "hurdle negative binomial"
    counts = NegativeBinomial()
    parameters = (ANY_ZERO, *NegativeBinomial.parameters)
    remedy = FURTHER_TERM
    limit = Limit(
        HurdlePoisson(),
        "The counts vary no more than a hurdle Poisson model allows, so theta is infinite and has no estimate. "
        "The coefficients are that model's.",
    )


BY_LINK = {"log": HurdleNegativeBinomial()}
