"""The user's contrasts, and each factor's adjusted means and their differences."""

from collections.abc import Iterator

from bothways.report.parts.estimates import forest, side_by_side
from bothways.report.subject import Key, Subject
from bothways.report.view import Block, Heading, Paragraph, line

_MOST_FACTORS = 10
_MOST_PANELS = 16
_MEANS = (
    "An adjusted mean is the fitted value at one level, averaged equally over the levels of other factors, with "
    "each number at its mean (or equally at its two values, if it has no others). Confidence intervals "
    "and p-values for a factor's differences hold for all its pairs together, by Tukey's method. "
)


def blocks(subject: Subject) -> Iterator[Block]:
    design = subject.design
    if not design.derived:
        return

    def keys(kind: str, factor: str = "") -> list[Key]:
        terms = [derived.term for derived in design.derived if (derived.kind, derived.factor) == (kind, factor)]
        return [("derived", outcome, term) for outcome in design.outcomes for term in terms]

    factors = list(dict.fromkeys(derived.factor for derived in design.derived if derived.factor))
    yield Heading("Group means and contrasts" if factors else "Contrasts")
    text = "Credible intervals, means and stated contrasts are not adjusted for multiplicity."
    if not design.outline.linear:
        text += " All are on the scale of the linear predictor, without any offset."
    if len(factors) > _MOST_FACTORS:
        text += f" estimates.csv has the factors after the first {_MOST_FACTORS}."
    yield Paragraph(line(_MEANS + text if factors else text))
    if contrasts := keys("contrast"):
        yield from side_by_side(subject, contrasts, "The stated contrasts. ")
    interactions = [design.coding.term_name(i) for i, term in enumerate(design.coding.terms) if len(term) > 1]
    for factor in factors[:_MOST_FACTORS]:
        lead = f"Adjusted means of {factor}. "
        if any(factor in name.split(":") for name in interactions):
            lead += "It enters an interaction, so these averages may hide differences. "
        yield from side_by_side(subject, keys("mean", factor) + keys("difference", factor), lead)
    plotted = contrasts + [key for factor in factors for key in keys("difference", factor)]
    yield from forest(subject, plotted, _MOST_PANELS, "Contrasts and differences")
