"""The page of `verify --published`, written for the author of the numbers that were checked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bothways.checks.published import Comparison, all_consistent, defies_conventions, matching_convention
from bothways.report.answer import words
from bothways.report.parts.published import by_convention, checked, comparison_cells
from bothways.report.subject import Subject
from bothways.report.tables import headings, table
from bothways.report.view import Block, Document, Paragraph, Section, Span, code, line
from bothways.results import Fit

_HEADINGS = ("Term", "Summary", "Printed", "Recomputed", "Difference", "Allowance", "Verdict")
_METHOD = (
    "The printed numbers were typed in by whoever ran this check. The models were then fitted again from the data and "
    "config named above, so no recomputed number is taken from the report's own tables.",
    "A printed number is consistent if it is within the allowance: half a unit of its last digit, plus a margin for "
    "Monte Carlo error where a number comes from random draws. A table that is right exceeds it at most one time in "
    "a hundred. Where a frequentist fit's standard errors or intervals differ, the usual conventions for them are "
    "tried, and one of them must fit the whole table.",
)
_CAUSES = (
    "A difference does not show which number is right, or why they differ. Common causes are a slip in typing, in the "
    "source or for this check; another version of the data or model; another scale, such as a ratio for its "
    "logarithm; and another level for the intervals."
)


@dataclass(frozen=True)
class Audited:
    verdict: str
    """On the printed numbers."""
    facts: Sequence[tuple[str, str]]
    """Names and values that identify the report."""
    standing: Sequence[str]
    """The verdict on the report itself, and then its links, problems and limits."""


def printed_check(subjects: Sequence[Subject], audited: Audited) -> Document:
    opening = [Paragraph(line(audited.verdict))]
    if not all(all_consistent(found) for subject in subjects for _, found in checked(subject)):
        opening.append(Paragraph(line(_CAUSES)))
    facts = (Paragraph(line(Span(f"{name}:", "strong"), " ", value)) for name, value in audited.facts)
    sections = (
        *(Section(subject.heading, tuple(_analysis(subject))) for subject in subjects),
        Section("What they were checked against", tuple(facts)),
        Section("The report itself", tuple(Paragraph(line(text)) for text in audited.standing)),
        Section("How they were checked", tuple(Paragraph(line(text)) for text in _METHOD)),
    )
    return Document("A check of printed numbers", "Each beside its recomputed value", tuple(opening), sections)


def _analysis(subject: Subject) -> Iterator[Block]:
    model = code(subject.analysis.formula)
    yield Paragraph(line("The analysis ", code(subject.name), " is ", model, f". Its intervals are {subject.percent}."))
    for fit, comparisons in checked(subject):
        yield from _findings(subject, fit, comparisons)
        source = subject.analysis.published[fit.label].source or "The printed numbers"
        caption = line(f"{source}, beside {words.fit_names(subject, [fit])} (", code(fit.label), ").")
        rows = [comparison_cells(subject, comparison) for comparison in comparisons]
        yield table(caption, headings(*_HEADINGS, text_columns=2), [rows])


def _findings(subject: Subject, fit: Fit, comparisons: Sequence[Comparison]) -> Iterator[Paragraph]:
    given, name = subject.analysis.published[fit.label], words.fit_names(subject, [fit])
    if fit.status == "not_converged":
        yield Paragraph(line(f"{words.capitalised(name)} did not converge, so its numbers are unreliable."), "warning")
    if match := matching_convention(given, fit, subject.level):
        below = line(" The table gives the recomputed numbers under that convention.")
        yield Paragraph(by_convention(subject, given.source, fit, match) + below)
        return
    differing = [one for one in comparisons if not one.consistent]
    text = f"Consistent with {name}: {len(comparisons) - len(differing):,} of {len(comparisons):,}."
    if not given.draws and defies_conventions(fit, comparisons):
        text += " None of the usual conventions gives these standard errors or intervals."
    if not given.draws and any(one.our_error for one in differing) and not fit.pooling:
        text += (
            " The printed numbers were taken to have no Monte Carlo error, as the number of draws behind them "
            "was not given."
        )
    yield Paragraph(line(text))
