"""The tables of an analysis with `impute`: what is missing, what was filled in, and what difference that made."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from bothways.design.missingness import IncompleteColumn, Missingness
from bothways.errors import listing
from bothways.report import digits, missing
from bothways.report.answer import words
from bothways.report.answer.question import Number, Question, averages, by_level
from bothways.report.answer.table import effect_label, scale_name
from bothways.report.subject import Subject
from bothways.report.tables import headings, numeric, table
from bothways.report.view import Block, Cell, Heading, Paragraph, Row, Span, Table, code, line
from bothways.results import Fit, ImputedValues, on_complete_cases

_MOST_EFFECTS = 4  # on the first page
_MOST_COEFFICIENTS = 60
_MOST_PATTERNS = 12
_MOST_LEVELS = 6
_FRACTION = (
    "Missing information is the share of an estimate's variance that is due to the missing values, raised where "
    "degrees of freedom are few."
)


class _Pair(NamedTuple):
    label: str
    pooled: Number
    complete: Number


def beside_complete_cases(subject: Subject) -> Iterator[Block]:
    """For the first page: the leading fit's answers, with and without imputation."""
    question = Question(subject)
    if not missing.incomplete_rows(subject) or not question.speakers:
        return
    fit = min(question.speakers, key=lambda fit: fit.interval != "confidence")
    pairs = list(_effects(question, fit))
    what = scale_name(question, bool(question.effects.answer_ratio))
    if not pairs:
        pairs, what = _coefficients(question, fit), "Coefficients"
    caption = f"{what}, with and without imputation, by {words.fit_name(subject, fit)}."
    if len(pairs) > _MOST_EFFECTS:
        caption += " The appendix has every coefficient."
    if pairs:
        yield _comparison(subject, fit, caption, pairs[:_MOST_EFFECTS], "complete-cases")
    yield from missing.more_imputations(subject, [pair.pooled.row for pair in pairs])
    yield from _unsettled(subject)


def _effects(question: Question, fit: Fit) -> Iterator[_Pair]:
    for answer in question.answers:
        for own in (*averages(answer), *by_level(answer)):
            plain = replace(own, difference=on_complete_cases(own.difference), ratio=on_complete_cases(own.ratio))
            label = effect_label(question.subject, answer, own, with_class=True)
            yield _Pair(label, question.number(fit, own), question.number(fit, plain))


def _coefficients(question: Question, fit: Fit) -> list[_Pair]:
    pairs = []
    for row in (row for row in fit.estimates if row.role == "coefficient"):
        plain = question.row(fit, row.outcome, on_complete_cases(row.term))
        pairs.append(_Pair(row.label, Number(fit, row, row), Number(fit, plain, plain)))
    return pairs


def _comparison(subject: Subject, fit: Fit, caption: str, pairs: Sequence[_Pair], name: str) -> Table:
    assert fit.pooling is not None
    caption += f" Intervals are {subject.percent}. {_FRACTION}"
    if problem := fit.pooling.no_complete_cases:
        caption += f" The complete cases give no result: {problem.removesuffix('.')}."
    elif not all(pair.complete.exists for pair in pairs):
        caption += " A dash marks what the complete cases cannot estimate, or would code differently."
    count = f" (n = {fit.pooling.complete_cases:,.0f})" if fit.pooling.complete_cases else ""
    header = headings("Term", f"Pooled (n = {subject.design.n:,.0f})", f"Complete cases{count}", "Missing information")
    rows = [
        (Cell(pair.label), _cell(pair.pooled), _cell(pair.complete), numeric(_percent(pair.pooled.row.fmi)))
        for pair in pairs
    ]
    return Table(line(caption), header, (tuple(rows),), name=name)


def _cell(number: Number) -> Cell:
    text = number.text
    return numeric(f"{text.estimate} ({text.lower} to {text.upper})" if number.has_interval else text.estimate)


def _percent(share: float | None) -> str:
    return digits.ABSENT if share is None else f"{share:.0%}"


def _unsettled(subject: Subject) -> Iterator[Paragraph]:
    pooling, missingness = missing.pooling_of(subject), subject.design.profile.missingness
    assert pooling is not None and missingness is not None
    if names := [column.name for column in pooling.imputed if not column.settled]:
        text = f" The imputed values of {missing.columns_named(subject, names)} were still drifting. Try "
        advice = missing.setting(subject, sweeps=min(5 * missingness.sweeps, 1000))
        yield Paragraph(line(Span("Too few sweeps.", "strong"), text, code(advice), "."), "warning")


def blocks(subject: Subject) -> Iterator[Block]:
    pooling, missingness = missing.pooling_of(subject), subject.design.profile.missingness
    if pooling is None or missingness is None or not missingness.columns:
        return
    yield Heading("Missing values")
    yield _patterns(subject, missingness)
    yield _values(subject, missingness.columns, {column.name: column for column in pooling.imputed})
    question = Question(subject)
    for fit in subject.fits:
        pairs = _coefficients(question, fit)
        if fit.status != "ok" or not pairs:
            continue
        caption = f"Coefficients with and without imputation, by {fit.label}."
        if len(pairs) > _MOST_COEFFICIENTS:
            caption += f" Only the first {_MOST_COEFFICIENTS} are shown; estimates.csv has all."
        yield _comparison(subject, fit, caption, pairs[:_MOST_COEFFICIENTS], f"complete-cases-{fit.label}")


def _patterns(subject: Subject, missingness: Missingness) -> Table:
    total = subject.design.rows
    patterns = [pattern for pattern in missingness.patterns if pattern.columns][:_MOST_PATTERNS]
    counts = [("None", missingness.complete)]
    counts += [(listing(map(subject.label, pattern.columns), most=8), pattern.rows) for pattern in patterns]
    if rest := total - sum(count for _, count in counts):
        counts.append(("Other patterns", rest))
    rows = [(Cell(name), numeric(f"{count:,}"), numeric(f"{count / total:.1%}")) for name, count in counts]
    caption = f"The pattern of missing values in the {total:,} rows used."
    return table(line(caption), headings("Missing", "Rows", "Share"), [rows], name="missing-pattern")


def _values(subject: Subject, columns: Sequence[IncompleteColumn], imputed: dict[str, ImputedValues]) -> Table:
    rows: list[Row] = []
    for column in columns:
        observed, filled = column.observed, imputed[column.name]
        if observed.levels:
            names = [level for level, _ in observed.levels]
            texts = _shares(names, dict(observed.levels)), _shares(names, filled.levels)
        else:
            place = digits.place_of(observed.sd)
            texts = _moments(observed.mean, observed.sd, place), _moments(filled.mean, filled.sd, place)
        name = Cell(subject.label(column.name))
        rows.append((name, Cell(column.method), Cell(texts[0]), Cell(texts[1]), numeric(f"{column.missing:,}")))
    caption = (
        "Observed beside imputed values, over all imputations. They can rightly differ, as rows with a missing value "
        "may differ in other columns; what matters is whether the imputed values are plausible."
    )
    header = headings("Column", "Imputed by", "Observed", "Imputed", "Missing", text_columns=4)
    return table(line(caption), header, [rows], wrapping=(0, 1, 2, 3), name="imputed-values")


def _shares(names: Sequence[str], counts: dict[str, float]) -> str:
    total = sum(counts.values())
    return listing((f"{name} {counts.get(name, 0) / total:.0%}" for name in names), most=_MOST_LEVELS)


def _moments(mean: float | None, sd: float | None, place: int | None) -> str:
    return f"mean {digits.number(mean, place)}, SD {digits.number(sd, place)}"
