"""Response distributions, as functions of the linear predictor. A new family is one class and one entry here."""

from bothways.families.base import Dispersed, Expandable, Family
from bothways.families.binomial import Cloglog, Logit, Probit
from bothways.families.log_link import Gamma, NegativeBinomial, Poisson
from bothways.families.multinomial import Multinomial

__all__ = ["FAMILIES", "Dispersed", "Expandable", "Family", "Multinomial", "Poisson", "family_of"]

FAMILIES: dict[str, Family] = {
    "logit": Logit(),
    "probit": Probit(),
    "cloglog": Cloglog(),
    "poisson": Poisson(),
    "negbinomial": NegativeBinomial(),
    "gamma": Gamma(),
    "multinomial": Multinomial(),
}


def family_of(name: str, link: str | None) -> Family:
    return FAMILIES[link or "logit" if name == "binomial" else name]
