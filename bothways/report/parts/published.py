"""Numbers printed elsewhere, checked against our fits."""

from collections.abc import Iterator

from bothways.checks.published import Comparison, all_consistent, compare
from bothways.errors import listing, located
from bothways.report import digits
from bothways.report.subject import Subject, quantity
from bothways.report.tables import headings, numeric, table
from bothways.report.view import Block, Cell, Heading, Paragraph, Row, line
from bothways.results import Fit

_SUMMARIES = {"estimate": "estimate", "sd": "SE or SD", "lower": "lower end", "upper": "upper end"}


def checked(subject: Subject) -> Iterator[tuple[Fit, list[Comparison]]]:
    for fit in subject.fits:
        if fit.label in subject.analysis.published:
            with located(f"analyses.{subject.name}: published.{fit.label}"):
                comparisons = compare(subject.analysis.published[fit.label], fit, subject.level)
            yield fit, comparisons


def verdict(subject: Subject) -> str:
    """One sentence for the report's opening."""
    results = {fit.label: all_consistent(found) for fit, found in checked(subject) if fit.status != "not_converged"}
    clauses = [
        f"{words} {listing(labels)}"
        for words, agree in (("consistent with", True), ("not consistent with", False))
        if (labels := [label for label, result in results.items() if result == agree])
    ]
    return f"The published numbers are {', and '.join(clauses)}." if clauses else ""


def blocks(subject: Subject) -> Iterator[Block]:
    if subject.analysis.published:
        yield Heading("Published numbers")
    for fit, comparisons in checked(subject):
        given, failures = subject.analysis.published[fit.label], sum(not c.consistent for c in comparisons)
        outcome = f"{failures} of {len(comparisons)} numbers are not" if failures else "all the numbers are"
        yield Paragraph(line(f"From {given.source or 'the source'}, {outcome} consistent with ", subject.tag(fit), "."))
        sampled = f", and for the Monte Carlo error of its {given.draws:,} draws" if given.draws else ""
        yield table(
            line(
                f"Published numbers against {fit.label}. The allowance is for the source's rounding{sampled}, and for "
                "our own Monte Carlo error. A table that is right exceeds it at most one time in a hundred."
            ),
            headings("Term", "Summary", "Published", "This fit", "Difference", "Allowance", "Verdict", text_columns=2),
            [[_cells(subject, comparison)] for comparison in comparisons],
        )


def _cells(subject: Subject, c: Comparison) -> Row:
    place = digits.place_of(c.allowance, 2)
    if c.ours is None:
        difference, allowance, reading = digits.ABSENT, digits.ABSENT, "no number"
    else:
        gap = float(c.printed) - c.ours
        # Each keeps to its side of the point between them, so the larger is printed as the larger.
        between = (abs(gap) + c.allowance) / 2
        difference = digits.number(gap, place, thresholds=[-between, between])
        allowance = digits.number(c.allowance, place, thresholds=[between])
        reading = "consistent" if c.consistent else "differs"
    ours = digits.number(c.ours, place, c.our_error, thresholds=[0.0] if c.summary in ("lower", "upper") else [])
    numbers = (c.printed.replace("-", "−"), ours, difference, allowance, reading)
    return Cell(quantity(c.estimate.key)), Cell(_SUMMARIES[c.summary]), *map(numeric, numbers)
