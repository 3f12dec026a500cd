"""Whether to trust the model: its checks, their plots, and each fit's predictive accuracy."""

from collections.abc import Iterator

from bothways.report import check_wording, digits, missing, panel, survey, tables
from bothways.report.answer import words
from bothways.report.criticism import accuracy, plots
from bothways.report.subject import Subject
from bothways.report.survival import checks as survival_checks
from bothways.report.view import Block, Cell, Heading, Paragraph, line
from bothways.results.criticism import SIGNIFICANCE, Check, Diagnosis


def blocks(subject: Subject) -> Iterator[Block]:
    diagnosis, examined = _diagnosis(subject)
    if diagnosis is None or not diagnosis.checks:
        return
    yield Heading("Model checks")
    yield from missing.first_only(subject, "The checks and their plots")
    if subject.design.outline.survey:
        yield Paragraph(line(f"{survey.CHECKS} The tests below take their variance from the survey's design."))
    elif examined < round(subject.design.n) and not (subject.design.profile.follow_up or subject.design.absorbed):
        text = f"Plots, residual tests and replicated data use {examined:,} of the {subject.design.n:,.0f} observations"
        yield Paragraph(line(f"{text}, spread evenly. Overdispersion, influence and collinearity use all."))
    yield from _table(subject, diagnosis)
    for check in diagnosis.checks:
        if check.parts:
            yield _by_term(subject, check)
    yield from survival_checks.blocks(subject, diagnosis)
    yield from plots.residuals(subject, diagnosis)
    yield from plots.replicates(subject)
    yield from accuracy.blocks(subject)


def _diagnosis(subject: Subject) -> tuple[Diagnosis | None, int]:
    found = (fit.criticism for fit in subject.fits if fit.criticism)
    return next(((own.diagnosis, own.examined) for own in found if own.diagnosis), (None, 0))


def _by_term(subject: Subject, check: Check) -> Block:
    rows = [
        (
            Cell(words.capitalised(words.grouping(subject, part.term)) if part.term else "All terms together"),
            Cell("not made" if part.p_value is None else "score" if part.is_score else "likelihood ratio"),
            tables.numeric(digits.number(part.chi_squared, -2)),
            tables.numeric(f"{part.df:,}"),
            tables.numeric(digits.p_value(part.p_value)),
        )
        for part in check.parts
    ]
    caption = (
        "Proportional odds, by term: each test sets the model against one in which that term has an effect of its own "
        "at every threshold. The p-values are not adjusted for multiplicity."
    )
    if subject.design.groupings:
        caption += " The group effects are held at a draw from their posterior."
    if any(part.is_score for part in check.parts):
        caption += " A score test stands in where the thresholds of that larger model cross."
    if any(part.p_value is None for part in check.parts):
        caption += " A test is not made if its degrees of freedom are too many."
    header = tables.headings("Term", "Test", "χ²", "df", "p", text_columns=2)
    return tables.table(line(caption), header, [rows], wrapping=(0,), name="proportional-odds")


def _table(subject: Subject, diagnosis: Diagnosis) -> Iterator[Block]:
    rows = [
        (
            Cell(check_wording.NAMES[check.name].capitalize()),
            Cell(check_wording.result(check), muted=not (check.failed or check.inconclusive)),
            Cell(check_wording.evidence(check), muted=bool(check.skipped)),
            tables.numeric(digits.p_value(check.p_value)),
        )
        for check in diagnosis.checks
    ]
    caption = (
        f"Checks of the model as fitted by {diagnosis.source}. A test fails at the {digits.percent(SIGNIFICANCE)} "
        "level, if the departure is large enough to matter. With few rows, passing is weak evidence."
    )
    if subject.design.groupings and not subject.design.outline.has("normal errors"):
        caption += " The tests take drawn group effects as given, so they best see faults within groups."
    if absorbed := subject.design.absorbed:
        unit = panel.name(subject, absorbed.sets[0])
        if any(check.name == "curvature" and not check.skipped for check in check_wording.checks(subject)):
            caption += f" Each looks at what the fixed effects leave, and that of curvature is clustered by {unit}."
    elif subject.design.clusters:
        caption += " The tests take rows as independent, so clustering can set them off."
    header = tables.headings("Check", "Result", "Evidence", "p", text_columns=3)
    yield tables.table(line(caption), header, [rows], wrapping=(2,))
