"""Tables of a model with instruments: its answer if they are weak, its first stages and its tests."""

from collections.abc import Iterator, Sequence

from bothways.report import digits
from bothways.report.answer import words
from bothways.report.instruments import figure
from bothways.report.instruments.evidence import TESTS, Evidence, evidence, f_text, with_interval
from bothways.report.subject import Subject
from bothways.report.tables import headings, numeric, table
from bothways.report.view import Block, Cell, Figure, Heading, Paragraph, Row, Table, line
from bothways.results import Estimate
from bothways.results.instruments import first_stage, least_squares, reduced_form

_STRENGTHS = {
    "first_stage_f": "First-stage F, robust",
    "first_stage_classical_f": "First-stage F, classical",
    "conditional_f": "Conditional F, robust",
    "conditional_classical_f": "Conditional F, classical",
    "effective_f": "Effective F",
}


def weak_table(found: Evidence) -> Table:
    """For the main part."""
    subject, groups = found.subject, []
    for own in found.record.endogenous:
        rows = [_result("Anderson-Rubin set", found.set_text(own), "holds with weak instruments")]
        for fit in subject.fits:
            estimate = subject.estimates["coefficient", "", own.term][fit.label]
            rows.append(_result(words.fit_heading(subject, fit), with_interval(estimate), "not to be relied on"))
        rows.append(_result("Least squares", with_interval(found.row(least_squares(own.term))), "not instrumented"))
        groups.append(((Cell(subject.wording.term(own.term), columns=3, strong=True),), *rows))
    header = ((Cell("Method"), Cell(f"Coefficient ({subject.percent} interval)", "right"), Cell()),)
    caption = "What the data say, given that the instruments are weak. The appendix has every coefficient."
    return Table(line(caption), header, tuple(groups), name="estimates")


def _result(method: str, text: str, standing: str) -> Row:
    return Cell(method, indent=True), Cell(text, "right"), Cell(standing, muted=True)


def by_level(levels: Sequence[Subject], names: Sequence[str], by: str) -> Iterator[Block]:
    """For the levels of `by`, if the instruments are weak in any."""
    rows: dict[str, list[Row]] = {}
    marks: dict[str, list[figure.Mark]] = {}
    for name, found in zip(names, map(evidence, levels), strict=True):
        if found is None:
            continue
        for own in found.record.endogenous:
            term, estimate = found.subject.wording.term(own.term), found.row(own.term, "coefficient").estimate
            numbers = f"{found.subject.design.n:,.0f}", f_text(found.strength(own)[1]), found.set_text(own)
            rows.setdefault(term, []).append((Cell(name, indent=True), *map(numeric, numbers)))
            marks.setdefault(term, []).append(figure.Mark(name, found.pieces(own), figure.SET_COLOUR, estimate))
    caption = f"The {levels[0].percent} Anderson-Rubin sets in each level of {by}, as some have weak instruments."
    columns = min(len(marks), 2)
    panels = tuple(figure.panel(term, own, columns) for term, own in marks.items())
    yield Figure(line(caption + figure.ARROWS), panels, columns, name="levels")
    groups = tuple(((Cell(term, columns=4, strong=True),), *own) for term, own in rows.items())
    header = headings(words.capitalised(by), "N", "First-stage F", "Anderson-Rubin set")
    yield Table(line(caption), header, groups, name="levels")


def appendix(subject: Subject) -> Iterator[Block]:
    """Of the fit that leads the answer."""
    found = evidence(subject)
    if found is None:
        return
    yield Heading("Instruments")
    yield from _first_stages(found)
    yield _tests(found)
    if found.record.weak:
        yield Paragraph(line("As the instruments are weak, no interval or test below can be relied on."), "warning")


def _first_stages(found: Evidence) -> Iterator[Table]:
    subject = found.subject
    assert subject.design.instruments is not None
    names = subject.design.instruments.coding.names
    if ("derived", "", reduced_form(names[0])) not in subject.estimates:  # they are too many
        return
    stages = {
        f"First stage: {own.term}": [first_stage(own.term, name) for name in names] for own in found.record.endogenous
    }
    stages[f"Reduced form: {subject.design.response.label}"] = [reduced_form(name) for name in names]
    groups = []
    for heading, terms in stages.items():
        rows = [_coefficient(subject, name, found.row(term)) for name, term in zip(names, terms, strict=True)]
        groups.append([(Cell(heading, columns=5, strong=True),), *rows])
    caption = (
        "The instruments' coefficients in each regression on them and the controls, with the errors of "
        f"{words.fit_name(subject, found.fit)}."
    )
    header = headings("Instrument", "Estimate", "SE", f"{subject.percent} interval", "p")
    yield Table(line(caption), header, tuple(map(tuple, groups)), name="first-stage")


def _coefficient(subject: Subject, name: str, e: Estimate) -> Row:
    text = subject.rounded(e)
    ends = "" if e.lower is None else f"{text.lower} to {text.upper}"
    numbers = text.estimate, digits.number(e.sd, subject.place(e)), ends, digits.p_value(e.p_value, 1 - subject.level)
    return Cell(name, indent=True), *map(numeric, numbers)


def _tests(found: Evidence) -> Table:
    statistics, test = found.fit.statistics, found.record.overidentification

    def row(label: str, value: str, df: str = "", p_value: str = "") -> Row:
        numbers = (
            f_text(statistics[value]) if not p_value else digits.number(statistics[value], -2),
            digits.number(statistics[df], 0) if df else "",
            digits.p_value(statistics.get(p_value), 1 - found.subject.level),
        )
        return Cell(label), *map(numeric, numbers)

    rows = [
        row(f"{label}: {own.term}", own.statistic(name))
        for own in found.record.endogenous
        for name, label in _STRENGTHS.items()
        if own.statistic(name) in statistics
    ]
    if "anderson_rubin_f" in statistics:
        rows.append(row("Anderson-Rubin F, of no effect", "anderson_rubin_f", "instruments", "anderson_rubin_p_value"))
    if test:
        rows.append(row(f"{TESTS[test]}, of agreement (χ²)", test, f"{test}_df", f"{test}_p_value"))
    if "wu_hausman_f" in statistics:
        rows.append(row("Wu-Hausman F, of exogeneity", "wu_hausman_f", "wu_hausman_df", "wu_hausman_p_value"))
    caption = (
        "The instruments' strength, and tests of the model. They use the fit's own errors, except that a robust F is "
        "HC1 if those are classical."
    )
    return table(line(caption), headings("Statistic", "Value", "df", "p"), [rows], name="instrument-tests")
