"""The zero-inflated negative binomial family."""

from bothways.families.base import FURTHER_TERM, Limit
from bothways.families.negbinomial import NegativeBinomial
from bothways.families.two_parts import STRUCTURAL_ZERO, ZeroInflated
from bothways.families.zero_inflated_poisson import ZeroInflatedPoisson


class ZeroInflatedNegativeBinomial(ZeroInflated):
    title = "zero-inflated negative binomial"
    counts = NegativeBinomial()
    parameters = (STRUCTURAL_ZERO, *NegativeBinomial.parameters)
    remedy = FURTHER_TERM
    limit = Limit(
        ZeroInflatedPoisson(),
        "The counts vary no more than a zero-inflated Poisson model allows, so theta is infinite and has no estimate. "
        "The coefficients are that model's.",
    )


BY_LINK = {"log": ZeroInflatedNegativeBinomial()}
