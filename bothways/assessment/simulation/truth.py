"""Which fit stands for the truth, and which of its terms are followed."""

from collections.abc import Sequence

from bothways import limits
from bothways.data.design import Design
from bothways.records import Estimate, Fit

COPIES = (1, 2, 4)
"""The sample sizes, as multiples of the observed one."""


def source_of(design: Design, fits: Sequence[Fit]) -> Fit | None:
    """The first fit with intervals and a value for every parameter. Frequentist ones lead, as they hold no prior."""
    if obstacle(design):
        return None
    complete = (fit for fit in fits if fit.interval and fit.status == "ok" and all(map(_is_usable, parameters(fit))))
    return min(complete, key=lambda fit: fit.interval != "confidence", default=None)


def obstacle(design: Design) -> str:
    """What rules out every fit."""
    reduction = design.reduction()
    if len(reduction.aliased):
        return "some columns are aliased, so the methods do not estimate the same coefficients"
    return "the model fits the data exactly" if design.outline.linear and not reduction.rss else ""


def parameters(fit: Fit) -> list[Estimate]:
    return [estimate for estimate in fit.estimates if estimate.role in ("coefficient", "auxiliary")]


def followed(source: Fit) -> list[Estimate]:
    known = [estimate for estimate in parameters(source) if estimate.estimate is not None]
    coefficients = [estimate for estimate in known if estimate.role == "coefficient"]
    others = [estimate for estimate in known if estimate.role == "auxiliary" and estimate.term != "sigma2"]
    return coefficients[: limits.SIMULATED_COEFFICIENTS] + others


def _is_usable(estimate: Estimate) -> bool:
    """A correlation does not exist where a group SD is zero, and is then not needed."""
    return estimate.estimate is not None or (estimate.role == "auxiliary" and estimate.term.startswith("cor("))
