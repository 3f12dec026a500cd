"""The user's contrasts, and each factor's adjusted means and their differences."""

from collections.abc import Iterator

from bothways.report.parts.estimates import forest, side_by_side
from bothways.report.subject import Key, Subject
from bothways.report.view import Block, Heading, Paragraph, line

_MOST_FACTORS = 10
_MOST_PANELS = 16


def blocks(subject: Subject) -> Iterator[Block]:
    design = subject.design
    if not design.derived:
        return

    def keys(kind: str, factor: str = "") -> list[Key]:
        terms = [derived.term for derived in design.derived if (derived.kind, derived.factor) == (kind, factor)]
        return [("derived", outcome, term) for outcome in design.outcomes for term in terms]

    factors = list(dict.fromkeys(derived.factor for derived in design.derived if derived.factor))
    yield Heading("Group means and contrasts" if factors else "Contrasts")
    scale = "" if design.outline.linear else " All are on the scale of the linear predictor, without any offset."
    means = (
        "An adjusted mean is the fitted value at one level, averaged equally over the levels of other factors, with "
        "each number at its mean (or equally at its two values, if it has no others). Confidence intervals "
        "and p-values for a factor's differences hold for all its pairs together, by Tukey's method. "
    )
    unadjusted = "Credible intervals, means and stated contrasts are not adjusted for multiplicity."
    cut = f" estimates.csv has the factors after the first {_MOST_FACTORS}." * (len(factors) > _MOST_FACTORS)
    yield Paragraph(line(means * bool(factors) + unadjusted + scale + cut))
    if contrasts := keys("contrast"):
        yield from side_by_side(subject, contrasts, "The stated contrasts. ")
    for factor in factors[:_MOST_FACTORS]:
        crossed = any(
            len(term) > 1 and factor in design.coding.term_name(i).split(":")
            for i, term in enumerate(design.coding.terms)
        )
        caution = "It enters an interaction, so these averages may hide differences. " * crossed
        yield from side_by_side(
            subject, keys("mean", factor) + keys("difference", factor), f"Adjusted means of {factor}. {caution}"
        )
    plotted = contrasts + [key for factor in factors for key in keys("difference", factor)]
    yield from forest(subject, plotted, _MOST_PANELS, "Contrasts and differences")
