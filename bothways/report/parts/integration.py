"""How maximum likelihood integrated over the group effects, in words."""

from collections.abc import Iterator

from bothways.report.references import cite
from bothways.report.subject import Subject
from bothways.results import Integration


def integration(subject: Subject, used: Integration, cited: bool = False) -> str:
    """Completes "with ..."."""
    if used.method == "exact":
        return "the group effects integrated out exactly"
    if used.method == "Laplace":
        doubt = " (which may be biased for groups this small)" if used.doubtful else ""
        return f"the group effects integrated out by Laplace's approximation{doubt}"
    (grouping,) = subject.design.groupings
    points = " × ".join([str(used.points)] * len(grouping.effects))
    source = f" {cite('quadrature')}" if cited else ""
    return f"the group effects integrated out by adaptive Gauss–Hermite quadrature{source} on {points} points"


def sentences(subject: Subject) -> Iterator[str]:
    for fit in subject.fits:
        if fit.integration is None:
            continue
        yield f"In {fit.label}, the likelihood has {integration(subject, fit.integration)}."
        if fit.integration.method == "quadrature":
            yield "Points were added until the estimates settled."
