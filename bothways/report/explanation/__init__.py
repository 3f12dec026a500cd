"""Why the fits differ, how much the priors matter, and what the coefficients mean."""

from collections.abc import Iterator

from bothways.errors import listing
from bothways.report import bootstrap
from bothways.report.explanation import disagreement, effects, priors, sensitivity, variances
from bothways.report.explanation.common import explained
from bothways.report.subject import Subject
from bothways.report.view import Block, Heading, Paragraph, line


def blocks(subject: Subject) -> Iterator[Block]:
    for heading, parts in (
        ("Effects", [effects.blocks]),
        ("Do the fits agree?", [disagreement.blocks, bootstrap.agreement]),
        (
            "How much do the priors matter?",
            [sensitivity.blocks, variances.blocks, priors.densities, priors.predictive_check, priors.tipping_points],
        ),
    ):
        if found := [block for part in parts for block in part(subject)]:
            yield from (Heading(heading), *found)
    for fit, explanation in explained(subject):
        if explanation.failed:
            yield Paragraph(
                line(subject.tag(fit), f" has no {listing(explanation.failed)}: the arithmetic broke down.")
            )
