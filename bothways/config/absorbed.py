"""What can be asked of a model with absorbed fixed effects."""

from typing import TYPE_CHECKING

from bothways.config.catalogue import FAMILIES

if TYPE_CHECKING:
    from bothways.config.schema import Analysis

_FAMILIES = ", ".join(name for name, record in FAMILIES.items() if "absorbs effects" in record.traits)
NO_PREDICTIONS = (
    "as a prediction needs each effect and its error. Write them as terms, y ~ x + factor(g), or ask for a difference "
    "with `contrasts`."
)


def check_absorbed(analysis: "Analysis") -> None:
    outline = analysis.outline
    if not outline.absorbed:
        return
    refusal = "absorbed fixed effects (after |) are not available with"
    as_terms = "Write them as terms, y ~ x + factor(g)"
    if outline.has("two parts"):
        raise ValueError(
            f"{refusal} `family: {outline.family}`. {as_terms}. If | stands for the zeros' part, as in pscl, write "
            "`submodels: {zero: ~ z}`."
        )
    if not outline.has("absorbs effects"):
        raise ValueError(f"{refusal} `family: {outline.family}`, but only with {_FAMILIES}. {as_terms}.")
    if outline.groups:
        raise ValueError(f"{refusal} group terms such as (1 | g). Keep one of them.")
    for key in ("ar", "covariance", "submodels"):
        if getattr(analysis, key):
            raise ValueError(f"{refusal} `{key}`. {as_terms}, or remove `{key}`.")
    if analysis.predict is not None:
        raise ValueError(f"{refusal} `predict`, {NO_PREDICTIONS}")
    if analysis.simulate:
        raise ValueError(f"{refusal} `simulate`. {as_terms}, or remove `simulate`.")
    if analysis.group_effects:
        raise ValueError(f"{refusal} `group_effects`. To list them, write them as terms: y ~ x + factor(g).")
