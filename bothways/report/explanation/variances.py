"""How much the priors of group sds, of sigma and of a family's further parameters matter."""

from collections.abc import Iterator

from bothways.errors import listing
from bothways.families.base import SYMBOLS
from bothways.report import digits
from bothways.report.explanation.common import explained, largest
from bothways.report.explanation.sensitivity import MOVED, READINGS, REFITTED, WIDENED, shift_cells
from bothways.report.subject import Subject, quantity
from bothways.report.tables import table
from bothways.report.view import Block, Cell, Line, Paragraph, Row, code, line
from bothways.results import Fit
from bothways.results.explanation import GROUP_SDS, THRESHOLDS, VarianceSensitivity

_MOST_ROWS = 8
_CAPTION = (
    "Each further prior raised alone to the power ½ or 2: how far the posterior mean moves, in posterior SDs, and how "
    f"the interval's width changes. A term is sensitive from {MOVED} SDs or {WIDENED}%."
)


def prior_name(subject: Subject, name: str) -> str:
    """Completes "the prior of ..."."""
    if name == GROUP_SDS:
        return "the group SDs"
    if name == THRESHOLDS:
        return "the gaps between thresholds"
    (parameter,) = (own for own in subject.design.distribution.parameters if own.name == name)
    return f"the {parameter.on_link_scale}" if parameter.meaning else SYMBOLS.get(name, f"the {name}")


def blocks(subject: Subject) -> Iterator[Block]:
    found = [(fit, row) for fit, explanation in explained(subject) for row in explanation.variance_sensitivities]
    if not found:
        return
    spans = line()
    for fit, explanation in explained(subject):
        for name in dict.fromkeys(row.prior for row in explanation.variance_sensitivities):
            spans += _verdict(subject, fit, [row for row in explanation.variance_sensitivities if row.prior == name])
    yield Paragraph(spans)
    if all(row.sensitive is False for _, row in found):
        return
    shown, cut = largest(found, lambda entry: entry[1].size, _MOST_ROWS)
    caption = _CAPTION
    if any(row.prior == GROUP_SDS for _, row in shown):
        caption += " For the group SDs, these powers double and halve the prior's mean."
    shifts = [shift for _, row in shown for shift in (row.weaker, row.stronger)]
    if any(shift and shift.route == "refitted" for shift in shifts):
        caption += REFITTED
    if None in shifts:
        caption += " A dashed shift needed a refit that was too costly or failed."
    top = tuple(Cell(name, "center", columns=n) for name, n in (("", 3), ("Power ½", 2), ("Power 2", 2), ("", 1)))
    names = (Cell(name, "right") for name in ("Move", "Width", "Move", "Width"))
    header = (top, (Cell("Term"), Cell("Fit"), Cell("Prior of"), *names, Cell("Reading")))
    rows = [_row(subject, fit, row) for fit, row in shown]
    yield table(line(caption + cut), header, [rows], wrapping=(0, 1, 2), name="variance-prior-sensitivity")


def _verdict(subject: Subject, fit: Fit, rows: list[VarianceSensitivity]) -> Line:
    assert fit.prior is not None
    prior = f"the prior of {prior_name(subject, rows[0].prior)}"
    if moved := [quantity(fit.estimates[row.index].key) for row in rows if row.sensitive]:
        spans = line(f"In {fit.label}, the result for {listing(moved, most=3)} depends on {prior}. ")
        if rows[0].prior == GROUP_SDS:
            spans += line(
                f"That prior's mean is {digits.significant(fit.prior.group_scale)}. If you know how much such groups ",
                "differ, state it as ",
                code("prior: {group_sd: VALUE}"),
                ", and report a second fit with another value. ",
            )
        return spans
    if any(row.sensitive is None for row in rows):
        return line(f"How far {fit.label} depends on {prior} is not settled. ")
    return line(f"Weakening or strengthening {prior} changes no estimate of {fit.label} by much. ")


def _row(subject: Subject, fit: Fit, row: VarianceSensitivity) -> Row:
    e = fit.estimates[row.index]
    return (
        Cell(quantity(e.key)),
        subject.cell(fit),
        Cell(prior_name(subject, row.prior).removeprefix("the ")),
        *shift_cells(e, row.weaker),
        *shift_cells(e, row.stronger),
        Cell(READINGS[row.sensitive], muted=row.sensitive is False),
    )
