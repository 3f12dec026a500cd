"""The prior predictive check."""

from collections.abc import Iterator

from bothways.errors import listing
from bothways.report import digits
from bothways.report.explanation.common import explained, rough
from bothways.report.subject import Subject
from bothways.report.tables import headings, numeric, table
from bothways.report.view import Block, Cell, Paragraph, Row, line
from bothways.results import Fit
from bothways.results.explanation import PredictiveCheck

_SURPRISING = 0.01  # for all of a fit's summaries together


def blocks(subject: Subject) -> Iterator[Block]:
    found = [(fit, explanation.predictive) for fit, explanation in explained(subject) if explanation.predictive]
    if (subject.design.groupings or subject.design.ar) and any(e.sensitivities for _, e in explained(subject)):
        yield Paragraph(line("Data are not simulated from the prior when the rows are dependent, as here."))
    if not found:
        return
    fixed, count = [fit.label for fit, check in found if check.sigma_fixed], found[0][1].observations
    caption = (
        "Prior predictive check: the response's summaries, and their central 95% over 1,000 data sets drawn from the "
        "prior. A weak prior has wide ranges, and often expects more variation than there is. A narrow range that "
        "misses the observed value shows a prior at odds with the data."
        + f" For {listing(fixed)}, σ is held at its posterior mean, as its prior is improper." * bool(fixed)
        + f" Both use {count} observations spread through the data." * (count < subject.design.n)
    )
    groups = [
        [_row(subject, fit, check, len(predictive.checks)) for check in predictive.checks] for fit, predictive in found
    ]
    header = headings("Fit", "Summary", "Observed", "From", "To", "p", "", text_columns=2)
    yield table(line(caption), header, groups, wrapping=(0, 1))


def _row(subject: Subject, fit: Fit, check: PredictiveCheck, summaries: int) -> Row:
    _, lower, upper = digits.interval(None, check.lower, check.upper)
    observed = rough(check.observed)
    p = digits.p_value(check.p_value, _SURPRISING / summaries)
    reading = ""
    if check.surprising:
        reading = f"the prior expects {'more' if check.observed < check.lower else 'less'}"
    return subject.cell(fit), Cell(check.statistic), *map(numeric, (observed, lower, upper, p)), Cell(reading)
